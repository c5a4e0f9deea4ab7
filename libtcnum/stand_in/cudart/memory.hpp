// The memory that the GPU can reach. All of it is the host's.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "stand_in/cudart/status.hpp"

namespace tcnum::detail::cudart {

/// cudaMemoryType.
enum class MemoryType : std::uint8_t { unregistered, host, device, managed };

class DeviceMemory {
 public:
  struct Block {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    MemoryType type = MemoryType::device;
    bool is_ours = true;  ///< Otherwise the program registered it, or it is a variable.
    std::string name = {};
  };

  void* allocate(std::size_t bytes, MemoryType type);
  void add(Block block);
  /// Returns false unless such a block starts there.
  bool remove(void* data, bool is_ours, bool is_of_host);
  void remove_allocations();

  std::optional<Block> find(const void* address) const;
  /// Whether one block has all these bytes.
  bool has(const void* address, std::size_t bytes) const;
  std::vector<ptx::Allocation> allocations() const;
  std::size_t bytes_in_use() const;

 private:
  mutable std::mutex mutex_;
  std::map<const void*, Block> blocks_;
  std::uint64_t allocated_ = 0;
};

inline DeviceMemory& device_memory() { return stand_in::immortal<DeviceMemory>(); }

/// The host's.
std::size_t total_memory();

/// cudaMemcpyKind.
enum class Direction : std::int32_t {  // NOLINT(performance-enum-size)
  host_to_host,
  host_to_device,
  device_to_host,
  device_to_device,
  any
};

/// Refuses a copy that leaves an allocation, or takes other memory for the GPU's.
void copy(void* to, const void* from, std::size_t bytes, Direction direction);

}  // namespace tcnum::detail::cudart
