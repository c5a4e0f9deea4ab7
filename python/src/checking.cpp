// check, identify, explain and the bounds.
#include <nanobind/ndarray.h>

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

/// From a name, or from a function that changes an array of doubles in place. False stands for none.
Activation activation_of(nb::handle given) {
  if (nb::isinstance<nb::str>(given)) return find_activation(nb::cast<std::string>(given));
  if (PyCallable_Check(given.ptr()) == 0) return {};
  return [given](std::span<double> values) {
    const nb::gil_scoped_acquire acquire;
    given(nb::ndarray<nb::numpy, double>(values.data(), {values.size()}).cast(nb::rv_policy::reference));
  };
}

}  // namespace

nb::dict report_of_check(const CheckResult& result) {
  nb::dict fields = report(result);
  const auto& places = result.wrong_outputs;
  fields["wrong_outputs"] = nb::bytes(places.data(), places.size() * sizeof(Index));
  fields["heat_map"] = result.heat_map;
  fields["drawing"] = draw_heat_map(result);
  return fields;
}

void bind_checking(nb::module_& module) {
  module.def("check", [](const MatrixView& actual, const Unit& unit, const Operands& operands,
                         const Schedule& schedule, Index sample, const Execution& execution,
                         const nb::object& activation) {
    const Activation function = activation_of(activation);
    return report_of_check(unlocked([&] {
      return check(actual, unit, operands, schedule, {sample, schedule.seed}, execution, function);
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
  module.def(
      "compare_output",
      [](const MatrixView& actual, const Unit& unit, const Operands& operands, const Schedule& schedule,
         const Position& at, const Execution& execution) {
        return compare_output(actual, unit, operands, at, schedule) + "\n" +
               to_string(check(actual, unit, operands, schedule, {}, execution));
      },
      Unlocked());
  module.def("error_bound", [](const Unit& unit, Index k, const Schedule& schedule) {
    const ErrorBound bound = error_bound(unit, k, schedule);
    return std::pair(bound.relative, bound.absolute);
  });
  module.def("error_bounds", &error_bounds, Unlocked());
}

}  // namespace tcnum::python
