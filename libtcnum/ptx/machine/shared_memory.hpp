// The shared memory of one block.
#pragma once

#include "ptx/machine/races.hpp"

namespace tcnum::ptx::detail {

/// Addresses here lack the rank. Every access is checked against the bounds, and for races.
class SharedMemory {
 public:
  /// For a new block, whose addresses end at `end`. All bits are set, so that unwritten floats are NaNs.
  void reset(std::uint32_t end, const Program& program, bool detects_races);

  /// The bytes stay valid until the block ends.
  std::span<const std::byte> read(std::uint32_t address, std::uint32_t size, const Accessor& by) {
    const std::span<std::byte> found = unwatched(address, size);
    if (detects_races_) races_.read(address, size, by);
    return found;
  }

  /// A warp's plain load of `size` bytes in each lane. Returns the start of the memory, or else null, with
  /// nothing done, if a lane is misaligned or out of bounds.
  template <std::uint32_t size>
  const std::byte* read_words(const Lanes<std::uint32_t>& addresses, const Accessor& by, int& lane) {
    const auto room = static_cast<std::uint32_t>(bytes_.size() - shared_start) / size * size;
    std::uint32_t flaws = 0;
    for (const std::uint32_t each : addresses)
      flaws |= each % size | std::uint32_t{each - shared_start >= room};
    if (flaws != 0) return nullptr;
    if (detects_races_) races_.read_words<size>(addresses, by, lane);
    return bytes_.data();
  }

  /// Returns whether a byte changed.
  bool write(std::uint32_t address, std::span<const std::byte> bytes, const Accessor& by);

  /// Checked against the bounds alone.
  std::span<std::byte> unwatched(std::uint32_t address, std::uint32_t size) {
    if (address < shared_start || address > bytes_.size() || size > bytes_.size() - address)
      refuse(address, size);
    return {bytes_.data() + address, size};
  }

 private:
  [[noreturn]] void refuse(std::uint32_t address, std::uint32_t size) const;

  std::vector<std::byte> bytes_;
  bool detects_races_ = false;
  RaceDetector races_;
};

}  // namespace tcnum::ptx::detail
