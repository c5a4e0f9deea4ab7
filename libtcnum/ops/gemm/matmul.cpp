#include "tcnum/matmul.hpp"

#include "format/elements.hpp"
#include "ops/gemm/cuda/backend.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "plan/bind.hpp"
#include "plan/effect.hpp"
#include "reference/chain.hpp"
#include "support/text.hpp"
#include "support/workers.hpp"

namespace tcnum {
namespace {

using detail::fail;

void require_host_for_words(const Schedule& schedule, const Execution& execution) {
  if (schedule.multiword && execution.cuda.device_memory)
    fail("a multiword product cuts its words on the CPU, so its operands must be in the host's memory");
}

Report run_problem(const detail::Problem& problem, const Execution& execution, const MutableMatrixView& d) {
  if (execution.threads < 0) detail::thread_count(execution.threads);
  if (!detail::cuda::is_wanted(execution)) return detail::run_on_cpu(problem, execution, d);
  return problem.multiword ? detail::run_words_on_gpu(problem, execution, d)
                           : detail::cuda::run(problem, execution, d);
}

}  // namespace

Code dot(const Unit& unit, std::span<const Code> a, std::span<const Code> b, Code c) {
  validate(unit);
  if (unit.is_sparse() || unit.model.scaling)
    fail("dot takes a dense, unscaled unit; use mma or matmul for this one");
  if (a.size() != b.size())
    fail("a has ", a.size(), " elements and b has ", b.size(), "; they must have the same number");
  const auto check = [](const char* name, std::span<const Code> codes, const Format& format) {
    for (const Code code : codes) {
      if (code > detail::low_bits(format.bits()))
        fail(name, " has the code ", to_hex(f64, code), ", which is wider than ", format);
    }
  };
  check("a", a, unit.model.a);
  check("b", b, unit.model.b);
  check("c", {&c, 1}, unit.model.accumulation.format);
  const Index k = std::ssize(a);
  // Each Code is a 64-bit word that passes to the unit as it is.
  const Format word = Format::integer(64, false);
  const detail::Inputs inputs{
      unit, {view(a.data(), 1, k, word), unit.model.a}, {view(b.data(), k, 1, word), unit.model.b}};
  return detail::run_chain(inputs, {}, {0, k, detail::round_up(k, unit.k)}, c);
}

Matrix matmul(const Unit& unit, const Operands& operands, const Schedule& schedule,
              const Execution& execution) {
  require_host_for_words(schedule, execution);
  const detail::cuda::BindableOperands bindable(unit, operands, execution);
  const detail::BoundProduct product(unit, bindable.get(), schedule);
  Matrix d(product.problem.out, product.problem.shape);
  run_problem(product.problem, execution, d.mutable_view());
  return d;
}

Report matmul_into(const MutableMatrixView& d, const Unit& unit, const Operands& operands,
                   const Schedule& schedule, const Execution& execution) {
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(d.format);
  require_host_for_words(schedule, execution);
  const detail::cuda::BindableOperands bindable(unit, operands, execution, d);
  const detail::BoundProduct product(unit, bindable.get(), storing);
  detail::check_destination(d, product.problem.shape, product.problem.out);
  if (!detail::overwrites_an_operand(d, operands)) return run_problem(product.problem, execution, d);
  if (execution.cuda.device_memory)
    return detail::cuda::run(product.problem, execution, d, {}, detail::cuda::Delivery::at_the_end);
  Matrix result(d.format, d.shape);
  Report report = run_problem(product.problem, execution, result.mutable_view());
  detail::copy_codes(result, d);
  return report;
}

Shape result_shape(const Unit& unit, const Operands& operands) {
  return detail::check_shapes(unit, operands);
}

bool is_stochastic(const Unit& unit, const Schedule& schedule) {
  return schedule.convert == Rounding::stochastic || schedule.out_rounding == Rounding::stochastic ||
         detail::rounds_stochastically(unit);
}

Index count_changed(const MatrixView& operand, const Format& format, const Schedule& schedule) {
  validate(operand.format);
  validate(format);
  if (operand.format == format) return 0;
  const detail::Source source = detail::make_source(operand, format, schedule, 0);
  Index changed = 0;
  detail::for_each_element(operand.shape, [&](const Position& at) {
    const Number given = detail::unpack(operand.format, operand.code(at));
    const Number received = detail::unpack(format, source.code(at));
    if (given != received && !(given.is_zero() && received.is_zero())) ++changed;
  });
  return changed;
}

}  // namespace tcnum
