// A schedule's order of k, spelled out for one K.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::detail {

constexpr Index divide_up(Index x, Index y) { return (x + y - 1) / y; }
constexpr Index round_up(Index x, Index y) { return divide_up(x, y) * y; }

/// `length` consecutive k from `begin`, then +0 products up to `padded`, a whole number of instructions.
struct Segment {
  Index begin = 0;
  Index length = 0;
  Index padded = 0;
  bool ends_chain = true;  ///< The accumulator is promoted after it, and the next segment starts from zero.
  bool ends_split = true;

  /// Up to `most` places from `offset` on; both are whole instructions.
  constexpr Segment part(Index offset, Index most) const {
    const Index places = std::min(most, padded - offset);
    return {begin + offset, std::clamp<Index>(length - offset, 0, places), places};
  }
};

/// The segments in the order of their execution. There is at least one, which is empty if K is 0.
using Plan = std::vector<Segment>;

/// Throws if the schedule would cut through a sparse group or a scale's block.
Plan make_plan(const Unit& unit, const Schedule& schedule, Index k);

/// Each split's segments, in the order in which the splits' sums are added.
std::vector<std::span<const Segment>> splits_in_order(const Plan& plan, Reduction reduction);

/// How many sums still await their neighbour once `done` of the splits have been added as far as they can be.
std::size_t sums_kept(Reduction reduction, std::size_t done, std::size_t splits);

}  // namespace tcnum::detail
