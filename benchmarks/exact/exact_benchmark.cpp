// The exact product beside the emulation, on one core. Compare the two within one run.
#include <benchmark/benchmark.h>

#include <random>
#include <vector>

#include "tcnum/accuracy.hpp"
#include "tcnum/tcnum.hpp"

namespace {

using namespace tcnum;

Matrix normal_matrix(const Format& format, Index size, unsigned seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> values(static_cast<std::size_t>(size * size));
  for (double& value : values) value = normal(random);
  return convert(view(values.data(), size, size), format);
}

enum class Work { emulation, exact, errors };

void product(benchmark::State& state, Work work, const Format& format) {
  const Index size = state.range(0);
  const Unit& unit = find_instruction("H100", format);
  const Matrix a = normal_matrix(format, size, 1);
  const Matrix b = normal_matrix(format, size, 2);
  const Matrix d = matmul(unit, {a, b});
  const Execution one_core{.threads = 1};
  for ([[maybe_unused]] auto iteration : state) {
    switch (work) {
      case Work::emulation: benchmark::DoNotOptimize(matmul(unit, {a, b}, {}, one_core)); break;
      case Work::exact: benchmark::DoNotOptimize(exact_product({a, b}, f64, one_core)); break;
      case Work::errors: benchmark::DoNotOptimize(measure_errors(d, {a, b}, one_core)); break;
    }
  }
  state.SetItemsProcessed(state.iterations() * size * size * size);
}

BENCHMARK_CAPTURE(product, emulation_bf16, Work::emulation, bf16)->Arg(512)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(product, exact_bf16, Work::exact, bf16)->Arg(512)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(product, errors_bf16, Work::errors, bf16)->Arg(512)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(product, exact_f64, Work::exact, f64)->Arg(512)->Unit(benchmark::kMillisecond);

}  // namespace
