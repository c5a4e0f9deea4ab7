// How often must an FP8 kernel on an H100 promote its sums to f32?
//
// Hopper's FP8 instruction keeps 13 fraction bits and cuts toward zero, so a long chain drifts. Promoting
// costs time, so this finds the longest interval whose error stays below that of storing the result in bf16.
#include <cstdio>
#include <random>
#include <vector>

#include "tcnum/accuracy.hpp"
#include "tcnum/tcnum.hpp"

namespace {

/// Put your own activations and weights here: the answer depends on the data.
tcnum::Matrix random_e4m3(tcnum::Index rows, tcnum::Index columns, double mean, unsigned seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal(mean);
  std::vector<double> values(static_cast<std::size_t>(rows * columns));
  for (double& value : values) value = normal(random);
  return tcnum::convert(tcnum::view(values.data(), rows, columns), tcnum::e4m3);
}

/// 0 if no interval is good enough.
tcnum::Index choose_interval(const tcnum::Unit& unit, const tcnum::Operands& operands) {
  const double budget = tcnum::measure_errors(tcnum::exact_product(operands, tcnum::bf16), operands).normwise;
  std::printf("  storing the exact product in bf16 errs by %.2e\n  interval  normwise  bias toward zero\n",
              budget);
  tcnum::Index chosen = 0;
  for (tcnum::Index interval = unit.k; interval <= operands.b.shape.rows; interval *= 2) {
    const tcnum::Matrix d = tcnum::matmul(unit, operands, {.promote_every = interval});
    const tcnum::Errors errors = tcnum::measure_errors(d, operands);
    std::printf("  %8d  %.2e  %16.2e\n", static_cast<int>(interval), errors.normwise, -errors.magnitude_bias);
    if (errors.normwise <= budget) chosen = interval;
  }
  return chosen;
}

}  // namespace

int main() {
  const tcnum::Unit& unit = tcnum::find_instruction("H100", tcnum::e4m3);
  constexpr tcnum::Index k = 8192;
  for (const double mean : {0.0, 1.0}) {
    std::printf("Normal operands of mean %g, K = %d\n", mean, static_cast<int>(k));
    const tcnum::Matrix a = random_e4m3(16, k, mean, 1);
    const tcnum::Matrix b = random_e4m3(k, 16, mean, 2);
    const tcnum::Index interval = choose_interval(unit, {a, b});
    if (interval == 0) return 1;
    std::printf("  promote every %d\n\n", static_cast<int>(interval));
  }
}
