// The last steps of attention, for one query.
#pragma once

#include <span>

#include "ops/attention/problem.hpp"
#include "scalar/float32.hpp"

namespace tcnum::detail {

/// What one split has come to.
struct SplitSums {
  float most;   ///< The largest t.
  float total;  ///< Of the weights.
  std::span<float> output;
  /// Under OutputSum::promoted, the last tile's chains and its r, which have not yet joined `output`.
  std::span<const float> last_chains = {};
  float last_rescale = 1;
};

/// Leaves the query's result in the first split's output, and returns its lse.
float finish_query(const AttentionProblem& problem, std::span<const SplitSums> splits);

/// An f32 operand or result outside the unit.
inline float in_registers(bool keeps_subnormals, float x) { return keeps_subnormals ? x : flushed(x); }

}  // namespace tcnum::detail
