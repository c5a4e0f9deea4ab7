#include "check/bound/attention.hpp"

#include "support/integers.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// For a chain of `k` products, which may be cut into as many as there are instructions.
ErrorBound chain_bound(const AttentionProblem& problem, Index k) {
  const Index products = problem.schedule.three_products ? 3 * k : k;
  ErrorBound bound = error_bound(problem.unit, 2 * round_up(products, problem.unit.k));
  // Two words keep 21 bits of each operand, and the product of the low ones is left out.
  if (problem.schedule.three_products) bound.relative += 0x1p-19;
  return bound;
}

}  // namespace

Loss weight_loss(const AttentionProblem& problem) {
  const Model& model = problem.unit.model;
  if (problem.schedule.three_products) return {};
  return rounding_loss(model.a, model.a == tf32 ? Rounding::rz : Rounding::rne,
                       model.multiplication.operand_subnormals);
}

AttentionBounds::AttentionBounds(const AttentionProblem& problem, const AttentionTerms& terms)
    : problem_(problem),
      terms_(terms),
      score_(chain_bound(problem, problem.q.shape.columns)),
      weighted_sum_(chain_bound(problem, problem.k.shape.rows)) {}

double AttentionBounds::slack_of(const Softmax& softmax, Index key) const {
  const double scale = std::fabs(scale_of(problem_));
  const double size = softmax.scores.sizes[key];
  const double of_cap = 0x1p-10 * std::min(scale * size, problem_.softcap) + 0x1p-20 * problem_.softcap;
  return scale * ((score_.relative + 0x1p-22) * size + score_.absolute) + of_cap;
}

AttentionEnclosure AttentionBounds::of(const Softmax& softmax) const {
  const Model& model = problem_.unit.model;
  const double least = least_magnitude(model, model.a);
  const Index keys = softmax.seen.empty() ? 0 : softmax.seen.back() - softmax.seen.front() + 1;
  // A weight is rescaled at most once for each tile of 8 keys.
  const auto rescalings = static_cast<double>(divide_up(keys, 8) + 4);
  const Loss rounding = weight_loss(problem_);
  const double of_sums = weighted_sum_.relative + (static_cast<double>(keys) + 2 * rescalings) * 0x1p-24 +
                         rescalings * rounding_loss(model.accumulation.format).relative;
  // The maxima on the way lie between a logit and the largest, and each is rounded.
  const auto largest_weight = [&](double logit, double slack) {
    const double of_maxima =
        (rescalings + 4) * 0x1p-22 * (1 + std::max(std::fabs(logit), std::fabs(softmax.most)));
    return std::exp(logit - softmax.most + slack + of_maxima);
  };

  const auto columns = static_cast<std::size_t>(problem_.shape.columns);
  AttentionEnclosure found{std::vector<double>(columns), std::vector<double>(columns)};
  double total = std::exp(softmax.sink - softmax.most);
  double total_error = total > 0 ? largest_weight(softmax.sink, 0) * (1 + of_sums) - total : 0;
  double reach = 0;
  vectorised([&, centres = found.centres.data(), radii = found.radii.data()] {
    for (const Index j : softmax.seen) {
      const double weight = std::exp(softmax.logits[j] - softmax.most);
      const double largest = largest_weight(softmax.logits[j], slack_of(softmax, j));
      total += weight;
      total_error += largest * (1 + of_sums) - weight;
      reach = std::max(reach, softmax.scores.sizes[j]);
      const double error = largest * (1 + rounding.relative) * (1 + of_sums) - weight +
                           2 * (rounding.absolute + least * of_sums + 0x1p-126);
      const double* const v = terms_.values_of(softmax.key_head, j).data();
      for (std::size_t i = 0; i < columns; ++i) centres[i] += weight * v[i];
      for (std::size_t i = 0; i < columns; ++i) radii[i] += error * terms_.size_of(v[i]);
    }
  });
  const double limit = unit_range(model).limit;
  for (std::size_t i = 0; i < columns; ++i) {
    const double centre = found.centres[i] /= total;
    const double radius =
        (found.radii[i] + std::fabs(centre) * total_error + weighted_sum_.absolute + rescalings * 0x1p-125) /
            (total - total_error) +
        0x1p-21 * std::fabs(centre);
    const bool may_overflow = !(2 * reach * std::max(1.0, std::fabs(scale_of(problem_))) < limit &&
                                found.radii[i] < limit * of_sums / 2);
    const bool is_finite = std::isfinite(centre) && !softmax.seen.empty();
    found.radii[i] = is_finite && total > total_error && radius >= 0 && !may_overflow ? radius : HUGE_VAL;
  }
  return found;
}

}  // namespace tcnum::detail
