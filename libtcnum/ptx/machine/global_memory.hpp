// The memory that a launch may touch.
#pragma once

#include <atomic>
#include <cstdlib>
#include <deque>
#include <memory>

#include "tcnum/ptx.hpp"

namespace tcnum::ptx::detail {

/// Two clusters that run at once met in memory, so their order would show.
struct Conflict : std::exception {};

/// The allocations of a launch, sorted. Those that overlap are joined.
class AddressSpace {
 public:
  static constexpr std::uint64_t granule = 16;

  struct Span {
    std::uint64_t first = 0;
    std::uint64_t end = 0;
    std::string name = {};

    bool has(std::uint64_t address, std::uint64_t size) const {
      return address >= first && address <= end && size <= end - address;
    }
  };

  struct Region : Span {
    std::vector<Span> writable = {};  ///< Sorted, and joined likewise.
    /// While clusters run at once, who has touched each granule. Zeros cost nothing until they are written.
    std::unique_ptr<std::uint32_t[], decltype(&std::free)> claims{nullptr, std::free};
  };

  explicit AddressSpace(std::vector<Allocation> allocations);

  /// Throws a Fault unless one region has all these bytes.
  const Region& find(std::uint64_t address, std::uint64_t size) const;
  void watch_for_conflicts(bool watches);

 private:
  std::vector<Region> regions_;
};

/// One thread's way to it. Where conflicts are watched for, it throws one before it makes such an access, and
/// remembers what it overwrites.
class GlobalMemory {
 public:
  explicit GlobalMemory(const AddressSpace& space) : space_(space) {}

  void work_for(std::uint64_t cluster) { claimant_ = static_cast<std::uint32_t>(2 * cluster + 2); }
  /// The most clusters that can be told apart.
  static constexpr std::uint64_t most_claimants = (std::uint64_t{1} << 31) - 2;

  const std::byte* to_read(std::uint64_t address, std::uint64_t size) {
    if (region(address, size).claims) claim_to_read(address, size);
    return pointer_to(address);
  }
  std::byte* to_write(std::uint64_t address, std::uint64_t size);

  /// Puts back all that this thread has overwritten.
  void undo();

 private:
  struct Overwritten {
    std::uint64_t address;
    std::uint8_t size;
    std::array<std::byte, AddressSpace::granule> bytes;
  };

  static std::byte* pointer_to(std::uint64_t address) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  const AddressSpace::Region& region(std::uint64_t address, std::uint64_t size) {
    if (last_ == nullptr || !last_->has(address, size)) last_ = &space_.find(address, size);
    return *last_;
  }
  std::atomic_ref<std::uint32_t> claim_of(std::uint64_t granule) const;
  void claim_to_read(std::uint64_t address, std::uint64_t size);

  const AddressSpace& space_;
  const AddressSpace::Region* last_ = nullptr;
  std::uint32_t claimant_ = 0;
  std::deque<Overwritten> overwritten_;
};

}  // namespace tcnum::ptx::detail
