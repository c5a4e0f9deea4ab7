// The studies that measure whole products against the exact one.
#include <algorithm>

#include "check/exact/statistics.hpp"
#include "lab/premises.hpp"
#include "lab/trials.hpp"
#include "tcnum/accuracy.hpp"

namespace tcnum::detail::lab {
namespace {

StudyOption baseline_option(Against usual) {
  return {"against", to_string(usual),
          "The operands of the exact product: given, or converted to leave out the error of converting them"};
}

StudyOption probability_option() {
  return {"probability", "0.99", "With which the probabilistic bound holds at one output"};
}

std::string describe_baseline(const Setup& setup) {
  return concat(setup.describe_data(), ", conversion ",
                setup.choice<Against>("against") == Against::given ? "included" : "left out");
}

/// Runs one design, and adds its errors to the row, with the bounds on `componentwise` where they apply.
void append_measurement(Table& table, const Setup& setup, const Design& design, const Sample& sample,
                        bool shows_bits, const Execution& execution) {
  const auto baseline = setup.choice<Against>("against");
  const Operands operands = sample.operands(design.unit);
  const Prediction made = setup.settle(design, operands, design.name, execution);
  if (shows_bits) {
    for (const auto& [name, value] : choices_of_cublas(made)) append(table, {{name, value}});
  }
  const Matrix d = made.matmul(operands, execution);
  const Errors errors = measure_errors(d, made.unit, operands, made.schedule, baseline, execution);
  append(table, {{"median_ulps", errors.median_ulps}});
  append_errors(table, errors);
  const ShownBounds bounds = bounds_to_show(setup, {made.unit, made.schedule}, operands, execution);
  append(table, {{"bound", bounds.worst_case}, {"probabilistic", bounds.probabilistic}});
}

Table run_growth(const Setup& setup) {
  const std::vector<Design> designs = setup.designs();
  const std::vector<Index> lengths = setup.lengths();
  Table table{"Error against K: " + describe_baseline(setup), {}};
  for (const Design& design : designs) {
    for (const Index k : lengths) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(designs) * std::ssize(lengths));
      append(table, {{"design", design.name}, {"k", k}});
      const Design named{design.unit, design.schedule, concat(design.name, ", K = ", k), design.gpu};
      append_measurement(table, setup, named, setup.sample(design, k),
                         std::ranges::any_of(designs, follows_cublas), execution);
    }
  }
  return table;
}

Design with_parameter(Design design, const std::string& parameter, const std::string& value) {
  set_parameter(design, parameter, value);
  design.name += concat(" ", parameter, "=", value);
  validate(design.unit);
  validate(design.schedule);
  return design;
}

Table run_sweep(const Setup& setup) {
  const std::string parameter = setup.text("parameter");
  if (setup.is_given("parameter") && !setup.is_given("values") && !folded(parameter).ends_with("bits"))
    fail("a sweep of ", detail::quoted(parameter), " needs the option values");
  const std::vector<std::string> values = setup.list("values");
  const bool numeric = std::all_of(values.begin(), values.end(), [](const std::string& value) {
    return parse_integer<Index>(value).has_value();
  });
  const std::vector<Design> designs = setup.designs();
  const Index k = setup.length();
  const std::optional<MultiwordScheme>& scheme = setup.input().schedule.multiword;
  Table table{concat("Error ", scheme ? concat("of ", *scheme, " ") : "", "against ", parameter, ": ",
                     describe_baseline(setup)),
              {}};
  // A value that a design cannot take is refused before any other is run.
  bool shows_bits = false;
  for (const Design& design : designs) {
    for (const std::string& value : values) {
      const Design changed = with_parameter(design, parameter, value);
      check_words(changed);
      shows_bits |= follows_cublas(changed);
    }
  }
  for (const Design& design : designs) {
    for (const std::string& value : values) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(designs) * std::ssize(values));
      const Design changed = with_parameter(design, parameter, value);
      append(table, {{"design", design.name},
                     {"parameter", parameter},
                     {"value", numeric ? Cell(*parse_integer<Index>(value)) : Cell(value)}});
      append_measurement(table, setup, changed, setup.sample(changed, k), shows_bits, execution);
    }
  }
  return table;
}

