// The copies that reduce.
#pragma once

#include "ptx/instructions/async/mbarrier.hpp"
#include "ptx/instructions/reducer.hpp"

namespace tcnum::ptx::detail {

/// Unlike an atomic operation, a copy keeps the subnormals of f32.
inline Reducer take_reducer(Decoder& d) {
  const Reducer::Operator op = Reducer::take_operator(d);
  d.take("noftz");
  return Reducer::of(d, op, d.take_type());
}

inline void write_or_reduce(Warp& warp, const std::optional<Reducer>& reducer, std::byte* global,
                            std::span<const std::byte> bytes) {
  if (!reducer) return static_cast<void>(std::memcpy(global, bytes.data(), bytes.size()));
  if (reducer->rounds())
    warp.remark(Remark::Kind::may_differ, "a card makes its additions in any order, and each of them rounds");
  reducer->reduce(global, bytes);
}

inline void write_or_reduce(const std::optional<Reducer>& reducer, const SharedPlace& place,
                            std::span<const std::byte> bytes, Accessor by) {
  SharedMemory& shared = place.block.shared;
  if (!reducer) return static_cast<void>(shared.write(place.address, bytes, by));
  const std::span old = shared.unwatched(place.address, static_cast<std::uint32_t>(bytes.size()));
  std::vector results(old.begin(), old.end());
  reducer->reduce(results.data(), bytes);
  by.is_atomic = true;
  shared.write(place.address, results, by);
}

}  // namespace tcnum::ptx::detail
