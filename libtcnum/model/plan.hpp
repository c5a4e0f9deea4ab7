// A schedule's order of k, spelled out for one K.
#pragma once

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
};

/// The segments in the order of their execution. There is at least one, which is empty if K is 0.
using Plan = std::vector<Segment>;

/// Throws if the schedule would cut through a sparse group or a scale's block.
Plan make_plan(const Unit& unit, const Schedule& schedule, Index k);

}  // namespace tcnum::detail
