// Where ptxas was seen to simplify a kernel in a way that changes its bits.
#pragma once

#include "ptx/fuse/rewriter.hpp"
#include "ptx/fuse/uses.hpp"

namespace tcnum::ptx::detail::fusion {

/// Gives each such operation a remark.
void report_hazards(const Graph& graph, const Uses& uses, Rewriter& rewriter);

}  // namespace tcnum::ptx::detail::fusion
