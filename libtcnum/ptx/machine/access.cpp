// A lane's accesses to each space of memory.
#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {
namespace {

void check_alignment(std::uint64_t address, std::size_t size) {
  constexpr std::size_t widest_vector =
      32;  // A longer access, such as of a tensor map, has a rule of its own.
  if ((address & (size - 1)) != 0 && size <= widest_vector && std::has_single_bit(size))
    fault(FaultKind::alignment, "reaches ", size, " bytes at an address that lies ", address % size,
          " past a multiple of ", size);
}

/// The usual sizes need no call.
void copy_few(std::byte* to, const std::byte* from, std::size_t size) {
  switch (size) {
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    case 16: std::memcpy(to, from, 16); break;
    default: std::memcpy(to, from, size);
  }
}

}  // namespace

std::pair<Space, std::uint64_t> Warp::resolve(Space space, std::uint64_t address) const {
  const std::uint64_t window = address >> window_shift << window_shift;
  switch (space) {
    case Space::global: return {space, address};
    case Space::local: return {space, window == window_of(space) ? address - window : address};
    case Space::shared:
      return {Space::shared_cluster, without_rank(address) | static_cast<std::uint64_t>(block.rank)
                                                                 << rank_shift};
    case Space::shared_cluster: return {space, address & 0xFFFFFFFF};
    default:
      for (const Space each : {Space::shared_cluster, Space::local, Space::parameter}) {
        if (window == window_of(each)) return {each, address - window};
      }
      return {Space::global, address};
  }
}

std::span<std::byte> Warp::local_bytes(std::uint64_t address, int lane, std::size_t size) {
  const std::uint64_t each = grid.program.local_bytes;
  if (address > each || size > each - address)
    fault(FaultKind::address, "reaches ", size, " bytes at the offset ", static_cast<std::int64_t>(address),
          " of local memory, of which a thread has ", each, " bytes");
  return std::span(local_).subspan(lane * each + address, size);
}

void Warp::load(Space given_space, std::uint64_t given_address, int lane, std::span<std::byte> to,
                bool is_atomic) {
  culprit = lane;
  const auto [space, address] = resolve(given_space, given_address);
  const std::size_t size = to.size();
  const std::byte* from = nullptr;
  if (space == Space::global) {
    from = worker.memory.to_read(address, size);
    worker.has_polled_global_memory |= is_atomic;
  } else if (space == Space::shared_cluster) {
    const auto [owner, offset] = cluster.locate(address);
    from = owner.shared.read(offset, static_cast<std::uint32_t>(size), accessor(is_atomic)).data();
  } else if (space == Space::local) {
    from = local_bytes(address, lane, size).data();
  } else {
    if (address > grid.parameters.size() || size > grid.parameters.size() - address)
      fault(FaultKind::address, "reads past the kernel's parameters");
    from = grid.parameters.data() + address;
  }
  check_alignment(address, size);
  copy_few(to.data(), from, size);
}

bool Warp::store(Space given_space, std::uint64_t given_address, int lane, std::span<const std::byte> from,
                 bool is_atomic) {
  culprit = lane;
  const auto [space, address] = resolve(given_space, given_address);
  const std::size_t size = from.size();
  if (space == Space::parameter) fault(FaultKind::address, "writes to a parameter of the kernel");
  bool changes = false;
  if (space == Space::shared_cluster) {
    check_alignment(address, size);
    const auto [owner, offset] = cluster.locate(address);
    changes = owner.shared.write(offset, from, accessor(is_atomic));
  } else {
    std::byte* const to = space == Space::global ? worker.memory.to_write(address, size)
                                                 : local_bytes(address, lane, size).data();
    check_alignment(address, size);
    changes = std::memcmp(to, from.data(), size) != 0;
    copy_few(to, from.data(), size);
  }
  if (changes) changed();
  return changes;
}

}  // namespace tcnum::ptx::detail
