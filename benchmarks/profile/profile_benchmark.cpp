// How long the shipped profile takes to load, and to answer.
#include <benchmark/benchmark.h>

#include <random>

#include "tcnum/profile.hpp"

namespace {

using tcnum::Index;

/// It is parsed once in a process, so this must run first, and only once.
void load(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(tcnum::Profile("H100").predict({16, 4096, 4096}));
}
BENCHMARK(load)->Iterations(1)->Unit(benchmark::kMillisecond);

void predict(benchmark::State& state, tcnum::LibraryCall call) {
  const tcnum::Profile profile("H100");
  std::minstd_rand random(static_cast<unsigned>(call.k));
  while (state.KeepRunning()) {
    call.m = 1 + static_cast<Index>(random() % (2U << random() % 13));
    benchmark::DoNotOptimize(profile.predict(call));
  }
}
BENCHMARK_CAPTURE(predict, recorded, {.n = 4096, .k = 14336})->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(predict, inferred, {.n = 1600, .k = 50257, .in = tcnum::tf32})
    ->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(predict, assumed, {.n = 4096, .k = 14336, .has_c = true})->Unit(benchmark::kMicrosecond);

}  // namespace
