#include "ptx/machine/shared_memory.hpp"

#include <cstring>

#include "ptx/machine/fault.hpp"

namespace tcnum::ptx::detail {

void SharedMemory::reset(std::uint32_t end, const Program& program, bool detects_races) {
  bytes_.assign(end, std::byte{0xFF});
  detects_races_ = detects_races;
  if (detects_races) races_.reset(end, program);
}

bool SharedMemory::write(std::uint32_t address, std::span<const std::byte> bytes, const Accessor& by) {
  const auto copy = [&](auto size) {
    std::byte* const to = unwatched(address, size).data();
    const bool changes = size > 0 && std::memcmp(to, bytes.data(), size) != 0;
    if (detects_races_) races_.write(address, size, by, changes);
    if (changes) std::memmove(to, bytes.data(), size);
    return changes;
  };
  // The usual sizes need no call.
  if (bytes.size() == 16) return copy(std::integral_constant<std::uint32_t, 16>());
  if (bytes.size() == 4) return copy(std::integral_constant<std::uint32_t, 4>());
  return copy(static_cast<std::uint32_t>(bytes.size()));
}

void SharedMemory::refuse(std::uint32_t address, std::uint32_t size) const {
  fault(FaultKind::address, "reaches ", size, " bytes at the offset ", std::int64_t{address} - shared_start,
        " of shared memory, of which the block has ", bytes_.size() - shared_start, " bytes");
}

}  // namespace tcnum::ptx::detail
