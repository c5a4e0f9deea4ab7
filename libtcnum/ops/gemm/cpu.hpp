#pragma once

#include "plan/problem.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail {

/// Cuts the result into tiles and runs them on the reference or the SIMD engine, over several threads.
Report run_on_cpu(const Problem& problem, const Execution& execution, const MutableMatrixView& d);

}  // namespace tcnum::detail
