#include "check/verdict/judge.hpp"

#include <algorithm>
#include <cmath>

#include "format/arithmetic.hpp"

namespace tcnum::detail {
namespace {

/// A code's place among the format's values, with both zeros at 0.
Int128 rank_of(const Format& format, Code code) {
  const bool negative = (code & format.sign_mask()) != 0;
  const auto magnitude =
      static_cast<Int128>(format.is_integer() ? unpack(format, code).significand
                                              : (code & ~format.sign_mask()) >> format.padding_bits);
  return negative ? -magnitude : magnitude;
}

/// How many bits below a block's largest tag every step of the unit keeps; -1 if it may change any sum.
int bits_kept(const Model& model) {
  const auto kept = []<class Way>(const Way& way) {
    if constexpr (std::is_same_v<Way, Fused>) {
      return way.alignment_bits;
    } else if constexpr (std::is_same_v<Way, Interleaved>) {
      return way.fused.alignment_bits;
    } else if constexpr (std::is_same_v<Way, Staged>) {
      return std::min({way.product_bits, way.merge_bits, way.sum_bits, way.addend_bits,
                       way.addend_cutoff.value_or(64), way.normalised_bits.value_or(64)});
    } else if constexpr (std::is_same_v<Way, Windowed>) {
      return std::min(way.product_bits, way.addend_bits);
    } else {
      return std::is_same_v<Way, Exact> ? 64 : -1;
    }
  };
  const Accumulation& sum = model.accumulation;
  if (model.multiplication.format || sum.format.is_integer() || sum.addend_format || sum.result_format)
    return -1;
  return std::min({std::visit(kept, model.summation), sum.format.fraction_bits,
                   sum.rounded_to.value_or(f64).fraction_bits, 50});
}

}  // namespace

Judge::Judge(const Problem& problem) : problem_(problem), bounds_(problem), out_(problem.out) {
  const auto& steps = problem.plan.steps;
  const bool rounds =
      problem.partials.format || std::ranges::count(steps, Action::round, &PlanStep::action) > 0;
  is_whole_ =
      !rounds && std::ranges::all_of(steps, [](const PlanStep& step) { return step.format.is_integer(); });
  const int bits = problem.multiword ? -1 : bits_kept(problem.model());
  exact_steps_ =
      rounds || bits < 0 || problem.out_conversion.rounding == Rounding::stochastic ? 0 : std::ldexp(2, bits);
  const Model& model = problem.model();
  const auto* fused = std::get_if<Fused>(&model.summation);
  least_grain_ = std::ldexp(1, std::max(model.accumulation.format.min_exponent(),
                                        fused != nullptr ? fused->exponent_floor.value_or(-1000) : -1000));
}

std::optional<std::uint64_t> ulps_between(const Format& format, Code x, Code y) {
  const bool x_is_nan = unpack(format, x).is_nan();
  if (x_is_nan != unpack(format, y).is_nan()) return std::nullopt;
  const Int128 steps = x_is_nan ? 0 : rank_of(format, x) - rank_of(format, y);
  return static_cast<std::uint64_t>(steps < 0 ? -steps : steps);
}

double Judge::stored(double value, Rounding stochastic_limit) const {
  Conversion how = problem_.out_conversion;
  if (how.rounding == Rounding::stochastic) how.rounding = stochastic_limit;
  return out_.widen(out_.narrow(value, how));
}

/// Sums of integers are the same in every order, even when they wrap. So are sums that are never rounded.
bool Judge::has_one_answer(const Terms& terms, const Enclosure& enclosure) const {
  const Accumulation& accumulation = problem_.model().accumulation;
  if (is_whole_)
    return !enclosure.may_overflow || (accumulation.overflow == Overflow::wrap && accumulation.format == s32);
  return !enclosure.may_overflow && std::isfinite(enclosure.centre) &&
         terms.grain >= least_grain_ * terms.gain &&
         terms.outer.products + terms.outer.addends < terms.grain * exact_steps_;
}

Judgement Judge::judge(const Position& at, const Terms& terms, Code expected_code, Code actual_code) const {
  const Format& out = problem_.out;
  const double expected = out_.widen(expected_code);
  const double actual = out_.widen(actual_code);
  const Enclosure any = bounds_.of_any_order(terms);

  Judgement verdict{
      {at, expected_code, actual_code, ulps_between(out, expected_code, actual_code), expected, expected}};
  Discrepancy& found = verdict.discrepancy;
  bool possible = alike(actual, expected);
  if (has_one_answer(terms, any)) {
    verdict.wrong = !possible;
    verdict.share = std::fabs(actual - expected);
    return verdict;
  }

  if (any.may_overflow && !(std::isnan(any.centre) && std::isfinite(any.radius))) {
    for (const double special : {HUGE_VAL, -HUGE_VAL, std::nan("")})
      possible = possible || alike(actual, stored(special, Rounding::rne));
  }
  const bool wraps = out.is_integer() && problem_.out_conversion.overflow == Overflow::wrap &&
                     !(any.centre - any.radius >= to_double(out, out.sign_mask()) &&
                       any.centre + any.radius <= to_double(out, out.max_code()));
  if (std::isinf(any.radius) || wraps) {
    found.least = -HUGE_VAL;
    found.most = HUGE_VAL;
    possible = true;
  } else if (std::isfinite(any.centre)) {
    // The output's rounding is monotonic, so it is applied to the two ends. It may overflow to a NaN.
    const auto end = [&](double direction, Rounding limit) {
      const double value = std::nextafter(any.centre + direction * any.radius, direction * HUGE_VAL);
      const double rounded = stored(value, limit);
      possible = possible || alike(actual, rounded);
      return std::isnan(rounded) ? std::copysign(HUGE_VAL, value) : rounded;
    };
    found.least = end(-1, Rounding::rd);
    found.most = end(1, Rounding::ru);
    possible = possible || (found.least <= actual && actual <= found.most);
  }

  verdict.wrong = !possible;
  const double typical = terms.outer.products / std::sqrt(static_cast<double>(problem_.k) + 1);
  verdict.loose =
      possible && !alike(actual, expected) && !(any.radius <= std::max(typical, std::fabs(any.centre)));
  const double reach = std::max(found.most - any.centre, any.centre - found.least);
  const double share = std::fabs(actual - any.centre) / reach;
  verdict.share = !std::isnan(share) ? share : verdict.wrong ? HUGE_VAL : 0;
  return verdict;
}

}  // namespace tcnum::detail
