#include "check/diagnosis/suspects.hpp"

#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// Whether every value is the right one, rounded to the steps that `step_at` gives.
bool is_rounded_to(const Witnesses& witnesses, const auto& step_at) {
  const Format& out = witnesses.result.format;
  return witnesses.every([&](const WrongOutput& each) {
    const double step = step_at(each.actual);
    return std::fabs(std::remainder(each.actual, step)) <= ulp_at(out, each.actual) &&
           std::fabs(each.actual - each.value) <= step / 2 + 6 * each.deviation;
  }) && !witnesses.every([&](const WrongOutput& each) {
    return step_at(each.actual) < 4 * ulp_at(out, each.actual);
  });
}

std::optional<Cause> coarser_rounding(const Witnesses& witnesses) {
  for (const Format& narrow : {bf16, f16, f32}) {
    if (is_rounded_to(witnesses, [&](double x) { return ulp_at(narrow, x); }))
      return Cause{Cause::Kind::narrow_store,
                   concat("the result was stored in ", narrow, "; if that is meant, give it in that format")};
  }
  for (int digits = 0; digits <= 15; ++digits) {
    if (is_rounded_to(witnesses, [&](double /*x*/) { return std::pow(10.0, -digits); }))
      return Cause{Cause::Kind::digits,
                   concat("the result was printed with ", digits, " decimals; save its bits")};
    if (digits > 1 && is_rounded_to(witnesses, [&](double x) {
          return std::pow(10.0, std::floor(std::log10(std::fabs(x))) + 1 - digits);
        }))
      return Cause{Cause::Kind::digits,
                   concat("the result was printed with ", digits, " digits; save its bits")};
  }
  return std::nullopt;
}

}  // namespace

Suspects::Suspects(const Witnesses& witnesses)
    : witnesses_(witnesses), rounded_(coarser_rounding(witnesses)) {
  // One value can be round by chance.
  if (!witnesses.every([&](const WrongOutput& each) { return each.code == witnesses.all[0].code; }))
    evident_ = rounded_;
  if (witnesses.every([](const WrongOutput& each) { return each.actual == 0; }))
    evident_ = {Cause::Kind::unwritten, "these outputs are zero, as if they were never written"};
}

void Suspects::consider(double misfit, Cause cause) {
  if (!witnesses_.is_close(misfit) || (best_ && misfit >= 0.5 * best_misfit_)) return;
  best_ = std::move(cause);
  best_misfit_ = misfit;
}

std::optional<Cause> Suspects::likeliest() const {
  if (best_) return best_;
  // A factor is fitted, so it only stands in where no slip does.
  const std::optional<Cause> fitted = factor();
  return fitted ? fitted : rounded_;
}

std::optional<Cause> Suspects::factor() const {
  std::vector<double> ratios =
      witnesses_.each_sum([](const WrongOutput& each) { return each.actual / each.value; });
  std::erase_if(ratios, [](double ratio) { return !std::isfinite(ratio); });
  if (ratios.size() < 4 || witnesses_.submission.activation) return std::nullopt;
  std::ranges::sort(ratios);
  const double median = ratios[ratios.size() / 2];
  const double shown = std::round(median * 1e4) / 1e4;
  const double misfit =
      witnesses_.misfit(witnesses_.each_sum([&](const WrongOutput& each) { return median * each.exact; }));
  // A factor of 1 fits any small errors.
  if (shown == 1 || !witnesses_.is_close(misfit)) return std::nullopt;
  return Cause{Cause::Kind::factor, concat("the result is ", shown, " times the right one")};
}

}  // namespace tcnum::detail
