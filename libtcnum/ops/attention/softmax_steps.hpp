// The formulas of the online softmax, which the CUDA kernels share with the CPU.
#pragma once

#include <limits>

#include "ops/attention/finish.hpp"

namespace tcnum::detail {

/// The mask of a call that has none. Adding it changes nothing.
inline constexpr float no_mask = -0.0F;

/// As in FlashAttention, the cap itself then multiplies the result in place of the scale.
TCNUM_PORTABLE double under_cap(float scale, double sum) {
  return sfu::tanh(static_cast<float>(sum) * scale);
}

/// From a score and its mask to t.
struct ScoreScaler {
  constexpr explicit ScoreScaler(const AttentionRule& rule)
      : scale(rule.scaling < ScoreScaling::first ? 1 : rule.score_scale),
        is_base_two(rule.scaling == ScoreScaling::base_two) {}

  TCNUM_PORTABLE float operator()(float mask, double sum) const {
    const auto score = static_cast<float>(sum);
    return is_base_two ? (score * scale + mask) * log2_e : std::fma(score, scale, mask);
  }

  float scale;
  bool is_base_two;
};

/// What follows from a query's largest t, as it goes from `old` to `most`.
struct Rescaling {
  float shift;   ///< Taken from each exponent.
  float factor;  ///< r, which brings the earlier sums to that shift.
};

/// For a tile that has this many keys.
TCNUM_PORTABLE Rescaling rescaling_of(const AttentionRule& rule, float old, float most, Index keys) {
  const float f = rule.factor;
  if (f <= 0) {
    // A short tile is filled with scores of -infinity, which only a positive factor turns into weights of 0.
    if (keys < rule.schedule.key_tile) return {std::numeric_limits<float>::quiet_NaN(), 0};
    if (old == -float_infinity) return {most * f, 0};  // The first tile has nothing to rescale.
  }
  if (most * f == -float_infinity || most == -float_infinity) most = 0;
  const float shift = most * f;
  const float exponent = rule.schedule.rescale_by_difference ? (old - most) * f : old * f - shift;
  return {shift, exp2_in_registers(rule.schedule.keeps_subnormals, exponent)};
}

TCNUM_PORTABLE float exponent_of_weight(bool is_fused, float t, float factor, float shift) {
  return is_fused ? std::fma(t, factor, -shift) : t * factor - shift;
}

/// A lane takes two neighbouring keys of every eight.
constexpr Index first_key_of_lane(Index lane) { return 2 * lane; }
constexpr Index next_key_of_lane(Index key) { return key + (key % 2 == 0 ? 1 : 2 * weight_lanes - 1); }

constexpr double rescaled_output(bool keeps_subnormals, double sum, float rescale) {
  return in_registers(keeps_subnormals, in_registers(keeps_subnormals, static_cast<float>(sum)) * rescale);
}

/// Under OutputSum::promoted, moves a tile's chain into the output.
TCNUM_PORTABLE void promote_chain(double& output, double& chain, float rescale) {
  output = std::fma(static_cast<float>(output), rescale, static_cast<float>(chain));
  chain = 0;
}

}  // namespace tcnum::detail
