// The reference LAPACK's sgetrf on an emulated A100 in tf32, against OpenBLAS's own sgetrf.
#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <random>
#include <vector>

#include "tcnum/blas.hpp"

extern "C" {
void sgetrf_(const int* m, const int* n, float* a, const int* lda, int* pivots, int* info);
void openblas_set_num_threads(int threads);
}

namespace {

double seconds_of(decltype(&sgetrf_) factorise, std::vector<float> a, int n) {
  std::vector<int> pivots(n);
  int info = 0;
  const auto start = std::chrono::steady_clock::now();
  factorise(&n, &n, a.data(), &n, pivots.data(), &info);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void sgetrf(benchmark::State& state) {
  const auto n = static_cast<int>(state.range(0));
  std::vector<float> a(static_cast<std::size_t>(n) * n);
  std::mt19937 random(0);
  std::ranges::generate(a,
                        [&, normal = std::normal_distribution<float>()]() mutable { return normal(random); });
  const auto own =
      reinterpret_cast<decltype(&sgetrf_)>(dlsym(dlopen("libopenblas.so.0", RTLD_LAZY), "sgetrf_"));
  double emulated = HUGE_VAL;
  double native = HUGE_VAL;
  while (state.KeepRunning()) {
    native = std::min(native, seconds_of(own, a, n));
    const double seconds = seconds_of(sgetrf_, a, n);
    emulated = std::min(emulated, seconds);
    state.SetIterationTime(seconds);
  }
  state.counters["openblas_s"] = native;
  state.counters["times_openblas"] = emulated / native;
}

BENCHMARK(sgetrf)->Arg(1024)->Arg(4096)->Iterations(3)->UseManualTime()->Unit(benchmark::kSecond);

}  // namespace

int main(int argc, char** argv) {
  setenv(tcnum::blas_options_variable, "--gpu A100 --in tf32 --threads 1", 1);
  openblas_set_num_threads(1);
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
