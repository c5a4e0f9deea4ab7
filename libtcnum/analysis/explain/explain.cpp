#include "tcnum/explain.hpp"

#include "analysis/explain/findings.hpp"
#include "analysis/explain/ledger.hpp"
#include "format/float_environment.hpp"
#include "gemm/bind.hpp"
#include "gemm/sparse.hpp"

namespace tcnum {
namespace {

Amount amount_of(const detail::Real& x) {
  return x.is_zero() ? Amount{} : Amount{to_string(x), x.to_double()};
}

}  // namespace

EnumNames enum_names(Finding::Kind /*unused*/) {
  static constexpr std::string_view names[] = {"overflow", "flush", "nan", "absorbed", "stalled"};
  return {"kind of finding", names};
}

Explanation explain(const Unit& unit, const Operands& operands, const Position& at,
                    const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  const detail::StoredOperands stored(unit, operands, schedule);
  const Trace steps = trace(unit, stored.get(), at, schedule);
  const detail::Ledger ledger =
      detail::draw_up_ledger(detail::bind(unit, stored.get(), schedule), at, steps.events);
  Explanation explanation{
      unit,
      at,
      steps.format,
      steps.result,
      amount_of(ledger.exact),
      {amount_of(ledger.conversion), amount_of(ledger.alignment), amount_of(ledger.block_rounding),
       amount_of(ledger.reduction), amount_of(ledger.epilogue), amount_of(ledger.output_rounding),
       amount_of(ledger.total)},
      detail::find_notable_events(unit.model, steps.format, steps.events),
      {},
      {}};
  bool inside = false;
  for (const Event& event : steps.events) {
    if (event.step == Step::block) {
      const detail::BlockErrors& errors = ledger.blocks[explanation.blocks.size()];
      explanation.blocks.push_back({{}, amount_of(errors.alignment), amount_of(errors.rounding)});
      inside = true;
    }
    (inside ? explanation.blocks.back().events : explanation.outside).push_back(event);
    if (event.step == Step::result) inside = false;
  }
  return explanation;
}

}  // namespace tcnum
