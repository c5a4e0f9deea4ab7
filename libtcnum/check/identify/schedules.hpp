// The schedules that a search tries, in two steps: the dear one, which decides the chains, and the cheap one,
// which decides what is done with their results.
#pragma once

#include <vector>

#include "plan/problem.hpp"

namespace tcnum::detail {

/// `known` with each order of k, the plainest first. Unless `thorough`, only the commonest splits are among
/// them.
std::vector<Schedule> orders_of_k(const Schedule& known, const Unit& unit, Index k, bool thorough);

/// `known` with the rarer orders of cuBLAS's kernels: CUTLASS's splits, or for a chain of fused
/// multiply-adds, those of the kernels on CUDA cores.
std::vector<Schedule> library_orders(const Schedule& known, const Unit& unit, Index k);

/// `schedule`, which gave `problem`, with each place for C, reduction, epilogue and output rounding. Many of
/// them lower to the same steps.
std::vector<Schedule> finishes(const Problem& problem, const Schedule& schedule);

}  // namespace tcnum::detail
