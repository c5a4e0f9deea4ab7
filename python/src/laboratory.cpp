// Errors, multiword products, searches and studies.
#include "binding.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/request.hpp"
#include "tcnum/study.hpp"

namespace tcnum::python {
namespace {

using DesignTuple = std::tuple<Unit, Schedule, std::string>;

Design design_of(const DesignTuple& design) {
  const auto& [unit, schedule, name] = design;
  return {unit, schedule, name};
}

nb::dict fields_of(const Accuracy& accuracy) {
  nb::dict steps;
  for (const StepShare& each : accuracy.steps)
    steps[each.step.c_str()] = nb::make_tuple(each.share, each.bias);
  nb::dict fields = report_of_errors(accuracy.errors);
  fields["text"] = to_string(accuracy);
  fields["steps"] = steps;
  fields["traced"] = accuracy.traced;
  fields["terms"] = accuracy.terms;
  fields["absorbed"] = accuracy.absorbed;
  fields["flushed"] = accuracy.flushed;
  fields["overflows"] = accuracy.overflows;
  return fields;
}

nb::object parts_of(const ExactNumber& x) {
  if (x.kind != Number::Kind::finite) return nb::float_(to_double(Number{0, 0, x.negative, x.kind}));
  const nb::int_ word_bits(64);
  nb::object significand = nb::int_(0);
  for (auto word = x.significand.rbegin(); word != x.significand.rend(); ++word)
    significand = significand << word_bits | nb::int_(*word);
  return nb::make_tuple(x.negative ? -significand : significand, x.exponent);
}

void bind_accuracy(nb::module_& module) {
  module.def(
      "exact_product",
      [](const Unit& unit, const Operands& operands, const Schedule& schedule, const Format& out,
         std::string_view baseline, const Execution& execution) {
        return exact_product(unit, operands, schedule, out, parse<Against>(baseline), execution);
      },
      Unlocked());
  module.def("exact_values", [](const Unit& unit, const Operands& operands, const Schedule& schedule,
                                std::string_view baseline, const Execution& execution) {
    return parts_of_each(unlocked(
        [&] { return exact_values(unit, operands, schedule, parse<Against>(baseline), execution); }));
  });
  module.def("measure_errors",
             [](const MatrixView& d, const Unit& unit, const Operands& operands, const Schedule& schedule,
                std::string_view baseline, const Execution& execution) {
               return report_of_errors(unlocked([&] {
                 return measure_errors(d, unit, operands, schedule, parse<Against>(baseline), execution);
               }));
             });
  module.def("analyse", [](const Unit& unit, const Operands& operands, const Schedule& schedule,
                           std::string_view baseline, Index traces, const Execution& execution) {
    const Sampling sampling{parse<Against>(baseline), traces, schedule.seed};
    return fields_of(unlocked([&] { return analyse(unit, operands, schedule, sampling, execution); }));
  });
  module.def(
      "multiword_matmul",
      [](const Unit& unit, const Operands& operands, int words, int products, std::string_view accumulate,
         std::string_view rounding, const Execution& execution) {
        const Multiword scheme{words, products, parse<Accumulate>(accumulate), parse<Rounding>(rounding)};
        return multiword_matmul(unit, operands, scheme, execution);
      },
      Unlocked());
}

void bind_searches(nb::module_& module) {
  module.def("find_difference",
             [](const DesignTuple& first, const DesignTuple& second, Index k, Index trials,
                std::uint64_t seed) -> std::optional<nb::tuple> {
               const auto found = unlocked([&] {
                 return find_difference(design_of(first), design_of(second), {k, trials, seed});
               });
               if (!found) return std::nullopt;
               const Witness& in = found->input;
               return nb::make_tuple(to_string(*found),
                                     nb::make_tuple(in.a, in.b, in.c, found->first, found->second));
             });
  module.def("find_worst_case", [](const DesignTuple& design, Index k, Index trials, std::uint64_t seed) {
    const WorstCase worst = unlocked([&] { return find_worst_case(design_of(design), {k, trials, seed}); });
    const Witness& in = worst.input;
    return nb::make_tuple(to_string(worst), nb::make_tuple(in.a, in.b, in.c), worst.error, worst.bound);
  });
}

void bind_studies(nb::module_& module) {
  module.def("studies", [] {
    nb::list all;
    for (const Study& study : studies()) {
      nb::list options;
      for (const StudyOption& each : study.options)
        options.append(nb::make_tuple(each.name, each.default_value, each.help));
      all.append(
          nb::make_tuple(study.name, study.summary, options, study.takes_operands, study.takes_matrix));
    }
    return all;
  });
  module.def("run_study", [](std::string_view name, const std::map<std::string, std::string>& options,
                             const std::vector<DesignTuple>& designs, const std::optional<Operands>& operands,
                             const std::optional<MatrixView>& actual, const std::optional<MatrixView>& matrix,
                             const std::optional<MatrixView>& right_side, const Request& steps,
                             const Execution& execution) {
    StudyInput input{options, {},        operands, actual, choose_schedule(steps), converts_as_library(steps),
                     matrix,  right_side};
    for (const DesignTuple& design : designs) input.designs.push_back(design_of(design));
    const Table table = unlocked([&] { return run_study(name, input, execution); });
    nb::dict columns;
    for (const Column& column : table.columns)
      std::visit([&](const auto& values) { columns[column.name.c_str()] = values; }, column.values);
    nb::dict fields = report(table);
    fields["title"] = table.title;
    fields["columns"] = columns;
    fields["parameters"] = table.parameters;
    fields["statistics"] = table.statistics;
    fields["notes"] = table.notes;
    fields["csv"] = to_csv(table);
    return fields;
  });
}

}  // namespace

nb::dict report_of_errors(const Errors& errors) {
  nb::dict fields = report(errors);
  fields["outputs"] = errors.outputs;
  fields["correctly_rounded"] = errors.correctly_rounded;
  fields["overflowed"] = errors.overflowed;
  fields["median_ulps"] = errors.median_ulps;
  fields["mean_ulps"] = errors.mean_ulps;
  fields["max_ulps"] = errors.max_ulps;
  fields["mean_absolute"] = errors.mean_absolute;
  fields["max_absolute"] = errors.max_absolute;
  fields["normwise"] = errors.normwise;
  fields["componentwise"] = errors.componentwise;
  fields["worst"] = errors.worst;
  fields["bias"] = errors.bias;
  fields["magnitude_bias"] = errors.magnitude_bias;
  fields["condition"] = errors.condition;
  fields["max_condition"] = errors.max_condition;
  return fields;
}

nb::list parts_of_each(const std::vector<ExactNumber>& values) {
  nb::list all;
  for (const ExactNumber& value : values) all.append(parts_of(value));
  return all;
}

void bind_laboratory(nb::module_& module) {
  bind_accuracy(module);
  bind_searches(module);
  bind_studies(module);
}

}  // namespace tcnum::python
