// check, identify, explain and the bounds.
#include <nanobind/ndarray.h>

#include "binding.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/check.hpp"
#include "tcnum/explain.hpp"
#include "tcnum/identify.hpp"

namespace tcnum::python {
namespace {

nb::list list_of(const std::vector<Candidate>& candidates) {
  nb::list list;
  for (const Candidate& each : candidates) {
    std::vector<std::string> names;
    for (const Instruction* row : each.instructions) names.push_back(to_string(*row));
    nb::dict fields;
    fields["unit"] = Unit(each.unit);
    fields["schedule"] = Schedule(each.schedule);
    fields["instructions"] = names;
    fields["options"] = each.options;
    fields["differing"] = each.differing;
    list.append(fields);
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

nb::dict fields_of(const Discrepancy& worst, const Format& format) {
  nb::dict fields;
  fields["at"] = worst.at;
  fields["expected"] = to_double(format, worst.expected);
  fields["actual"] = to_double(format, worst.actual);
  fields["ulps"] = worst.ulps;
  fields["least"] = worst.least;
  fields["most"] = worst.most;
  return fields;
}

/// A Fraction, or a float for an infinity or a NaN.
nb::object exact_of(const Number& x) {
  if (!x.is_finite()) return nb::float_(to_double(x));
  const nb::object whole = (nb::int_(static_cast<std::uint64_t>(x.significand >> 64)) << nb::int_(64)) |
                           nb::int_(static_cast<std::uint64_t>(x.significand));
  const nb::object power = nb::module_::import_("fractions").attr("Fraction")(2).attr("__pow__")(x.exponent);
  return (x.negative ? -whole : whole) * power;
}

nb::dict fields_of(const Trace& recorded) {
  nb::list events;
  for (const Event& event : recorded.events) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    events.append(nb::make_tuple(to_string(event.step), event.k, exact_of(event.before),
                                 exact_of(event.after), event.exponent));
  }
  nb::dict fields;
  fields["text"] = unlocked([&] { return to_string(recorded); });
  fields["events"] = events;
  fields["format"] = to_string(recorded.format);
  fields["result"] = to_double(recorded.format, recorded.result);
  fields["code"] = recorded.result;
  return fields;
}

nb::dict fields_of(const Explanation& explanation, const std::vector<Index>& drawn) {
  const ErrorSplit& error = explanation.error;
  nb::dict fields, parts, findings;
  parts["conversion"] = error.conversion.exact;
  parts["alignment"] = error.alignment.exact;
  parts["block_rounding"] = error.block_rounding.exact;
  parts["reduction"] = error.reduction.exact;
  parts["epilogue"] = error.epilogue.exact;
  parts["output_rounding"] = error.output_rounding.exact;
  for (const Finding& finding : explanation.findings)
    findings[to_string(finding.kind).c_str()] = finding.text;
  fields["text"] = unlocked([&] { return to_string(explanation, drawn); });
  fields["json"] = unlocked([&] { return to_json(explanation, drawn); });
  fields["result"] = to_double(explanation.format, explanation.result);
  fields["code"] = explanation.result;
  fields["exact"] = explanation.exact.exact;
  fields["error"] = error.total.exact;
  fields["parts"] = parts;
  fields["findings"] = findings;
  return fields;
}

}  // namespace

nb::dict report_of_check(const CheckResult& result) {
  nb::list clusters;
  for (const auto& [kind, origin, shape, count] : result.clusters)
    clusters.append(
        nb::make_tuple(to_string(kind), origin, std::tuple(shape.batches, shape.rows, shape.columns), count));
  nb::dict fields = report(result);
  fields["verdict"] = to_string(result.verdict);
  fields["checked"] = result.checked;
  fields["differing"] = result.differing;
  fields["wrong"] = result.wrong;
  fields["same_value"] = result.same_value;
  fields["loosely_bounded"] = result.loosely_bounded;
  fields["max_ulps"] = result.max_ulps;
  fields["mean_ulps"] = result.mean_ulps;
  fields["proved"] = result.proved;
  fields["inconclusive"] = result.inconclusive;
  fields["doubt"] = result.doubt;
  fields["excused"] = result.excused;
  fields["error_ratio"] = result.error_ratio;
  fields["margin"] = result.margin;
  fields["max_absolute"] = result.max_absolute;
  fields["max_relative"] = result.max_relative;
  fields["heat_map"] = result.heat_map;
  fields["cause"] = result.cause
                        ? nb::object(nb::make_tuple(to_string(result.cause->kind), result.cause->text))
                        : nb::none();
  fields["worst"] = result.worst ? nb::object(fields_of(*result.worst, result.format)) : nb::none();
  fields["clusters"] = clusters;
  fields["_wrong_outputs"] =
      nb::bytes(result.wrong_outputs.data(), result.wrong_outputs.size() * sizeof(Index));
  fields["_drawing"] = draw_heat_map(result);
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
  module.def(
      "check_against", [](const MatrixView& actual, const MatrixView& exact, const MatrixView& expected,
                          const std::vector<MatrixView>& errors, double allowance, double chain_allowance,
                          const std::vector<MatrixView>& chain_errors) {
        return report_of_check(unlocked([&] {
          return check_against(actual, {exact, expected, errors, allowance, chain_allowance, chain_errors});
        }));
      });
  module.def("trace",
             [](const Unit& unit, const Operands& operands, const Schedule& schedule, const Position& at) {
               return fields_of(unlocked([&] { return trace(unit, operands, at, schedule); }));
             });
  module.def("identify", [](const MatrixView& actual, const Operands& operands,
                            const std::vector<std::string>& gpus, std::optional<Format> a,
                            std::optional<Format> b, std::optional<Format> accumulator, const Schedule& known,
                            const std::vector<std::string>& fixed, const Execution& execution) {
    return fields_of(unlocked([&] {
      return identify(actual, operands, {gpus, a, b, accumulator, known, Clues().budget, fixed}, execution);
    }));
  });
  module.def("explain", [](const Unit& unit, const Operands& operands, const Schedule& schedule,
                           const Position& at, const std::optional<std::vector<Index>>& blocks) {
    const Explanation explanation = unlocked(
        [&] { return explain(unit, operands, at, schedule, blocks.value_or(std::vector<Index>{})); });
    return fields_of(explanation, blocks ? *blocks : notable_blocks(explanation));
  });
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
