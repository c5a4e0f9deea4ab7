#include "plan/effect.hpp"

#include <algorithm>
#include <bit>

#include "plan/bind.hpp"
#include "support/float_environment.hpp"

namespace tcnum::detail {
namespace {

/// The rule, or `ieee` where that does the same.
Overflow plainest(Overflow rule, Rounding rounding, const Format& format) {
  if (format.is_integer()) return rule == Overflow::wrap ? rule : Overflow::ieee;
  const bool is_directed =
      rounding != Rounding::rne && rounding != Rounding::rna && rounding != Rounding::stochastic;
  const bool has_beyond = format.has_infinity() || format.has_nan();
  return has_beyond && (rule == Overflow::saturate || (rule == Overflow::infinity && is_directed))
             ? rule
             : Overflow::ieee;
}

}  // namespace

bool rounds_stochastically(const Unit& unit) {
  return std::ranges::count(fields(unit), to_string(Rounding::stochastic), &Field::text) > 0;
}

Problem outline(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  const FloatEnvironment environment;
  validate(unit);
  validate(schedule);
  const auto multiword = plan_multiword(unit, schedule);
  const Unit& apparent = multiword ? multiword->apparent : unit;
  Inputs inputs{apparent, make_source(operands.a, apparent.model.a, schedule, 0),
                make_source(operands.b, apparent.model.b, schedule, 1)};
  inputs.keys = {schedule.seed, {0, schedule.row_offset, schedule.column_offset}};
  return apply_schedule(inputs, check_shapes(unit, operands), operands, schedule, multiword);
}

Effect::Effect(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  Problem problem = outline(unit, operands, schedule);
  const auto note = [&](auto... values) { (constants.push_back(static_cast<std::uint64_t>(values)), ...); };
  bool draws = rounds_stochastically(unit);
  steps = std::move(problem.plan.steps);
  for (PlanStep& step : steps) {
    step.overflow = plainest(step.overflow, step.rounding, step.format);
    draws = draws || step.rounding == Rounding::stochastic;
    for (const Scaled& x : {step.x, step.y}) {
      if (x.constant != Scaled::Constant::one)
        note(std::bit_cast<std::uint64_t>(problem.plan.constants.of(x.constant)));
    }
  }
  if (const auto& plan = problem.multiword) {
    note(plan->scheme, plan->words, plan->pairs.size(), plan->floats.first_rounding);
    // The dynamic mode differs from every fixed one.
    note(plan->scheme == MultiwordScheme::cublas_fp64 && schedule.mantissa_bits == 0);
    draws = draws || plan->floats.first_rounding == Rounding::stochastic;
  }
  if (draws) note(schedule.seed, schedule.row_offset, schedule.column_offset);
  for (const Source& source : {problem.inputs.a, problem.inputs.b}) {
    note(source.conversion.has_value());
    if (!source.conversion) continue;
    const Rounding rounding =
        holds(source.format, source.view.format) ? Rounding::rne : source.conversion->rounding;
    note(rounding, plainest(source.conversion->overflow, rounding, source.format));
    if (rounding == Rounding::stochastic)
      note(source.conversion->seed, source.origin.row, source.origin.column);
  }
  if (const auto& scales = problem.a_scale)
    note(std::min(scales->block_rows, problem.shape.rows), std::min(scales->block_columns, problem.k));
  if (const auto& scales = problem.b_scale)
    note(std::min(scales->block_rows, problem.k), std::min(scales->block_columns, problem.shape.columns));
}

}  // namespace tcnum::detail
