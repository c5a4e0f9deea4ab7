#include "check/bound/multiword.hpp"

#include <algorithm>
#include <cfloat>

namespace tcnum::detail {
namespace {

/// The most that a word leaves of what it rounds, as a share of that.
double word_roundoff(const MultiwordPlan& plan) {
  const Model& model = plan.unit.model;
  double most = 0;
  for (const Rounding rounding : {plan.floats.first_rounding, plan.floats.later_rounding}) {
    // Saturation cuts toward zero.
    for (const Format& format : {model.a, model.b})
      most = std::max(most, rounding_loss(format, plan.floats.saturates ? Rounding::rz : rounding).relative);
  }
  return most;
}

/// No later word makes up for one that the unit flushes.
bool flushes_words(const MultiwordPlan& plan) {
  return plan.unit.model.multiplication.operand_subnormals != Subnormals::keep;
}

/// Bounds the pairs that are not multiplied, and what the last words leave, if word i is at most `first`
/// times `ratio`^i.
double omitted_share(const MultiwordPlan& plan, double first, double ratio) {
  double share = 0;
  for (int weight = 0; weight < 2 * plan.words - 1; ++weight) {
    const Index all = std::min(weight + 1, 2 * plan.words - 1 - weight);
    const Index omitted = all - std::ranges::count(plan.pairs, weight, &WordPair::weight);
    share += static_cast<double>(omitted) * first * first * std::pow(ratio, weight);
  }
  const double rest = std::pow(ratio, plan.words);
  return share + rest * (2 + rest);
}

/// Bounds the magnitudes of the pairs' products together, over that of the operands' product.
double inflation_of(const MultiwordPlan& plan) {
  const double u = word_roundoff(plan);
  double sum = 0;
  for (const WordPair& pair : plan.pairs) sum += (1 + u) * (1 + u) * std::pow(u, pair.weight());
  return sum;
}

}  // namespace

BlockLoss multiword_block_loss(const MultiwordPlan& plan) {
  const auto pairs = static_cast<double>(plan.pairs.size());
  const Loss addition = rounding_loss(plan.apparent.model.accumulation.format);
  if (plan.kind == MultiwordPlan::Kind::residues) return {{}, addition.times(2)};
  if (plan.kind == MultiwordPlan::Kind::digits) {
    const double runs = pairs * plan.words * plan.unit.k / static_cast<double>(plan.integers.run);
    return {addition.times(pairs, 0), addition.times(runs + 2)};
  }
  const Model& model = plan.unit.model;
  const BlockLoss own = block_loss(model, model.block_size);
  const double blocks = pairs * plan.unit.k / model.block_size;
  const double u = word_roundoff(plan);
  const double inflation = std::max(inflation_of(plan), 1.0);
  const double flushed = flushes_words(plan) ? 2 * inflation * plan.words * std::pow(u, plan.words) : 0;
  Loss each = own.accumulator.times(blocks);
  if (plan.scheme != MultiwordScheme::inside && plan.scheme != MultiwordScheme::cutlass_3xtf32)
    each += addition.times(2 * pairs);
  // The words' partial sums may exceed the operands' by the inflation of all the terms, which is twice that
  // of the peak.
  return {own.products.times(inflation, blocks) + Loss{omitted_share(plan, 1 + u, u) + flushed, 0},
          each.times(2 * inflation - 1, 1)};
}

Range multiword_range(const MultiwordPlan& plan) {
  const bool has_floats = plan.kind == MultiwordPlan::Kind::floats;
  Range range = unit_range(has_floats ? plan.unit.model : plan.apparent.model);
  range.loses_infinities = true;
  // Scaled words are each about as large as the first.
  if (has_floats) range.limit /= 2 * inflation_of(plan) * (plan.floats.a_shift > 0 ? plan.words : 1);
  return range;
}

WordLimits::WordLimits(const Problem& problem)
    : plan_(*problem.multiword), k_(problem.k), is_one_run_(problem.order.size() == 1) {
  if (plan_.kind == MultiwordPlan::Kind::digits) limit_digits();
  if (plan_.kind == MultiwordPlan::Kind::floats) limit_floats();
}

void WordLimits::limit_digits() {
  const auto k = static_cast<double>(k_);
  const double share = omitted_share(plan_, 1, std::ldexp(1.0, -plan_.digit_bits(k_)));
  if (plan_.scheme == MultiwordScheme::ozaki1) {
    // The grid starts at up to four times a line's largest element, and one more share pays for subnormals.
    of_peaks_ = 17 * share;
    least_a = least_b = 4 * DBL_MIN / share;
    largest_ = DBL_MAX / (16 * k + 16);
  } else if (plan_.scheme == MultiwordScheme::cublas_fp64) {
    // The digits have both signs, so a total that is rounded may exceed the products' magnitudes a little.
    const double excess = std::max(0x1p-24, k * 0x1p-30);
    of_peaks_ = 8.2 * share + static_cast<double>(plan_.pairs.size()) * DBL_EPSILON * excess;
    least_a = least_b = DBL_MIN;
  } else {
    // The grid starts at up to twice a line's largest element.
    of_peaks_ = 4 * share;
  }
}

void WordLimits::limit_floats() {
  const Model& model = plan_.unit.model;
  const double u = word_roundoff(plan_);
  const auto least = [&](const Format& format, int shift) {
    const double lift = std::pow(std::max(std::ldexp(1.0, -shift) / u, 1.0), plan_.words - 1);
    const double normal = std::max(least_magnitude(model, format), std::ldexp(1.0, format.min_exponent()));
    return normal * (flushes_words(plan_) ? std::pow(u, -plan_.words) : lift);
  };
  least_a = least(model.a, plan_.floats.a_shift);
  least_b = least(model.b, plan_.floats.b_shift);
  if (!plan_.floats.saturates)
    largest_ = std::min(to_double(model.a, model.a.max_code()), to_double(model.b, model.b.max_code()));
}

double WordLimits::loss(const Products& products) const {
  if (plan_.kind == MultiwordPlan::Kind::residues) return loss_of_residues(products);
  if (std::max(products.row_peak, products.column_peak) > largest_) return HUGE_VAL;
  return product_bound(product_bound(products.row_peak, products.column_peak),
                       of_peaks_ * static_cast<double>(products.count));
}

double WordLimits::loss_of_residues(const Products& products) const {
  const auto [alpha, beta, count, sum, magnitudes] = products;
  if (alpha == 0 || beta == 0) return 0;
  const bool is_fast = plan_.scheme == MultiwordScheme::ozaki2;
  const auto n = static_cast<double>(count);
  const double root_k = std::sqrt(static_cast<double>(k_));
  const double root_range = std::sqrt(plan_.residue_range());
  // The step of a line's grid is at most its largest element times this, over `root_range`.
  const auto coarseness = [&](double peak) {
    return is_fast ? 11.4 * std::max(2.0, root_k * peak) : 4.01 * root_k;
  };
  const double peaks = product_bound(alpha, beta);
  double lost = product_bound(peaks, n * (coarseness(alpha) + coarseness(beta)) / root_range);
  // The last sum errs by a share of the moduli's product.
  const double of_range = std::ssize(plan_.moduli) <= 6 ? 0x1p-38 : 0x1p-74;
  lost += product_bound(peaks, (is_one_run_ ? 1 : n) * of_range * coarseness(alpha) * coarseness(beta));
  if (!is_fast) return lost;
  // A line that f32 takes for zeros is lost.
  lost += n * 0x1p-149 * (alpha + beta);
  // An output that wraps loses at most twice itself. Only one of small lines can, whose terms hardly cancel.
  const double most = std::fabs(sum) + n * DBL_EPSILON * magnitudes + lost;
  if (is_one_run_ && most < 1.9 * peaks * std::max(4.0, magnitudes)) return lost;
  return lost + 2.1 * std::min(magnitudes, 0.6 * n);
}

}  // namespace tcnum::detail
