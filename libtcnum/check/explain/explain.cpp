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
  Explainer(Explanation& explanation, detail::ErrorTracker& errors)
      : explanation_(explanation), errors_(errors) {}

  void observe(Event& event) override {
    errors_.take(event);
    find_(event);
    if (event.step == Step::block) block_ = &explanation_.blocks.emplace_back();
    (block_ != nullptr ? block_->events : explanation_.outside).push_back(event);
    if (event.step != Step::result) return;
    block_->alignment = amount_of(errors_.block().parts[detail::ErrorTerms::alignment]);
    block_->rounding = amount_of(errors_.block().parts[detail::ErrorTerms::block_rounding]);
    block_ = nullptr;
  }

 private:
  Explanation& explanation_;
  detail::ErrorTracker& errors_;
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
  const detail::BoundProduct product(unit, operands, schedule);
  Explanation explanation{unit, at, product.problem.out, 0, {}, {}, {}, {}, {}};
  detail::ErrorTracker errors(product.problem, at);
  Explainer explainer(explanation, errors);
  explanation.result =
      detail::observe_output(product.problem, at, &explainer,
                             [&](const detail::PlanStep& step, double value) { errors.take(step, value); });
  const auto& [exact, conversion, alignment, block_rounding, reduction, epilogue, output_rounding] =
      errors.output().parts;
  explanation.exact = amount_of(exact);
  explanation.error = {amount_of(conversion),
                       amount_of(alignment),
                       amount_of(block_rounding),
                       amount_of(reduction),
                       amount_of(epilogue),
                       amount_of(output_rounding),
                       amount_of(errors.output().value - exact)};
  return explanation;
}

}  // namespace tcnum
