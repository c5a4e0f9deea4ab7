// The errors that the steps of attention lead one to expect. docs/contributors/bounds.md gives the reasons.
#pragma once

#include "check/bound/attention.hpp"

namespace tcnum::detail {

/// Of one output, before it is stored.
struct AttentionNoise {
  double deviation = 0;         ///< Infinite if it is not known.
  double spread = 0;            ///< About how far the output would move if half the keys were lost.
  double normalised_first = 0;  ///< The output of a kernel that rounds its weights after it divides them.
  /// How far two small faults would move it. Negative if they could not.
  double of_missing_keys = -1;
  double of_another_scale = -1;
  /// Kernels differ where no key is seen, or where a mask puts a format's least value on every key.
  bool is_undefined = false;
};

/// The RMS of a weight's error as it is rounded for the unit, over the weight.
double weight_deviation(const AttentionProblem& problem);

/// For each of a query's outputs, whose exact values are given.
std::vector<AttentionNoise> attention_noise(const AttentionProblem& problem, const AttentionTerms& terms,
                                            const Softmax& softmax, std::span<const double> exact);

}  // namespace tcnum::detail
