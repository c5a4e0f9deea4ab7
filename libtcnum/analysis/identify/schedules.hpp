// The schedules that a search tries, in two steps: the dear one, which decides the chains, and the cheap one,
// which decides what is done with their results.
#pragma once

#include <vector>

#include "reference/problem.hpp"

namespace tcnum::detail {

/// `known` with each order of k, the plainest first. Unless `thorough`, only the commonest splits are among
/// them.
std::vector<Schedule> orders_of_k(const Schedule& known, const Unit& unit, Index k, bool thorough);

/// The problem's own schedule, and it with C in the other place, if it has C and could.
std::vector<Schedule> places_of_c(const Problem& problem, const Schedule& schedule);

/// `schedule` with each reduction, epilogue and output rounding that could change the problem's result. None
/// of them changes its plan.
std::vector<Schedule> finishes(const Problem& problem, const Schedule& schedule);

}  // namespace tcnum::detail
