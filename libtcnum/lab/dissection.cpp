// The two numerical experiments of Sun, Li, Geng, Stuijk and Corporaal, "Dissecting Tensor Cores via
// Microbenchmarks".
#include <cmath>
#include <numeric>

#include "check/exact/statistics.hpp"
#include "format/carrier.hpp"
#include "infer/search/dot.hpp"
#include "lab/setup.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::detail::lab {
namespace {

/// Operands are drawn once in the unit's own format, and once in f32, which adds the error of converting
/// them.
constexpr const char* drawn_names[] = {"low", "f32"};

Matrix draw_normal(int drawn, const Format& low, const Shape& shape, std::uint64_t key) {
  return draw({Distribution::normal}, drawn == 0 ? low : f32, shape, key);
}

/// The experiments round f32 to tf32, as CUDA's conversion does, where the hardware alone would truncate.
std::vector<Design> dissected_designs(const Setup& setup) {
  std::vector<Design> designs = setup.designs();
  for (Design& design : designs) {
    if (design.unit.is_sparse() || design.unit.model.a.is_integer())
      fail("this study takes dense floating-point units, and ", design.name, " is not one");
    design.schedule.convert = design.schedule.convert.value_or(Rounding::rne);
  }
  return designs;
}

Matrix multiply_with(const Design& design, const Operands& operands, const Execution& execution) {
  return matmul(design.unit, with_neutral_scales(design.unit, operands), design.schedule, execution);
}

std::vector<double> values_of(const Matrix& matrix) {
  std::vector<double> values;
  const Carrier carrier(matrix.format());
  const MatrixView view = matrix;
  for_each_position(view.shape, [&](const Position& at) { values.push_back(carrier.widen(view.code(at))); });
  return values;
}

/// Their programs draw c like the operands, except the one for bf16.
Format low_format_of_c(const Model& model) { return model.a == bf16 ? f32 : model.a; }

struct StageSums {
  double multiplication = 0;
  double addition = 0;
  double accumulation = 0;
};

void add_stage_samples(StageSums& sums, const Design& design, int drawn, Index count, std::uint64_t key,
                       const Execution& execution) {
  static constexpr float one = 1;
  const Model& model = design.unit.model;
  const Matrix a = draw_normal(drawn, model.a, {1, count, 2}, mix(key, 0));
  const Matrix b = draw_normal(drawn, model.b, {count, 1, 1}, mix(key, 1));
  const Matrix c = draw_normal(drawn, low_format_of_c(model), {1, count, 1}, mix(key, 2));
  const MatrixView a0 = a.view().slice({}, {1, count, 1});
  const MatrixView a0_as_batch{a0.data, a0.format, b.shape(), {a0.strides.row, 0, 0}};
  const auto ones = [](Index k) { return MatrixView{&one, f32, {1, k, 1}, {0, 0, 0}}; };

  const std::vector<double> x = values_of(a);
  const std::vector<double> y = values_of(b);
  const std::vector<double> z = values_of(c);
  const auto compare = [&](double& sum, const Operands& operands, auto on_cpu) {
    const std::vector<double> d = values_of(multiply_with(design, operands, execution));
    for (Index n = 0; n < count; ++n) sum += std::fabs(d[n] - static_cast<float>(on_cpu(n)));
  };
  compare(sums.multiplication, {a0_as_batch, b}, [&](Index n) { return x[2 * n] * y[n]; });
  compare(sums.addition, {a, ones(2)}, [&](Index n) { return x[2 * n] + x[2 * n + 1]; });
  compare(sums.accumulation, {a0, ones(1), c}, [&](Index n) { return x[2 * n] + z[n]; });
}

Table run_stages(const Setup& setup) {
  constexpr Index batch = 1 << 16;
  const Index samples = setup.integer("samples", 1);
  const std::vector<Design> designs = dissected_designs(setup);
  Table table{
      concat("Mean absolute difference from f32 arithmetic, over ", samples, " standard normal samples"), {}};
  Index part = 0;
  for (const int drawn : {0, 1}) {
    for (const Design& design : designs) {
      StageSums sums;
      for (Index done = 0; done < samples; done += batch) {
        add_stage_samples(sums, design, drawn, std::min(batch, samples - done),
                          mix(setup.seed(), static_cast<std::uint64_t>(done)),
                          setup.begin_part(part * samples + done, 2 * std::ssize(designs) * samples));
      }
      const auto count = static_cast<double>(samples);
      append(table, {{"design", design.name},
                     {"drawn", drawn_names[drawn]},
                     {"multiplication", sums.multiplication / count},
                     {"addition", sums.addition / count},
                     {"accumulation", sums.accumulation / count},
                     {"c", to_string(drawn == 0 ? low_format_of_c(design.unit.model) : f32)}});
      ++part;
    }
  }
  return table;
}

constexpr Index chain_rows = 16;
constexpr Index chain_side = 8;
constexpr Index chain_size = chain_rows * chain_side;

/// One link of every chain, in double precision.
std::vector<double> link_in_doubles(const std::vector<double>& a, const std::vector<double>& b) {
  std::vector<double> d(a.size());
  for (Index row = 0; row < std::ssize(a) / chain_side; ++row) {
    const double* factor = &b[row / chain_rows * chain_side * chain_side];
    for (Index k = 0; k < chain_side; ++k) {
      for (Index j = 0; j < chain_side; ++j)
        d[row * chain_side + j] += a[row * chain_side + k] * factor[k * chain_side + j];
    }
  }
  return d;
}

/// The relative error of each chain that is still finite.
std::vector<double> chain_errors(const std::vector<double>& results, const std::vector<double>& reference) {
  std::vector<double> errors;
  for (Index first = 0; first < std::ssize(results); first += chain_size) {
    Norm error;
    Norm size;
    for (Index n = first; n < first + chain_size; ++n) {
      error.add(results[n] - reference[n]);
      size.add(reference[n]);
    }
    if (std::isfinite(error.value())) errors.push_back(ratio(error.value(), size.value()));
  }
  return errors;
}

Table run_chains(const Setup& setup) {
  const Index samples = setup.integer("samples", 1);
  const Index longest = setup.integer("length", 1);
  const std::vector<Design> designs = dissected_designs(setup);
  Table table{concat("Relative error of ", samples, " chains of 16x8 by 8x8 standard normal products"), {}};
  Index part = 0;
  for (const int drawn : {0, 1}) {
    for (const Design& design : designs) {
      Matrix a =
          draw_normal(drawn, design.unit.model.a, {samples, chain_rows, chain_side}, mix(setup.seed(), 0));
      std::vector<double> reference = values_of(a);
      for (Index length = 1; length <= longest; ++length) {
        const Matrix b = draw_normal(drawn, design.unit.model.b, {samples, chain_side, chain_side},
                                     mix(setup.seed(), static_cast<std::uint64_t>(length)));
        a = multiply_with(design, {a, b}, setup.begin_part(part++, 2 * std::ssize(designs) * longest));
        reference = link_in_doubles(reference, values_of(b));
        const std::vector<double> errors = chain_errors(values_of(a), reference);
        const double sum = std::accumulate(errors.begin(), errors.end(), 0.0);
        append(table, {{"design", design.name},
                       {"drawn", drawn_names[drawn]},
                       {"length", length},
                       {"error", errors.empty() ? no_figure : sum / static_cast<double>(errors.size())},
                       {"overflowed", fraction(samples - std::ssize(errors), samples)}});
      }
    }
  }
  return table;
}

}  // namespace

StudyEntry stages_study() {
  return {{"stages", "The error of one multiplication, one addition and one accumulation",
           joined({design_options("A100", "bf16,f16,tf32"),
                   {{"samples", "1000000", "How many of each operation"}, seed_option()}})},
          run_stages,
          {"design", "drawn", "c"}};
}

StudyEntry chain_study() {
  return {{"chain", "Error along a chain of products, each result the next A",
           joined({design_options("A100", "bf16,f16,tf32"),
                   {{"length", "16", "Products in a chain"},
                    {"samples", "200", "How many chains"},
                    seed_option()}})},
          run_chains,
          {"design", "drawn", "length"}};
}

}  // namespace tcnum::detail::lab