/// One design's column of the study "error". Without a trace, as for a GPU's own result, some figures are
/// missing. `emulated` is null unless the table shows what cuBLAS chose.
void append_accuracy(Table& table, const Setup& setup, const std::string& name, const Accuracy& accuracy,
                     const Prediction* emulated) {
  const bool first = table.columns.empty();
  const auto row = [&](const std::string& measure, auto value) {
    if (first) append(table, {{"measure", measure}});
    append(table, {{name == "measure" ? "measure (2)" : name, static_cast<double>(value)}});
  };
  const Errors& errors = accuracy.errors;
  if (emulated != nullptr) {
    for (const auto& [measure, value] : choices_of_cublas(*emulated)) row(measure, value);
  }
  row("outputs", errors.outputs);
  row("correctly_rounded", errors.correctly_rounded);
  row("overflowed", errors.overflowed);
  row("median_ulps", errors.median_ulps);
  row("mean_ulps", errors.mean_ulps);
  row("max_ulps", errors.max_ulps);
  row("mean_absolute", errors.mean_absolute);
  row("max_absolute", errors.max_absolute);
  row("normwise", errors.normwise);
  row("componentwise", errors.componentwise);
  if (!is_summarised(setup)) {
    row("worst_batch", errors.worst.batch);
    row("worst_row", errors.worst.row);
    row("worst_column", errors.worst.column);
  }
  row("bias", errors.bias);
  row("magnitude_bias", errors.magnitude_bias);
  row("condition", errors.condition);
  row("max_condition", errors.max_condition);

  const auto traced_row = [&](const std::string& measure, auto value) {
    row(measure, accuracy.traced > 0 ? static_cast<double>(value) : no_figure);
  };
  row("traced", accuracy.traced);
  traced_row("terms", accuracy.terms);
  traced_row("absorbed", accuracy.absorbed);
  traced_row("flushed", accuracy.flushed);
  traced_row("overflows", accuracy.overflows);
  for (const StepShare& step : accuracy.steps) traced_row("share." + step.step, step.share);
  for (const StepShare& step : accuracy.steps) traced_row("magnitude_bias." + step.step, step.bias);
}

Table run_error(const Setup& setup) {
  const std::vector<Design> designs = setup.designs();
  const Sampling sampling{setup.choice<Against>("against"), setup.integer("traces", 0), setup.seed()};
  Table table{"Errors against the exact product: " + describe_baseline(setup), {}};
  Index part = 0;
  Accuracy accuracy;
  Prediction made;
  const Prediction* const shown = std::ranges::any_of(designs, follows_cublas) ? &made : nullptr;
  for (const Design& design : designs) {
    const Execution execution = setup.begin_part(part++, std::ssize(designs) + 1);
    const Sample sample = setup.sample(design, setup.length());
    const Operands operands = sample.operands(design.unit);
    const Resolved<Prediction> whole = in_one_order(setup.settle(design, operands, design.name, execution));
    setup.notes().add(design.name, whole.notes);
    made = whole;
    accuracy = analyse(made.unit, operands, made.schedule, sampling, execution);
    append_accuracy(table, setup, design.name == "actual" ? "actual (emulated)" : design.name, accuracy,
                    shown);
  }
  if (const auto& actual = setup.input().actual) {
    accuracy.errors =
        measure_errors(*actual, designs.front().unit, *setup.input().operands, designs.front().schedule,
                       sampling.baseline, setup.begin_part(part, part + 1));
    accuracy.traced = 0;
    made = {};
    append_accuracy(table, setup, "actual", accuracy, shown);
  }
  return table;
}

}  // namespace

void append_errors(Table& table, const Errors& errors) {
  append(table, {{"normwise", errors.normwise},
                 {"componentwise", errors.componentwise},
                 {"bias", errors.bias},
                 {"magnitude_bias", errors.magnitude_bias},
                 {"overflowed", errors.overflowed}});
}

StudyEntry error_study() {
  return {{"error", "One product's errors against the exact one, and the share of each step",
           joined({design_options("H100", "bf16"),
                   data_options("1024", "64"),
                   {baseline_option(Against::given),
                    {"traces", "256", "How many outputs to follow step by step"}}}),
           true},
          run_error,
          {"measure"}};
}

StudyEntry growth_study() {
  return {{"growth", "Error and bias against K, with the worst-case and the probabilistic bound",
           joined({design_options("V100,A100,H100,MI300X,fma", "f16"),
                   data_options("16,64,256,1024,4096,16384", "32"),
                   {baseline_option(Against::converted), probability_option()}})},
          run_growth,
          {"design", "k"}};
}

StudyEntry sweep_study() {
  return {{"sweep", "Error against one parameter of the model or the schedule",
           joined({design_options("H100", "f16"),
                   {{"parameter", "alignment_bits",
                     "A field of the model, or of the schedule, such as promote_every or a scheme's words"},
                    {"values", "12..32", "The parameter's values"}},
                   data_options("1024", "32"),
                   {baseline_option(Against::converted), probability_option()}}),
           true},
          run_sweep,
          {"design", "parameter", "value"}};
}

}  // namespace tcnum::detail::lab
