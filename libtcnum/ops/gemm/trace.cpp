// One output's steps, as events.
#include <utility>

#include "ops/gemm/tile_runner.hpp"
#include "ops/multiword/engine.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace detail {
namespace {

/// Reports the steps outside the unit. The engine reports those inside.
class StepReporter {
 public:
  StepReporter(const Problem& problem, const Position& at, Observer* observer)
      : problem_(problem), at_(at), observer_(observer), stack_(problem.plan.depth + 1) {}

  void take(const PlanStep& step, double value) {
    const Number after = number_of(value);
    // An epilogue is one event, however many steps it has.
    if (step.in_epilogue) {
      if (!sum_) sum_ = stack_[step.level_of(step.x)];
      if (!(&step)[1].in_epilogue)
        report(observer_, Step::epilogue, Event::several, *std::exchange(sum_, {}), after);
    } else if (step.action == Action::store) {
      report(observer_, Step::output, Event::several, stack_[step.level], after);
    } else if (step.action > Action::chain) {
      report(observer_, Step::reduce, Event::several, unrounded(step), after);
    } else if (step.x.value == Scaled::Value::c) {
      const MatrixView& c = problem_.chain_c->view;
      report(observer_, Step::operand_c, Event::addend, unpack(c.format, c.code(at_)), after);
    }
    stack_[step.level] = after;
  }

 private:
  Number unrounded(const PlanStep& step) const {
    const auto [a_scale, b_scale] = problem_.scales_at(at_, step.segment.begin, step.x);
    const bool joins = step.action == Action::add || step.action == Action::multiply_add;
    const Number x = multiply(number_of(a_scale * b_scale), stack_[step.level + (joins ? 1 : 0)]);
    return joins ? add(stack_[step.level], x, Rounding::rne) : x;
  }

  const Problem& problem_;
  Position at_;
  Observer* observer_;
  std::vector<Number> stack_;
  std::optional<Number> sum_;
};

class Recorder final : public Observer {
 public:
  void observe(Event& event) override { events.push_back(event); }

  std::vector<Event> events;
};

}  // namespace

Code observe_output(const Problem& problem, const Position& at, Observer* observer,
                    const StepObserver& step_observer) {
  const auto [batches, rows, columns] = problem.shape;
  if (at.batch < 0 || at.batch >= batches || at.row < 0 || at.row >= rows || at.column < 0 ||
      at.column >= columns) {
    fail("the position ", at, " is outside the result, which is ", problem.shape, "; indices count from 0");
  }
  if (problem.multiword && (observer != nullptr || step_observer))
    fail("a multiword product cannot be followed step by step; leave out ", OptionName{"multiword"});
  Meter meter;
  Matrix result(problem.out, {1, 1, 1});
  const std::unique_ptr<Engine> engine = make_engine(problem, nullptr, result.shape(), meter, observer);
  StepReporter reporter(problem, at, observer);
  const FloatEnvironment environment;
  TileRunner(problem, *engine, [&](const PlanStep& step, double value) {
    if (observer != nullptr) reporter.take(step, value);
    if (step_observer) step_observer(step, value);
  }).run(at, result.mutable_view());
  return result.code({});
}

}  // namespace detail

Trace trace(const Unit& unit, const Operands& operands, const Position& at, const Schedule& schedule) {
  const detail::BoundProduct product(unit, operands, schedule);
  detail::Recorder recorder;
  const Code result = detail::observe_output(product.problem, at, &recorder);
  return {std::move(recorder.events), product.problem.out, result};
}

}  // namespace tcnum
