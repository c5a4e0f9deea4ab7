// check, identify, explain and the bounds.
#include "binding.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/check.hpp"
#include "tcnum/explain.hpp"
#include "tcnum/identify.hpp"
#include "tcnum/report_json.hpp"

namespace tcnum::python {
namespace {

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

}  // namespace

void bind_checking(nb::module_& module) {
  module.def("check", [](const MatrixView& actual, const Unit& unit, const Operands& operands,
                         const Schedule& schedule, Index sample, const Execution& execution) {
    return report(unlocked([&] {
      return check(actual, unit, operands, schedule, {sample, schedule.seed}, execution);
    }));
  });
  module.def("identify", [](const MatrixView& actual, const Operands& operands,
                            const std::vector<std::string>& gpus, std::optional<Format> a,
                            std::optional<Format> b, std::optional<Format> accumulator, const Schedule& known,
                            const std::vector<std::string>& fixed, const Execution& execution) {
    return fields_of(unlocked([&] {
      return identify(actual, operands, {gpus, a, b, accumulator, known, Clues().budget, fixed}, execution);
    }));
  });
  module.def(
      "explain",
      [](const Unit& unit, const Operands& operands, const Schedule& schedule, const Position& at,
         const std::optional<std::vector<Index>>& blocks) {
        const Explanation explanation =
            explain(unit, operands, at, schedule, blocks.value_or(std::vector<Index>{}));
        const std::vector<Index> drawn = blocks ? *blocks : notable_blocks(explanation);
        return std::pair(to_string(explanation, drawn), to_json(explanation, drawn));
      },
      Unlocked());
  module.def("error_bound", [](const Unit& unit, Index k, const Schedule& schedule) {
    const ErrorBound bound = error_bound(unit, k, schedule);
    return std::pair(bound.relative, bound.absolute);
  });
  module.def("error_bounds", &error_bounds, Unlocked());
}

}  // namespace tcnum::python
