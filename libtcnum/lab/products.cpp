// The studies that measure whole products against the exact one.
#include <cmath>

#include "check/exact/statistics.hpp"
#include "lab/setup.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

StudyOption baseline_option(Baseline usual) {
  return {"against", to_string(usual),
          "The operands of the exact product: given, or converted to leave out the error of converting them"};
}

std::string describe_baseline(const Setup& setup) {
  return concat(setup.describe_data(), ", conversion ",
                setup.choice<Baseline>("against") == Baseline::given ? "included" : "left out");
}

void append_errors(Table& table, const Errors& errors) {
  append(table, {{"normwise", errors.normwise},
                 {"componentwise", errors.componentwise},
                 {"bias", errors.bias},
                 {"magnitude_bias", errors.magnitude_bias},
                 {"overflowed", errors.overflowed}});
}

/// Runs one design, and adds its errors to the row, with the bound on `componentwise` where one applies.
void append_measurement(Table& table, const Setup& setup, const Design& design, Index k, const Sample& sample,
                        const Execution& execution) {
  const auto baseline = setup.choice<Baseline>("against");
  const Model& model = design.unit.model;
  const Operands operands = sample.operands(design.unit);
  const Matrix d = matmul(design.unit, operands, design.schedule, execution);
  const Errors errors = measure_errors(d, design.unit, operands, design.schedule, baseline, execution);
  append(table, {{"median_ulps", errors.median_ulps}});
  append_errors(table, errors);
  const bool converts =
      baseline == Baseline::given && (operands.a.format != model.a || operands.b.format != model.b);
  const bool has_extras = operands.bias || (!model.scaling && (operands.a_scale || operands.b_scale));
  append(table, {{"bound", converts || has_extras ? no_figure
                                                  : error_bound(design.unit, k, design.schedule).relative}});
}

Table run_growth(const Setup& setup) {
  const std::vector<Design> designs = setup.designs();
  const std::vector<Index> lengths = setup.lengths();
  Table table{"Error against K: " + describe_baseline(setup), {}};
  for (const Design& design : designs) {
    for (const Index k : lengths) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(designs) * std::ssize(lengths));
      append(table, {{"design", design.name}, {"k", k}});
      append_measurement(table, setup, design, k, setup.sample(design.unit, k), execution);
    }
  }
  return table;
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
  Table table{concat("Error against ", parameter, ": ", describe_baseline(setup)), {}};
  for (const Design& design : designs) {
    for (const std::string& value : values) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(designs) * std::ssize(values));
      Design changed = design;
      set_parameter(changed, parameter, value);
      append(table, {{"design", design.name},
                     {"parameter", parameter},
                     {"value", numeric ? Cell(*parse_integer<Index>(value)) : Cell(value)}});
      append_measurement(table, setup, changed, k, setup.sample(changed.unit, k), execution);
    }
  }
  return table;
}

/// One design's column of the study "error". Without a trace, as for a GPU's own result, some figures are
/// missing.
void append_accuracy(Table& table, const std::string& name, const Accuracy& accuracy) {
  const bool first = table.columns.empty();
  const auto row = [&](const std::string& measure, auto value) {
    if (first) append(table, {{"measure", measure}});
    append(table, {{name == "measure" ? "measure (2)" : name, static_cast<double>(value)}});
  };
  const Errors& errors = accuracy.errors;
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
  row("worst_batch", errors.worst.batch);
  row("worst_row", errors.worst.row);
  row("worst_column", errors.worst.column);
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
  const Sampling sampling{setup.choice<Baseline>("against"), setup.integer("traces", 0), setup.seed()};
  Table table{"Errors against the exact product: " + describe_baseline(setup), {}};
  Index part = 0;
  Accuracy accuracy;
  for (const Design& design : designs) {
    const Execution execution = setup.begin_part(part++, std::ssize(designs) + 1);
    const Sample sample = setup.sample(design.unit, setup.length());
    accuracy = analyse(design.unit, sample.operands(design.unit), design.schedule, sampling, execution);
    append_accuracy(table, design.name == "actual" ? "actual (emulated)" : design.name, accuracy);
  }
  if (const auto& actual = setup.input().actual) {
    accuracy.errors =
        measure_errors(*actual, designs.front().unit, *setup.input().operands, designs.front().schedule,
                       sampling.baseline, setup.begin_part(part, part + 1));
    accuracy.traced = 0;
    append_accuracy(table, "actual", accuracy);
  }
  return table;
}

struct NamedScheme {
  Format format;
  Multiword multiword;
};

