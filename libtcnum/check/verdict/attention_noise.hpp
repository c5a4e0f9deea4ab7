// The errors that the steps of attention lead one to expect. docs/contributors/bounds.md gives the reasons.
#pragma once

#include "check/bound/attention.hpp"

namespace tcnum::detail {

/// Of one output, before it is stored.
struct AttentionNoise {
  double deviation = 0;         ///< Infinite where kernels rightly differ, as for a query that sees no key.
  double spread = 0;            ///< About how far the output would move if half the keys were lost.
  double normalised_first = 0;  ///< The output of a kernel that rounds its weights after it divides them.
};

/// The RMS of a weight's error as it is rounded for the unit, over the weight.
double weight_deviation(const AttentionProblem& problem);

/// For each of a query's outputs, whose exact values are given.
std::vector<AttentionNoise> attention_noise(const AttentionProblem& problem, const AttentionTerms& terms,
                                            const Softmax& softmax, std::span<const double> exact);

}  // namespace tcnum::detail
