// Where any fused kernel's attention can lie. docs/contributors/bounds.md derives it.
#pragma once

#include "check/bound/attention_terms.hpp"
#include "check/bound/loss.hpp"
#include "tcnum/bound.hpp"

namespace tcnum::detail {

/// One query's outputs, before they are stored.
struct AttentionEnclosure {
  std::vector<double> centres;  ///< The exact outputs, to the precision of f64.
  std::vector<double> radii;    ///< Infinite where an operand is not finite, or a step may overflow.
};

/// What the rounding of a weight to the operands' format loses.
Loss weight_loss(const AttentionProblem& problem);

class AttentionBounds {
 public:
  AttentionBounds(const AttentionProblem& problem, const AttentionTerms& terms);

  AttentionEnclosure of(const Softmax& softmax) const;

 private:
  /// How far one key's logit may be off.
  double slack_of(const Softmax& softmax, Index key) const;

  const AttentionProblem& problem_;
  const AttentionTerms& terms_;
  ErrorBound score_;
  ErrorBound weighted_sum_;
};

}  // namespace tcnum::detail
