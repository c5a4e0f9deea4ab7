// Attention on the CUDA back end.
#pragma once

#include "engine/cuda/engine.hpp"
#include "ops/attention/problem.hpp"

namespace tcnum::detail::cuda {

/// The destinations fit the problem. Throws if no kernel takes the unit, or if it is stochastic.
AttentionReport attend(const AttentionProblem& problem, const Execution& execution,
                       const MutableMatrixView& o, const std::optional<MutableMatrixView>& lse,
                       const Limits& limits = {});

}  // namespace tcnum::detail::cuda
