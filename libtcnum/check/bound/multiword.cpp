#include "check/bound/multiword.hpp"

#include <algorithm>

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

WordLimits::WordLimits(const MultiwordPlan& plan, Index k) {
  if (plan.kind == MultiwordPlan::Kind::digits) {
    // A line's grid starts at up to twice its largest element.
    of_peaks = 4 * omitted_share(plan, 1, std::ldexp(1.0, -plan.integers.bits));
    return;
  }
  if (plan.kind == MultiwordPlan::Kind::residues) {
    of_peaks = 4.01 * std::sqrt(static_cast<double>(k)) / plan.largest_norm();
    return;
  }
  const Model& model = plan.unit.model;
  const double u = word_roundoff(plan);
  const auto least = [&](const Format& format, int shift) {
    const double lift = std::pow(std::max(std::ldexp(1.0, -shift) / u, 1.0), plan.words - 1);
    const double normal = std::max(least_magnitude(model, format), std::ldexp(1.0, format.min_exponent()));
    return normal * (flushes_words(plan) ? std::pow(u, -plan.words) : lift);
  };
  least_a = least(model.a, plan.floats.a_shift);
  least_b = least(model.b, plan.floats.b_shift);
  if (!plan.floats.saturates)
    largest = std::min(to_double(model.a, model.a.max_code()), to_double(model.b, model.b.max_code()));
}

}  // namespace tcnum::detail
