// Conditions that follow from the ranges of integers, or from logic.
#pragma once

#include "ptx/fuse/uses.hpp"

namespace tcnum::ptx::detail::fusion {

/// The predicates that are not folded, though they may have one value whatever the data. ptxas sees through
/// some of them.
Marks foregone_conditions(const Graph& graph);

}  // namespace tcnum::ptx::detail::fusion
