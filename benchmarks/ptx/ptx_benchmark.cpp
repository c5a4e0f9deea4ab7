// A bf16 GEMM of 1024 x 1024 x 1024 as a kernel's PTX, beside matmul, on one core and with races watched for.
#include <benchmark/benchmark.h>

#include <ctime>
#include <fstream>
#include <random>
#include <sstream>

#include "tcnum/ptx.hpp"
#include "tcnum/tcnum.hpp"

namespace {

using namespace tcnum;

constexpr int side = 1024;

Matrix normal_matrix(unsigned seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  std::vector<double> values(std::size_t{side} * side);
  for (double& value : values) value = normal(random);
  return convert(view(values.data(), side, side), bf16);
}

double processor_seconds(const auto& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// Each block has `tile` x `tile` outputs.
void gemm(benchmark::State& state, const char* kernel, unsigned tile, unsigned threads,
          std::size_t shared_bytes) {
  std::ostringstream text;
  text << std::ifstream(TCNUM_KERNELS).rdbuf();
  const ptx::Module module(text.str());
  const Execution one_core{.threads = 1};
  const ptx::Launch launch{.grid = {side / tile, side / tile},
                           .block = {threads},
                           .shared_bytes = shared_bytes,
                           .execution = one_core};
  const Unit& unit = find_instruction("H100", bf16);
  const Matrix a = normal_matrix(1);
  const Matrix b = normal_matrix(2);
  Matrix d(f32, a.shape());
  Matrix expected;
  double direct = 0;
  double executed = 0;
  for ([[maybe_unused]] auto iteration : state) {
    direct += processor_seconds([&] { expected = matmul(unit, {a, b.view().transposed()}, {}, one_core); });
    const double seconds = processor_seconds([&] {
      module.launch(kernel, launch, {a.bytes(), b.bytes(), d.bytes(), side, side});
    });
    state.SetIterationTime(seconds);
    executed += seconds;
  }
  if (d != expected) return state.SkipWithError("the kernel's result is not matmul's");
  state.counters["times_matmul"] = executed / direct;
}

BENCHMARK_CAPTURE(gemm, wgmma, "gemm_wgmma", 128, 256, 1 << 16)
    ->UseManualTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(gemm, mma, "gemm_mma", 128, 128, 1 << 16)->UseManualTime()->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(gemm, wmma, "gemm_wmma", 32, 128, 0)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
