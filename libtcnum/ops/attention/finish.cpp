#include "ops/attention/finish.hpp"

#include <array>

#include "scalar/device_math.hpp"
#include "scalar/joins.hpp"

namespace tcnum::detail {
namespace {

/// The factor of the output, and the lse.
struct Normalisation {
  float inverse;
  float lse;
};

/// cuDNN's, for a largest score that is in natural units.
Normalisation normalise_decoding(float most, float total) {
  return {total == 0 ? 0 : special::rcp(total), std::fma(special::lg2(total), ln_2, most)};
}

Normalisation normalise(const AttentionProblem& problem, float most, float total) {
  const float scaled = most * problem.factor;
  const float natural_factor = problem.scaling < ScoreScaling::first    ? problem.score_scale
                               : problem.scaling == ScoreScaling::first ? 1
                                                                        : ln_2;
  switch (problem.schedule.finish) {
    case AttentionFinish::cudnn:
      return {total == 0 ? 0 : special::rcp(total), std::fma(scaled, ln_2, special::lg2(total) * ln_2)};
    case AttentionFinish::cudnn_decoding: return normalise_decoding(scaled * ln_2, total);
    case AttentionFinish::efficient:
      if (total == 0) return {1, most == -float_infinity ? 0 : scaled / log2_e};
      return {1 / total, (most == -float_infinity ? 0 : scaled) / log2_e + device::log(total)};
    default:
      if (total == 0 || std::isnan(total))
        return {1, problem.schedule.splits > 1 ? -float_infinity : float_infinity};
      return {problem.schedule.finish == AttentionFinish::flash ? 1 / total : special::rcp(total),
              std::fma(most, natural_factor, device::fast_log2(total) * ln_2)};
  }
}

void scale_output(const AttentionProblem& problem, const SplitSums& split, float inverse) {
  const bool keeps = problem.schedule.keeps_subnormals;
  for (std::size_t j = 0; j < split.output.size(); ++j) {
    float& x = split.output[j];
    x = in_registers(keeps, split.last_chains.empty()
                                ? in_registers(keeps, x) * inverse
                                : std::fma(inverse, split.last_chains[j], inverse * split.last_rescale * x));
  }
}

/// cuDNN takes the splits' unnormalised sums in turn, and rescales as it does from tile to tile.
float join_in_turn(const AttentionProblem& problem, std::span<const SplitSums> splits) {
  const auto natural = [&](const SplitSums& split) { return split.most * problem.factor * ln_2; };
  const SplitSums& first = splits.front();
  float most = natural(first);
  float total = first.total;
  for (const SplitSums& split : splits.subspan(1)) {
    const float newest = larger_of(most, natural(split));
    const auto weight = [&](float own) {
      return own == -float_infinity ? 0 : special::ex2((own - newest) * log2_e);
    };
    const float rescale = weight(most);
    const float share = weight(natural(split));
    total = std::fma(total, rescale, split.total * share);
    for (std::size_t j = 0; j < first.output.size(); ++j)
      first.output[j] = std::fma(first.output[j], rescale, split.output[j] * share);
    most = newest;
  }
  const auto [inverse, lse] = normalise_decoding(most, total);
  scale_output(problem, first, inverse);
  return lse;
}

/// FlashAttention normalises each split, and weights it by its lse.
float join_by_lse(const AttentionProblem& problem, std::span<const SplitSums> splits) {
  std::vector<float> lses;
  float most = -float_infinity;
  for (const SplitSums& split : splits) {
    const auto [inverse, lse] = normalise(problem, split.most, split.total);
    scale_output(problem, split, inverse);
    most = larger_of(most, lses.emplace_back(split.total == 0 ? -float_infinity : lse));
  }
  if (most == -float_infinity) most = 0;
  std::array<float, warp_size> lanes{};
  for (std::size_t n = 0; n < splits.size(); ++n)
    lanes[n % problem.schedule.split_lanes] += device::exp(lses[n] - most);
  const float total = join_by_halves(lanes.data(), warp_size);
  const float lse = total == 0 || std::isnan(total) ? float_infinity : device::log(total) + most;

  const std::span<float> output = splits.front().output;
  for (std::size_t n = 0; n < splits.size(); ++n) {
    const float share = device::exp(lses[n] - lse);
    for (std::size_t j = 0; j < output.size(); ++j)
      output[j] = std::fma(share, splits[n].output[j], n == 0 ? 0 : output[j]);
  }
  return lse;
}

}  // namespace

float finish_query(const AttentionProblem& problem, std::span<const SplitSums> splits) {
  if (splits.size() > 1)
    return (problem.schedule.finish <= AttentionFinish::cudnn_decoding ? join_in_turn : join_by_lse)(problem,
                                                                                                     splits);
  const auto [inverse, lse] = normalise(problem, splits[0].most, splits[0].total);
  scale_output(problem, splits[0], inverse);
  return lse;
}

}  // namespace tcnum::detail
