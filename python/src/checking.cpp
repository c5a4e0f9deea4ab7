// check, identify, explain and the bounds.
#include "binding.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/check.hpp"
#include "tcnum/explain.hpp"
#include "tcnum/identify.hpp"
#include "tcnum/report_json.hpp"

namespace tcnum::python {
namespace {

nb::dict fields_of(const CheckResult& result) {
  nb::dict fields = report(result);
  fields["verdict"] = to_string(result.verdict);
  fields["checked"] = result.checked;
  fields["differing"] = result.differing;
  fields["wrong"] = result.wrong;
  fields["loosely_bounded"] = result.loosely_bounded;
  fields["max_ulps"] = result.max_ulps;
  fields["mean_ulps"] = result.mean_ulps;
  fields["worst"] = nb::none();
  if (const auto& worst = result.worst) {
    fields["worst"] =
        nb::make_tuple(worst->at, to_double(result.format, worst->expected),
                       to_double(result.format, worst->actual), worst->ulps, worst->least, worst->most);
  }
  nb::list clusters;
  for (const Cluster& each : result.clusters) {
    const Position extent{each.shape.batches, each.shape.rows, each.shape.columns};
    clusters.append(nb::make_tuple(to_string(each.kind), each.origin, extent, each.count));
  }
  fields["clusters"] = clusters;
  return fields;
}

nb::list list_of(const std::vector<Candidate>& candidates) {
  nb::list list;
  for (const Candidate& each : candidates) {
    std::vector<std::string> names;
    for (const Instruction* row : each.instructions) names.push_back(to_string(*row));
    list.append(
        nb::make_tuple(Unit(each.unit), to_options(each.schedule), names, each.options, each.differing));
  }
  return list;
}

nb::dict fields_of(const Identification& found) {
  nb::dict fields = report(found);
  fields["matches"] = list_of(found.matches);
  fields["nearest"] = list_of(found.nearest);
  fields["outputs"] = found.outputs;
  fields["tried"] = found.tried;
  fields["unconfirmed"] = found.unconfirmed;
  return fields;
}

nb::dict fields_of(const Explanation& explanation) {
  const ErrorSplit& split = explanation.error;
  nb::dict error;
  error["conversion"] = split.conversion.exact;
  error["alignment"] = split.alignment.exact;
  error["block_rounding"] = split.block_rounding.exact;
  error["reduction"] = split.reduction.exact;
  error["epilogue"] = split.epilogue.exact;
  error["output_rounding"] = split.output_rounding.exact;
  nb::dict findings;
  for (const Finding& each : explanation.findings) findings[to_string(each.kind).c_str()] = each.text;

  nb::dict fields = report(explanation);
  fields["result"] = to_double(explanation.format, explanation.result);
  fields["code"] = explanation.result;
  fields["exact"] = explanation.exact.exact;
  fields["error"] = split.total.exact;
  fields["parts"] = error;
  fields["findings"] = findings;
  return fields;
}

}  // namespace

void bind_checking(nb::module_& module) {
  module.def("check", [](const MatrixView& actual, const Unit& unit, const Operands& operands,
                         const Schedule& schedule, Index sample, const Execution& execution) {
    return fields_of(unlocked([&] {
      return check(actual, unit, operands, schedule, {sample, schedule.seed}, execution);
    }));
  });
  module.def("identify",
             [](const MatrixView& actual, const Operands& operands, const std::vector<std::string>& gpus,
                std::optional<Format> a, std::optional<Format> b, std::optional<Format> accumulator,
                const Schedule& known, const Execution& execution) {
               return fields_of(unlocked([&] {
                 return identify(actual, operands, {gpus, a, b, accumulator, known}, execution);
               }));
             });
  module.def("explain", [](const Unit& unit, const Operands& operands, const Position& at,
                           const Schedule& schedule, const std::optional<std::vector<Index>>& blocks) {
    const Explanation explanation = unlocked([&] { return explain(unit, operands, at, schedule); });
    nb::dict fields = fields_of(explanation);
    if (blocks) {
      fields["text"] = to_string(explanation, *blocks);
      fields["json"] = to_json(explanation, *blocks);
    }
    return fields;
  });
  module.def("error_bound", [](const Unit& unit, Index k, const Schedule& schedule) {
    const ErrorBound bound = error_bound(unit, k, schedule);
    return std::pair(bound.relative, bound.absolute);
  });
  module.def(
      "error_bounds",
      [](const Unit& unit, const Operands& operands, const Schedule& schedule) {
        return error_bounds(unit, operands, schedule);
      },
      Unlocked());
}

}  // namespace tcnum::python
