// Testing a GEMM kernel with GoogleTest, and with no tolerance to choose.
#include <cmath>
#include <vector>

#include "tcnum/catalog.hpp"
#include "tcnum/gtest.hpp"

namespace {

constexpr tcnum::Index m = 32;
constexpr tcnum::Index n = 32;
constexpr tcnum::Index k = 512;

tcnum::Matrix bf16_waves(tcnum::Index rows, tcnum::Index columns, double step) {
  std::vector<double> values;
  for (int i = 0; i < rows * columns; ++i) values.push_back(std::sin(step * i * i));
  return tcnum::convert(tcnum::view(values.data(), rows, columns), tcnum::bf16);
}

class MyKernel : public testing::Test {
 protected:
  /// Launch your kernel here, and copy its result back. This stand-in splits K in four.
  std::vector<float> launch() const {
    std::vector<float> d(m * n);
    tcnum::matmul_into(tcnum::view(d.data(), m, n), h100, {a, b}, {.split_k_count = 4});
    return d;
  }

  const tcnum::Unit h100 = tcnum::find_instruction("H100", tcnum::bf16);
  const tcnum::Matrix a = bf16_waves(m, k, 0.7);
  const tcnum::Matrix b = bf16_waves(k, n, 1.3);
};

// If you know the kernel's order, demand every bit.
TEST_F(MyKernel, IsExact) {
  const std::vector<float> d = launch();
  EXPECT_TRUE(tcnum::is_exact(tcnum::view(d.data(), m, n), h100, {a, b}, {.split_k_count = 4}));
}

// If you do not, or an autotuner picks it, accept whatever some order could give.
TEST_F(MyKernel, IsRightInSomeOrder) {
  const std::vector<float> d = launch();
  EXPECT_TRUE(tcnum::is_within_rounding(tcnum::view(d.data(), m, n), h100, {a, b}));
}

}  // namespace
