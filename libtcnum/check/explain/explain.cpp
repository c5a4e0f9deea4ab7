#include "tcnum/explain.hpp"

#include "check/explain/error_terms.hpp"
#include "check/explain/findings.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"

namespace tcnum {
namespace {

Amount amount_of(const detail::Real& x) {
  return x.is_zero() ? Amount{} : Amount{to_string(x), x.to_double()};
}

/// Files each event under its block, or with those outside.
class Explainer final : public detail::Observer {
 public:
  /// Without `wanted`, it keeps everything.
  Explainer(const detail::Problem& problem, const Position& at, const std::vector<Index>* wanted)
      : problem_(problem),
        explanation_{problem.inputs.unit, at, problem.out, 0, {}, {}, {}, {}, {}},
        wanted_(wanted),
        errors_(problem, at),
        steps_(problem.k / problem.inputs.unit.block_span() + 1) {}

  Explanation run() {
    explanation_.result = detail::observe_output(
        problem_, explanation_.at, this,
        [&](const detail::PlanStep& step, double value) { errors_.take(step, value); });
    const auto& [exact, conversion, alignment, block_rounding, reduction, epilogue, output_rounding] =
        errors_.output().parts;
    explanation_.exact = amount_of(exact);
    explanation_.error = {amount_of(conversion),
                          amount_of(alignment),
                          amount_of(block_rounding),
                          amount_of(reduction),
                          amount_of(epilogue),
                          amount_of(output_rounding),
                          amount_of(errors_.output().value - exact)};
    if (wanted_ != nullptr) detail::drop_plain_blocks(explanation_, *wanted_);
    return std::move(explanation_);
  }

 private:
  void observe(Event& event) override {
    errors_.take(event);
    find_(event);
    if (event.step == Step::block) begin_block();
    if (event.step == Step::product && !event.before.is_zero()) ++explanation_.terms;
    if (wanted_ != nullptr && event.step == Step::reduce && explanation_.outside.size() >= 1000) {
      if (event.before != event.after) ++explanation_.omitted_reductions;
      return;
    }
    (block_ != nullptr ? block_->events : explanation_.outside).push_back(event);
    if (event.step != Step::result) return;
    block_->alignment = amount_of(errors_.block().parts[detail::ErrorTerms::alignment]);
    block_->rounding = amount_of(errors_.block().parts[detail::ErrorTerms::block_rounding]);
    block_ = nullptr;
  }

  void begin_block() {
    steps_.begin(explanation_.block_count, 1 << 10);
    if (wanted_ != nullptr && explanation_.block_count % 64 == 63)
      detail::drop_plain_blocks(explanation_, *wanted_);
    block_ = &explanation_.blocks.emplace_back();
    block_->number = explanation_.block_count++;
  }

  const detail::Problem& problem_;
  Explanation explanation_;
  const std::vector<Index>* wanted_;
  detail::ErrorTracker errors_;
  detail::Steps steps_;
  std::function<void(const Event&)> find_ = detail::collect_findings(explanation_);
  ExplainedBlock* block_ = nullptr;
};

}  // namespace

EnumNames enum_names(Finding::Kind /*unused*/) {
  static constexpr std::string_view names[] = {"overflow", "flush", "nan", "absorbed", "stalled"};
  return {"kind of finding", names};
}

Explanation explain(const Unit& unit, const Operands& operands, const Position& at,
                    const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  return Explainer(detail::BoundProduct(unit, operands, schedule).problem, at, nullptr).run();
}

Explanation explain(const Unit& unit, const Operands& operands, const Position& at, const Schedule& schedule,
                    const std::vector<Index>& wanted) {
  const detail::FloatEnvironment environment;
  return Explainer(detail::BoundProduct(unit, operands, schedule).problem, at, &wanted).run();
}

}  // namespace tcnum
