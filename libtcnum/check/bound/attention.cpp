#include "check/bound/attention.hpp"

#include <algorithm>
#include <cmath>

#include "check/bound/loss.hpp"
#include "support/integers.hpp"

namespace tcnum::detail {
namespace {

Matrix as_received(const AttentionProblem& problem, const MatrixView& operand) {
  const Format& format = problem.schedule.three_products ? f32 : problem.unit.model.a;
  const bool is_cut = format == tf32 && operand.format == f32;
  return convert(convert(operand, format, {is_cut ? Rounding::rz : Rounding::rne}), f64);
}

/// For a chain of `k` products, which may be cut into as many as there are instructions.
ErrorBound chain_bound(const AttentionProblem& problem, Index k) {
  const Index products = problem.schedule.three_products ? 3 * k : k;
  ErrorBound bound = error_bound(problem.unit, 2 * round_up(products, problem.unit.k));
  // Two words keep 21 bits of each operand, and the product of the low ones is left out.
  if (problem.schedule.three_products) bound.relative += 0x1p-19;
  return bound;
}

const double* row_of(const Matrix& values, Index batch, Index row) {
  return static_cast<const double*>(values.view().address({batch, row, 0}));
}

}  // namespace

AttentionBounds::AttentionBounds(const AttentionProblem& problem)
    : problem_(problem),
      q_(as_received(problem, problem.q)),
      k_(as_received(problem, problem.k)),
      v_(as_received(problem, problem.v)),
      score_(chain_bound(problem, problem.q.shape.columns)),
      weighted_sum_(chain_bound(problem, problem.k.shape.rows)) {}

AttentionEnclosure AttentionBounds::of(const QueryRow& query) const {
  const Model& model = problem_.unit.model;
  const Index head = problem_.batch_of(problem_.k, query.head);
  const Index all_keys = k_.shape().rows;
  const Index keys =
      problem_.causal ? std::clamp<Index>(query.row + problem_.query_offset + 1, 0, all_keys) : all_keys;
  const double least = least_magnitude(model, model.a);
  const auto size_of = [&](double x) { return x == 0 ? 0 : std::max(std::fabs(x), least); };

  std::vector<float> mask(keys);
  if (problem_.mask) problem_.load_mask(query, 0, keys, mask.data());
  std::vector<double> scores(keys);
  std::vector<double> slacks(keys);
  double most = -HUGE_VAL;
  double reach = 0;
  const double* q = row_of(q_, query.head, query.row);
  for (Index j = 0; j < keys; ++j) {
    const double* k = row_of(k_, head, j);
    double sum = 0;
    double sizes = 0;
    for (Index i = 0; i < k_.shape().columns; ++i) {
      sum += q[i] * k[i];
      sizes += size_of(q[i]) * size_of(k[i]);
    }
    scores[j] = sum * problem_.score_scale + mask[j];
    slacks[j] = std::fabs(problem_.score_scale) * ((score_.relative + 0x1p-22) * sizes + score_.absolute);
    most = std::max(most, scores[j]);
    reach = std::max(reach, std::isnan(sizes) ? HUGE_VAL : sizes);
  }

  // A weight is rescaled at most once for each tile of 8 keys.
  const auto rescalings = static_cast<double>(divide_up(keys, 8) + 4);
  const Loss rounding = problem_.schedule.three_products
                            ? Loss{}
                            : rounding_loss(model.a, model.a == tf32 ? Rounding::rz : Rounding::rne,
                                            model.multiplication.operand_subnormals);
  const double of_sums = weighted_sum_.relative + (static_cast<double>(keys) + 2 * rescalings) * 0x1p-24 +
                         rescalings * rounding_loss(model.accumulation.format).relative;
  const auto columns = static_cast<std::size_t>(v_.shape().columns);
  AttentionEnclosure found{std::vector<double>(columns), std::vector<double>(columns),
                           std::vector<double>(columns)};
  double total = 0;
  double total_error = 0;
  for (Index j = 0; j < all_keys; ++j) {
    const bool is_seen = j < keys && scores[j] != -HUGE_VAL;
    const double weight = is_seen ? std::exp(scores[j] - most) : 0;
    // The maxima on the way lie between this score and the largest, and each is rounded.
    const double slack = is_seen ? slacks[j] + (rescalings + 4) * 0x1p-22 *
                                                   (1 + std::max(std::fabs(scores[j]), std::fabs(most)))
                                 : 0;
    const double largest = is_seen ? std::exp(scores[j] - most + slack) : 0;
    total += weight;
    total_error += largest * (1 + of_sums) - weight;
    const double error = largest * (1 + rounding.relative) * (1 + of_sums) - weight +
                         (is_seen ? 2 * (rounding.absolute + least * of_sums + 0x1p-126) : 0);
    const double* v = row_of(v_, head, j);
    for (std::size_t i = 0; i < columns; ++i) {
      found.centres[i] += weight * v[i];
      found.radii[i] += error * size_of(v[i]);
      found.typical[i] += weight * weight * v[i] * v[i];
    }
  }
  const double limit = unit_range(model).limit;
  for (std::size_t i = 0; i < columns; ++i) {
    const double centre = found.centres[i] /= total;
    const double radius =
        (found.radii[i] + std::fabs(centre) * total_error + weighted_sum_.absolute + rescalings * 0x1p-125) /
            (total - total_error) +
        0x1p-21 * std::fabs(centre);
    const bool may_overflow = !(2 * reach * std::max(1.0F, std::fabs(problem_.score_scale)) < limit &&
                                found.radii[i] < limit * of_sums / 2);
    found.radii[i] = total > total_error && radius >= 0 && !may_overflow ? radius : HUGE_VAL;
    found.typical[i] = std::sqrt(found.typical[i]) / total;
  }
  return found;
}

}  // namespace tcnum::detail
