#include "ptx/instructions/async/mbarrier.hpp"

namespace tcnum::ptx::detail {
namespace {

/// Of arrivals, and of bytes.
constexpr std::int64_t largest_count = (1 << 20) - 1;

constexpr auto mbarrier_mark =
    std::bit_cast<std::array<std::byte, Mbarrier::bytes>>(0xFFBA'FFBA'FFBA'FFBAULL);

/// By address. One that is made again in the same place keeps its agent.
struct Mbarriers : std::map<std::uint32_t, Mbarrier> {};

}  // namespace

void require_multiple(std::uint64_t address, std::uint32_t alignment, const char* what) {
  if (address % alignment != 0) {
    fault(FaultKind::alignment, "needs ", what, " that is a multiple of ", alignment,
          " bytes, and has one that is ", address % alignment, " more");
  }
}

SharedPlace SharedPlace::in_block(int rank) const {
  return {block.cluster.locate(static_cast<std::uint64_t>(rank) << rank_shift).first, address};
}

SharedPlace shared_place(const Warp& warp, Space space, std::uint64_t address, std::uint32_t alignment) {
  const auto [found, there] = warp.resolve(space, address);
  if (found < Space::shared) fault(FaultKind::address, "needs an address in shared memory, and has another");
  require_multiple(there, alignment, "a shared address");
  const auto [block, own] = warp.cluster.locate(there);
  return {block, own};
}

void Mbarrier::initialise(Warp& warp, const SharedPlace& place, std::uint32_t count) {
  if (count == 0 || count > largest_count)
    fault(FaultKind::misuse, "has a count of ", count, ", which is not from 1 to ", largest_count);
  place.block.shared.write(place.address, mbarrier_mark, warp.accessor());
  Mbarrier& barrier = place.block.part<Mbarriers>()[place.address];
  const std::optional<Epoch> copies = barrier.copies_;
  barrier = {};
  barrier.is_valid_ = true;
  barrier.expected_ = barrier.pending_ = count;
  barrier.copies_ = copies;
  warp.changed();
}

void Mbarrier::invalidate(Warp& warp, const SharedPlace& place) {
  // Compilers also invalidate barriers that they never used.
  place.block.shared.write(place.address, std::array<std::byte, bytes>{}, warp.accessor());
  place.block.part<Mbarriers>()[place.address].is_valid_ = false;
}

Mbarrier& Mbarrier::at(Warp& warp, const SharedPlace& place) {
  const std::span<const std::byte> found = place.block.shared.read(place.address, bytes, warp.accessor(true));
  Mbarrier& barrier = place.block.part<Mbarriers>()[place.address];
  const bool is_marked = std::memcmp(found.data(), mbarrier_mark.data(), bytes) == 0;
  if (!barrier.is_valid_ || !is_marked) {
    fault(FaultKind::misuse, "uses the mbarrier at shared address ", place.address,
          &place.block == &warp.block ? "" : concat(" of block ", place.block.rank, " of its cluster"),
          barrier.is_valid_ ? ", which has been overwritten" : ", which is not initialised");
  }
  return barrier;
}

void Mbarrier::arrive(Warp& warp, std::uint32_t count) {
  if (count == 0 || count > pending_) {
    fault(FaultKind::misuse, "arrives with a count of ", count, " at an mbarrier that awaits ", pending_,
          " of its ", expected_, " arrivals",
          pending_bytes_ == 0 ? "" : concat(", and ", pending_bytes_, " bytes"));
  }
  pending_ -= count;
  advance(warp);
}

void Mbarrier::drop(std::uint32_t count) {
  if (count > expected_)
    fault(FaultKind::misuse, "drops ", count, " arrivals from an mbarrier that expects ", expected_);
  expected_ -= count;
}

void Mbarrier::expect_bytes(Warp& warp, std::int64_t count) {
  pending_bytes_ += count;
  if (std::abs(pending_bytes_) > largest_count) {
    fault(FaultKind::misuse, "brings an mbarrier's count of bytes to ", pending_bytes_,
          ", beyond its limit of ", largest_count);
  }
  advance(warp);
}

Accessor Mbarrier::copier(Warp& warp) {
  if (!copies_) copies_ = Epoch{warp.cluster.new_agent()};
  return {warp.clock, *copies_, warp.origin()};
}

void Mbarrier::advance(Warp& warp) {
  warp.release(arrived_);
  warp.changed();
  if (pending_ != 0 || pending_bytes_ != 0) return;
  if (copies_) {
    arrived_.learn(*copies_);
    ++copies_->time;
  }
  completed_ = arrived_;
  pending_ = expected_;
  ++phase_;
}

}  // namespace tcnum::ptx::detail
