#include "stand_in/blas/options.hpp"

#include <cmath>

#include "plan/multiword.hpp"
#include "support/float_environment.hpp"
#include "tcnum/blas.hpp"

namespace tcnum::detail::blas {
namespace {

OperandRange range_in(const Format& format, Subnormals subnormals, Rounding rounding) {
  const int last_place = format.min_exponent() - format.fraction_bits;
  const double largest = to_double(format, format.max_code());
  if (subnormals != Subnormals::keep) return {std::ldexp(1.0, format.min_exponent()), largest};
  const double half = std::ldexp(0.5, last_place);
  return {rounding == Rounding::rne   ? std::nextafter(half, 1.0)
          : rounding == Rounding::rna ? half
                                      : std::ldexp(1.0, last_place),
          largest};
}

[[gnu::noinline]] OperandRange operand_range(const Unit& unit, const Schedule& schedule, Side side) {
  const auto format_of = [&](const Unit& each) { return side == Side::a ? each.model.a : each.model.b; };
  const Rounding rounding = schedule.convert.value_or(Rounding::rne);
  const Subnormals subnormals = unit.model.multiplication.operand_subnormals;
  const auto plan = plan_multiword(unit, schedule);
  if (!plan) return range_in(format_of(unit), subnormals, rounding);
  const OperandRange whole = range_in(format_of(plan->apparent), Subnormals::keep, rounding);
  if (plan->kind != MultiwordPlan::Kind::floats || plan->floats.saturates) return whole;
  // The first word must hold the largest, and the last is scaled up the most.
  const OperandRange word = range_in(format_of(unit), subnormals, plan->floats.later_rounding);
  const int shift = side == Side::a ? plan->floats.a_shift : plan->floats.b_shift;
  return {std::max(whole.least, std::ldexp(word.least, -shift * (plan->words - 1))), word.largest};
}

}  // namespace

EnumNames enum_names(Precision /*unused*/) {
  static constexpr std::string_view names[] = {"both", "single", "double"};
  return {"precision", names};
}

BlasOptions::BlasOptions(std::string_view line) {
  static const FieldTable<BlasOptions> table("the BLAS",
                                             {{"--min-size", "N", "", &BlasOptions::min_size},
                                              {"--precision", "WHICH", "", &BlasOptions::precision}});
  Settings others;
  for (const auto& [name, value] : split_options(line)) {
    if (table.find(name)) {
      table.set(*this, name, value);
    } else {
      others.emplace_back(name, value);
    }
  }
  if (min_size < 0) fail("--min-size is ", min_size, "; it must not be negative");
  context = make_context(others);

  const Unit& unit = context->unit;
  const Schedule& schedule = context->resolved->schedule;
  if (context->request.profile) fail("the BLAS follows no profile; give --gpu");
  if (unit.is_sparse() || unit.model.scaling)
    fail("the BLAS takes a dense, unscaled unit; this one is ", unit.is_sparse() ? "sparse" : "block-scaled");
  if (unit.model.a.is_integer() && !schedule.multiword)
    fail(
        "the unit would round every operand to an integer; add --multiword ozaki1, ozaki2-accurate or "
        "cublas-fp64");
  if (schedule.alpha != 1 || schedule.beta != 1 || schedule.alpha_imag != 0 || schedule.beta_imag != 0 ||
      schedule.out)
    fail("each call of the BLAS has its own alpha, beta and type; leave out --alpha, --beta and --out");
  if (schedule.addend == Addend::chain)
    fail(
        "the BLAS multiplies the product by alpha and C by beta, so C cannot start the chain; leave out "
        "--addend");
  follows_cublas = schedule.multiword == MultiwordScheme::cublas_fp64;
  if (follows_cublas && precision == Precision::single_only)
    fail("cublas-fp64 emulates only double precision; leave out --precision");
  if (follows_cublas) precision = Precision::double_only;
  const FloatEnvironment environment;
  const Schedule steps = as_blas_call(*context->resolved, context->request, 1, 0).schedule;
  a_range = operand_range(unit, steps, Side::a);
  b_range = operand_range(unit, steps, Side::b);
  may_transpose = unit.model.a == unit.model.b && unit.model.nans.rule == NanRule::fixed &&
                  !schedule.multiword && !is_stochastic(unit, schedule);
}

}  // namespace tcnum::detail::blas

const char* tcnum_blas_check(const char* options) {
  thread_local std::string message;
  try {
    const tcnum::detail::blas::BlasOptions trial(tcnum::detail::required(options, "options"));
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}
