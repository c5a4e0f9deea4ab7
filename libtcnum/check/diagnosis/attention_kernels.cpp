// Kernels of attention that libraries have, and whose errors the stated one does not allow for.
#include <numbers>

#include "check/diagnosis/attention.hpp"
#include "check/diagnosis/library_orders.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// Those of the GPU's kernels that take the call.
std::optional<Excuse> by_library_kernel(const AttentionWitnesses& witnesses) {
  const AttentionProblem& problem = witnesses.problem;
  const Architecture* architecture = architecture_with(problem.unit);
  const auto is_in_reach = [](const WrongOutput& each) { return std::isfinite(each.actual); };
  if (architecture == nullptr || !witnesses.every(is_in_reach)) return std::nullopt;
  AttentionCall call = call_of(problem);
  call.in = problem.unit.model.a == tf32 ? f32 : problem.unit.model.a;
  if (call.in != f16 && call.in != bf16 && call.in != f32) return std::nullopt;
  for (const AttentionKernel kernel : architecture->attention_kernels) {
    call.kernels = to_string(kernel);
    const AttentionPrediction made = profile_of(*architecture).predict_attention(call);
    if (!made.is_fused || (made.unit == problem.unit && made.schedule == problem.schedule)) continue;
    if (stored_codes(witnesses.submission, made.unit, problem, made.schedule) == witnesses.submission.codes())
      return by_every_bit(Cause::Kind::order, concat("--kernel ", kernel));
  }
  return std::nullopt;
}

std::optional<Excuse> by_operands(const AttentionWitnesses& witnesses, const AttentionOperands& operands,
                                  const Unit& unit, const std::string& how) {
  const AttentionProblem other(unit, operands, witnesses.problem.schedule);
  if (witnesses.misfit(witnesses.exact_outputs(other)) > 3) return std::nullopt;
  const CheckResult result = assess(witnesses.submission, other).result;
  if (result.verdict == Verdict::wrong) return std::nullopt;
  return Excuse{by_errors(Cause::Kind::conversion, how).cause, result.doubt};
}

/// Wider operands are rounded in three ways, or go to the ordinary cores as they are.
std::optional<Excuse> by_conversion(const AttentionWitnesses& witnesses) {
  const AttentionProblem& problem = witnesses.problem;
  const Format format = received_format(problem);
  if (holds(format, problem.q.format) && holds(format, problem.k.format) && holds(format, problem.v.format))
    return std::nullopt;
  AttentionOperands operands = static_cast<const AttentionOperands&>(problem);
  for (const Rounding rounding : {Rounding::rne, Rounding::rna, Rounding::rz}) {
    const Matrix q = convert(problem.q, format, {rounding});
    const Matrix k = convert(problem.k, format, {rounding});
    const Matrix v = convert(problem.v, format, {rounding});
    operands.q = q;
    operands.k = k;
    operands.v = v;
    if (auto excuse =
            by_operands(witnesses, operands, problem.unit, concat("operands that are rounded by ", rounding)))
      return excuse;
  }
  if (format != tf32) return std::nullopt;
  return by_operands(witnesses, problem, fma_chain(f32), "operands that stay in f32");
}

/// Many kernels fold the scale, and some also log2(e), into Q or K before their product.
std::optional<Excuse> by_scaled_operand(const AttentionWitnesses& witnesses) {
  const AttentionProblem& problem = witnesses.problem;
  const Format stored = usual_attention_output(problem.unit);
  for (const auto& [name, member] : {std::pair{"Q", &AttentionOperands::q}, {"K", &AttentionOperands::k}}) {
    for (const double base : {1.0, std::numbers::log2e}) {
      Matrix scaled = convert(problem.*member, stored);
      for_each_position(scaled.shape(), [&](const Position& at) {
        scaled.set_code(at, from_double(stored, scaled.value(at) * scale_of(problem) * base));
      });
      AttentionOperands operands = static_cast<const AttentionOperands&>(problem);
      operands.*member = scaled;
      operands.scale = 1 / base;
      const std::string how = concat("a ", name, " that is multiplied by the scale",
                                     base == 1 ? "" : " and log2(e)", ", and rounded again");
      if (auto excuse = by_operands(witnesses, operands, problem.unit, how)) return excuse;
    }
  }
  return std::nullopt;
}

/// The bound does not cover every right kernel, such as one whose weights underflow as it divides them first.
std::optional<Excuse> by_size_of_errors(const AttentionWitnesses& witnesses) {
  if (witnesses.result.margin > 0.6) return std::nullopt;
  return Excuse{by_errors(Cause::Kind::order, "other steps").cause,
                "some outputs are beyond the bound of the usual steps"};
}

}  // namespace

std::optional<Excuse> find_right_kernel(const AttentionWitnesses& witnesses) {
  for (const auto search : {by_library_kernel, by_conversion, by_scaled_operand, by_size_of_errors}) {
    if (std::optional<Excuse> excuse = search(witnesses)) return excuse;
  }
  return std::nullopt;
}

}  // namespace tcnum::detail
