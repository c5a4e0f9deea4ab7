#include "check/verdict/attention_noise.hpp"

#include <numbers>

#include "format/carrier.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// The RMS of the error of each key's logit, less the largest.
class LogitNoise {
 public:
  LogitNoise(const AttentionProblem& problem, const Softmax& softmax)
      : softmax_(softmax), scale_(std::fabs(scale_of(problem))), cap_(problem.softcap) {
    const BlockLoss block = block_loss(problem.unit.model, 1);
    const double blocks = static_cast<double>(problem.q.shape.columns) / problem.unit.model.block_size;
    of_chain_ = (block.products + block.accumulator).relative / 4 * std::sqrt(blocks + 1);
  }

  double of(Index key) const {
    const double score = scale_ * std::fabs(softmax_.scores.sums[key]);
    const double of_cap = 0x1p-17 * std::min(score, cap_) + 0x1p-23 * cap_;
    return of_chain_ * (score + scale_ * softmax_.scores.sizes[key] / 4) + of_cap +
           0x1p-24 * (2 + std::fabs(softmax_.logits[key]) + std::fabs(softmax_.most));
  }

 private:
  const Softmax& softmax_;
  double scale_;
  double cap_;
  double of_chain_;
};

}  // namespace

double weight_deviation(const AttentionProblem& problem) {
  return std::max(weight_loss(problem).relative * std::numbers::inv_sqrt3, 0x1p-23);
}

std::vector<AttentionNoise> attention_noise(const AttentionProblem& problem, const AttentionTerms& terms,
                                            const Softmax& softmax, std::span<const double> exact) {
  const LogitNoise logit_noise(problem, softmax);
  const double absolute = weight_loss(problem).absolute * std::numbers::inv_sqrt3;
  const Carrier received(received_format(problem));
  std::vector<double> weights(softmax.logits.size());
  double total = std::exp(softmax.sink - softmax.most);
  for (const Index j : softmax.seen) total += weights[j] = std::exp(softmax.logits[j] - softmax.most);
  // Splits and sinks are weighted through the lse, whose rounding moves all their weights alike.
  const double of_lse = 0x1p-24 * (4 + std::fabs(softmax.most) + std::log(total));
  const double relative = std::max(weight_deviation(problem), of_lse);

  const std::size_t columns = exact.size();
  std::vector<double> variances(columns), spreads(columns), normalised(columns), slopes(columns);
  const double scale = scale_of(problem);
  vectorised([&] {
    for (const Index j : softmax.seen) {
      const double weight = weights[j];
      const double rounded = std::max(relative * weight, std::min(weight, absolute));
      // A weight that is negligible may not be once its logit is far off.
      const double off = logit_noise.of(j);
      const double moved =
          off < 0x1p-6
              ? off * weight
              : std::min(off, 1.0) * std::exp(std::min(softmax.logits[j] - softmax.most + 4 * off, 0.0));
      const double share = received.widen(received.narrow(weight / total));
      const double* const v = terms.values_of(softmax.key_head, j).data();
      for (std::size_t i = 0; i < columns; ++i) {
        const double apart = (v[i] - exact[i]) * (v[i] - exact[i]);
        variances[i] += rounded * rounded * v[i] * v[i] + moved * moved * apart;
        spreads[i] += weight * weight * apart;
        normalised[i] += share * v[i];
        slopes[i] += weight * scale * softmax.scores.sums[j] * (v[i] - exact[i]);
      }
    }
  });

  // A tf32 unit truncates the weights, so their errors have one sign.
  const double coherent = of_lse + (received_format(problem) == tf32 ? 0.7 * relative : 0);
  const bool is_undefined = softmax.seen.empty() || (problem.mask && softmax.most < -6e4);
  const double missing = std::min(std::sqrt(32 / static_cast<double>(softmax.seen.size())), 1.0);
  std::vector<AttentionNoise> noises(columns);
  for (std::size_t i = 0; i < columns; ++i) {
    const double deviation = std::hypot(std::sqrt(variances[i]) / total, coherent * exact[i]);
    const bool is_known =
        !is_undefined && std::fabs(softmax.most) < 1e30 && std::isfinite(exact[i]) && deviation >= 0;
    // Where one key decides the output, its loss changes all of it.
    const double spread = std::max(std::sqrt(spreads[i]) / total, total < 2 ? std::fabs(exact[i]) : 0);
    noises[i] = {.deviation = is_known ? deviation : HUGE_VAL,
                 .spread = spread,
                 .normalised_first = normalised[i],
                 .is_undefined = is_undefined};
    if (deviation > 0) noises[i].of_missing_keys = missing * spread;
    if (deviation > 0 && softmax.seen.size() > 1)
      noises[i].of_another_scale = 0.1 * std::fabs(slopes[i]) / total;
  }
  return noises;
}

}  // namespace tcnum::detail