/// Such as "bf16x6". The count fills a triangle of pairs if it can, and otherwise a square.
NamedScheme parse_scheme(const std::string& name) {
  const std::size_t times = name.rfind('x');
  const int products =
      times == std::string::npos ? 0 : parse_integer<int>(name.substr(times + 1)).value_or(0);
  for (const bool square : {false, true}) {
    for (int words = 1; words <= 32; ++words) {
      if (products == (square ? words * words : words * (words + 1) / 2))
        return {parse_format(name.substr(0, times)), {words, products}};
    }
  }
  fail(detail::quoted(name),
       " is not a format, 'x' and a triangular or square number of products, such as bf16x6");
}

/// The designs whose operands are in `format`. A GPU that was named without a format must have such a unit.
std::vector<Design> designs_for(const Setup& setup, const Format& format) {
  std::vector<Design> designs = setup.designs({format});
  std::erase_if(designs, [&](const Design& design) { return design.unit.model.a != format; });
  for (const Design& design : designs) {
    if (design.schedule != Schedule{})
      fail(design.name, " has a schedule, but a multiword product makes its own; see the option accumulate");
  }
  return designs;
}

Table run_multiword(const Setup& setup) {
  struct Variant {
    Design design;
    Multiword scheme;
  };
  std::vector<Variant> variants;
  for (const NamedScheme& scheme : setup.each("scheme", parse_scheme)) {
    for (const Design& design : designs_for(setup, scheme.format)) {
      for (const Accumulate accumulate : setup.choices<Accumulate>("accumulate")) {
        variants.push_back({design, scheme.multiword});
        variants.back().scheme.accumulate = accumulate;
        variants.back().scheme.rounding = setup.choice<Rounding>("rounding");
      }
    }
  }
  if (variants.empty()) fail("no design takes the format of any of the schemes ", setup.text("scheme"));
  const auto& given = setup.input().operands;
  const Format data = given ? given->a.format : parse_format(setup.text("data"));
  const Format plain = holds(f32, data) ? f32 : f64;
  variants.push_back({{fma_chain(plain, plain), {}, concat("fma ", plain)}, {1, 1}});

  const std::vector<Index> lengths = setup.lengths();
  std::vector<Sample> samples;
  for (const Index k : lengths) samples.push_back(setup.sample(variants.back().design.unit, k, data));
  Table table{concat("Error of multiword products of ", data, ": ", setup.describe_data()), {}};
  for (const auto& [design, scheme] : variants) {
    for (std::size_t n = 0; n < lengths.size(); ++n) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(variants) * std::ssize(lengths));
      const Operands operands = samples[n].operands(design.unit);
      append(table, {{"design", design.name},
                     {"products", Index{scheme.products}},
                     {"accumulate", to_string(scheme.accumulate)},
                     {"k", lengths[n]}});
      append_errors(table, measure_errors(multiword_matmul(design.unit, operands, scheme, execution),
                                          operands, execution));
    }
  }
  return table;
}

}  // namespace

StudyEntry error_study() {
  return {{"error", "One product's errors against the exact one, and the share of each step",
           joined({design_options("H100", "bf16"),
                   data_options("1024", "64"),
                   {baseline_option(Baseline::given),
                    {"traces", "256", "How many outputs to follow step by step"}}}),
           true},
          run_error};
}

StudyEntry growth_study() {
  return {{"growth", "Error and bias against K, with the a-priori bound",
           joined({design_options("V100,A100,H100,MI300X,fma", "f16"),
                   data_options("16,64,256,1024,4096,16384", "32"),
                   {baseline_option(Baseline::converted)}})},
          run_growth};
}

StudyEntry sweep_study() {
  return {{"sweep", "Error against one parameter of the model or the schedule",
           joined({design_options("H100", "f16"),
                   {{"parameter", "alignment_bits",
                     "A field of the model, or one such as promote_every of the schedule"},
                    {"values", "12..32", "The parameter's values"}},
                   data_options("1024", "32"),
                   {baseline_option(Baseline::converted)}}),
           true},
          run_sweep};
}

StudyEntry multiword_study() {
  StudyOptions units = design_options("H100", "");
  std::erase_if(units, [](const StudyOption& each) {
    return each.name == "split_k_size" || each.name == "promote_every";
  });
  return {{"multiword", "Error of precise products that are built from several imprecise ones",
           joined({units,
                   {{"scheme", "tf32x1,tf32x3,f16x3,bf16x3,bf16x6,bf16x9,s8x10",
                     "Each a format and a number of products"},
                    {"accumulate", "inside,separate,outside", "Where the words' products are added"},
                    {"rounding", "rne", "Of each floating-point word"},
                    {"data", "f32", "The format of random operands"}},
                   data_options("1024", "32")}),
           true},
          run_multiword};
}

}  // namespace tcnum::detail::lab
