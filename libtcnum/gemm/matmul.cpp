#include "tcnum/matmul.hpp"

#include "format/arithmetic.hpp"
#include "format/float_environment.hpp"
#include "format/text.hpp"
#include "gemm/bind.hpp"
#include "gemm/cpu.hpp"
#include "gemm/cuda/backend.hpp"
#include "gemm/sparse.hpp"
#include "gemm/tile_runner.hpp"
#include "reference/chain.hpp"

namespace tcnum {
namespace {

using detail::fail;

/// bind() compares alpha and beta, which a caller's flush-to-zero or traps must not touch.
detail::Problem bind_in_default_environment(const Unit& unit, const Operands& operands,
                                            const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  return detail::bind(unit, operands, schedule);
}

Report run_problem(const detail::Problem& problem, const Execution& execution, const MutableMatrixView& d) {
  if (execution.threads < 0)
    fail("threads is ", execution.threads, "; it must be positive, or 0 for every core");
  if (detail::cuda::is_wanted(execution)) return detail::cuda::run(problem, execution, d);
  return detail::run_on_cpu(problem, execution, d);
}

class Recorder final : public detail::Observer {
 public:
  explicit Recorder(std::vector<Event>& events) : events_(events) {}
  void observe(Event& event) override { events_.push_back(event); }

 private:
  std::vector<Event>& events_;
};

}  // namespace

Code dot(const Unit& unit, std::span<const Code> a, std::span<const Code> b, Code c) {
  validate(unit);
  if (unit.is_sparse() || unit.model.scaling)
    fail("dot takes a dense, unscaled unit; use mma or matmul for this one");
  if (a.size() != b.size())
    fail("a has ", a.size(), " elements and b has ", b.size(), "; they must have the same number");
  const Index k = std::ssize(a);
  // Each Code is a 64-bit word that passes to the unit as it is.
  const Format word = Format::integer(64, false);
  const detail::Inputs inputs{
      unit, {view(a.data(), 1, k, word), unit.model.a}, {view(b.data(), k, 1, word), unit.model.b}};
  return detail::run_chain(inputs, {}, {0, k, detail::round_up(k, unit.k)},
                           c & detail::low_bits(unit.model.accumulation.format.bits()));
}

void mma(const Unit& unit, const Operands& operands, const MutableMatrixView& d) {
  validate(unit);
  const Shape shape = detail::check_shapes(unit, operands);
  if (operands.b.shape.rows != unit.k)
    fail("K is ", operands.b.shape.rows, ", but one instruction takes ", unit.k, "; matmul takes any K");
  if (operands.bias || (!unit.model.scaling && (operands.a_scale || operands.b_scale))) {
    fail("one instruction has no epilogue for a bias or a kernel's scales; use matmul");
  }
  detail::check_destination(d, shape, unit.model.accumulation.format);
  const detail::Inputs inputs = detail::bind_inputs(unit, operands, {});
  const auto c =
      operands.c ? std::optional(detail::bind_chain_c(unit, *operands.c, shape, {})) : std::nullopt;
  for_each_position(shape, [&](const Position& at) {
    d.set_code(at, detail::run_chain(inputs, at, {0, unit.k, unit.k}, c ? c->code(at) : 0));
  });
}

Matrix matmul(const Unit& unit, const Operands& operands, const Schedule& schedule,
              const Execution& execution) {
  const detail::cuda::BindableOperands bindable(unit, operands, execution);
  const detail::StoredOperands stored(unit, bindable.get(), schedule);
  const detail::Problem problem = bind_in_default_environment(unit, stored.get(), schedule);
  Matrix d(problem.out, problem.shape);
  run_problem(problem, execution, d.mutable_view());
  return d;
}

Report matmul_into(const MutableMatrixView& d, const Unit& unit, const Operands& operands,
                   const Schedule& schedule, const Execution& execution) {
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(d.format);
  const detail::cuda::BindableOperands bindable(unit, operands, execution, d);
  const detail::StoredOperands stored(unit, bindable.get(), storing);
  const detail::Problem problem = bind_in_default_environment(unit, stored.get(), storing);
  detail::check_destination(d, problem.shape, problem.out);
  return run_problem(problem, execution, d);
}

Trace trace(const Unit& unit, const Operands& operands, const Position& at, const Schedule& schedule) {
  const detail::StoredOperands stored(unit, operands, schedule);
  const detail::Problem problem = bind_in_default_environment(unit, stored.get(), schedule);
  Trace recorded{{}, problem.out};
  Recorder recorder(recorded.events);
  recorded.result = detail::observe_output(problem, at, &recorder);
  return recorded;
}

Shape result_shape(const Unit& unit, const Operands& operands) {
  return detail::check_shapes(unit, operands);
}

Index count_changed(const MatrixView& operand, const Format& format, const Schedule& schedule) {
  validate(operand.format);
  validate(format);
  if (operand.format == format) return 0;
  const detail::Source source = detail::make_source(operand, format, schedule, 0);
  Index changed = 0;
  for_each_position(operand.shape, [&](const Position& at) {
    const Number given = detail::unpack(operand.format, operand.code(at));
    const Number received = detail::unpack(format, source.code(at));
    if (given != received && !(given.is_zero() && received.is_zero())) ++changed;
  });
  return changed;
}

}  // namespace tcnum
