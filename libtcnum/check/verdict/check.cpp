#include "tcnum/check.hpp"

#include "check/diagnosis/attention.hpp"
#include "check/diagnosis/diagnosis.hpp"
#include "check/verdict/product.hpp"
#include "ops/convolution/unfolding.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace detail {
namespace {

CheckResult check_design(const Submission& submission, const KernelDesign& design) {
  const Assessment found = assess(submission, design);
  if (found.result.verdict != Verdict::wrong) return found.result;
  const ProductWitnesses witnesses(submission, design, found);
  if (const std::optional<Excuse> excuse = find_right_kernel(witnesses)) return excused(found, *excuse);
  return convicted(found, find_slip(witnesses));
}

}  // namespace
}  // namespace detail

CheckResult check(const MatrixView& actual, const Unit& unit, const Operands& operands,
                  const Schedule& schedule, const Sample& sample, const Execution& execution,
                  const Activation& activation) {
  if (sample.size < 0)
    detail::fail("the sample's size is ", sample.size, "; it must be positive, or 0 for all");
  detail::require_host_memory(execution);
  if (activation && schedule.out_rounding == Rounding::stochastic)
    detail::fail("an activation cannot be checked with a stochastic store");
  const detail::FloatEnvironment environment;
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(actual.format);
  storing.drop_last = 0;  // A result that lacks products is wrong, whoever left them out.
  const detail::BoundProduct product(unit, operands, storing);
  const detail::KernelDesign design{unit, product.stored.get(), storing};
  const detail::GivenResult given(actual, product.problem.shape, storing.out);
  const detail::CheckedOutputs outputs(product.problem.shape, sample);
  CheckResult result = detail::check_design({given, outputs, execution, activation}, design);
  detail::doubt_if_spoilt(result, unit, operands, storing, execution);
  return result;
}

CheckResult check_convolution(const MatrixView& actual, const Unit& unit, const ConvolutionOperands& operands,
                              const ConvolutionSchedule& schedule, const Execution& execution) {
  detail::require_host_memory(execution);
  const detail::FloatEnvironment environment;
  detail::validate_convolution(unit, schedule);
  const detail::CheckedOutputs outputs(convolution_shape(operands));
  const detail::GivenResult given(actual, outputs.shape(), schedule.product.out);
  detail::Unfolding unfolding{operands.geometry, schedule};
  unfolding.layout.product.out = given.format();
  unfolding.layout.product.drop_last = 0;
  const Operands factors{.a = operands.w, .b = operands.x, .bias = operands.bias};
  CheckResult result =
      detail::check_design({given, outputs, execution}, {unit, factors, unfolding.layout.product, unfolding});
  detail::doubt_if_spoilt(result, unit, operands, schedule, execution);
  return result;
}

CheckResult check_attention(const MatrixView& actual, const Unit& unit, const AttentionOperands& operands,
                            const AttentionSchedule& schedule, const Execution& execution) {
  detail::require_host_memory(execution);
  const detail::FloatEnvironment environment;
  const detail::AttentionProblem problem(unit, operands, schedule);
  if (operands.dropout.chance > 0) detail::fail("attention with dropout cannot be checked");
  const detail::GivenResult given(actual, problem.shape, std::nullopt);
  const detail::CheckedOutputs outputs(problem.shape);
  const detail::Submission submission{given, outputs, execution};
  const detail::Assessment found = detail::assess(submission, problem);
  if (found.result.verdict != Verdict::wrong) return found.result;
  const detail::AttentionWitnesses witnesses(submission, problem, found);
  if (const auto excuse = detail::find_right_kernel(witnesses)) return detail::excused(found, *excuse);
  return detail::convicted(found, detail::find_slip(witnesses));
}

std::string compare_output(const MatrixView& actual, const Unit& unit, const Operands& operands,
                           const Position& at, const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(actual.format);
  const detail::BoundProduct product(unit, operands, storing);
  const detail::Problem& problem = product.problem;
  const Code expected = detail::observe_output(problem, at, nullptr);
  const Code code = detail::GivenResult(actual, problem.shape, storing.out).code(at);
  const double value = to_double(problem.out, code);
  const std::string head =
      detail::concat("the actual D", at, " is ", value, " (", to_hex(problem.out, code), ")");
  if (code == expected) return head + ", the same bits";
  storing.drop_last = 0;
  const detail::BoundProduct whole(unit, operands, storing);
  const detail::Terms terms = detail::TermReader(whole.problem).terms_of(at);
  const detail::Judgement found = detail::Judge(whole.problem).judge(at, terms, expected, code);
  return detail::concat(head, ": ",
                        found.discrepancy.ulps ? detail::concat(*found.discrepancy.ulps, " ulps") : "a NaN",
                        " from the unit's result, and ", value - terms.outer.sum,
                        " from the exact sum of the converted operands; any order gives ",
                        found.discrepancy.least, " to ", found.discrepancy.most);
}

}  // namespace tcnum
