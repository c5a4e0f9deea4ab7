// cublas-fp64 from C++. python/tests/test_fixed_point.py holds it to the card.
#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/request.hpp"

namespace tcnum::test {
namespace {

constexpr MultiwordScheme fixed_point_scheme = MultiwordScheme::cublas_fp64;

Resolved<Prediction> emulating_h100() {
  return resolve({.gpu = "H100", .preset = Schedule{.multiword = fixed_point_scheme}});
}

TEST(FixedPoint, AScheduleAloneHasTheDynamicMode) {
  Random random("FixedPointDynamic");
  const Unit unit = find_instruction("H100", s8);
  for (const int spread : {0, 4, 9, 40}) {
    const Matrix a = random_matrix(random, f64, {1, 5, 90}, -spread, spread);
    const Matrix b = random_matrix(random, f64, {1, 90, 4}, -spread, spread);
    const int bits = needed_mantissa_bits(Operands{a, b}).value();
    EXPECT_EQ(bits > 79, spread == 40);
    const Matrix expected =
        bits > 79 ? matmul(fma_chain(f64, f64), {a, b})
                  : matmul(unit, {a, b}, {.multiword = fixed_point_scheme, .mantissa_bits = bits});
    EXPECT_TRUE(same_bits(expected, matmul(unit, {a, b}, {.multiword = fixed_point_scheme}))) << spread;
  }
}

TEST(FixedPoint, EveryUnitThatHoldsTheDigitsGivesTheSameBits) {
  Random random("FixedPointUnits");
  const Matrix a = random_matrix(random, f64, {1, 2, 9000});
  const Matrix b = random_matrix(random, f64, {1, 9000, 3});
  const Schedule schedule{.multiword = fixed_point_scheme, .mantissa_bits = 63};
  EXPECT_TRUE(same_bits(matmul(find_instruction("H100", s8), {a, b}, schedule),
                        matmul(find_instruction("A100", bf16), {a, b}, schedule)));
}

TEST(FixedPoint, APredictionSettlesItself) {
  Random random("FixedPointSettles");
  const Matrix a = random_matrix(random, f64, {1, 4, 1100});
  const Matrix b = random_matrix(random, f64, {1, 1100, 4});
  const Resolved<Prediction> made = settle(emulating_h100(), Operands{a, b});
  EXPECT_EQ(made.basis, Basis::inferred);
  EXPECT_EQ(made.schedule.split_k_count, 9);
  EXPECT_EQ(made.mantissa_bits, needed_mantissa_bits(Operands{a, b}));
  EXPECT_TRUE(same_bits(matmul(made.unit, {a, b}, made.schedule), emulating_h100().matmul({a, b})));
  EXPECT_TRUE(find_notes(made, Operands{a, b}).empty());
}

TEST(FixedPoint, SplitsALongKWhereAnH100Does) {
  const double x = 1;
  for (const auto& [k, splits] : {std::pair(16382, 0), {16383, 2}, {24573, 2}, {24574, 3}}) {
    const MatrixView a{&x, f64, {1, 641, k}, {0, 0, 0}};
    const MatrixView b{&x, f64, {1, k, 641}, {0, 0, 0}};
    EXPECT_EQ(emulating_h100().for_operands(Operands{a, b}).schedule.split_k_count, splits) << k;
  }
}

TEST(FixedPoint, StreamKMayOverwriteC) {
  Random random("FixedPointInPlace");
  const Matrix a = random_matrix(random, f64, {1, 5600, 500}, -40, 40);
  const Matrix b = random_matrix(random, f64, {1, 500, 129}, -40, 40);
  Matrix c = random_matrix(random, f64, {1, 5600, 129}, 70, 80);
  const Resolved<Prediction> made = settle(emulating_h100(), Operands{a, b, c});
  ASSERT_FALSE(made.regions.empty());
  const Matrix expected = made.matmul({a, b, c});
  made.matmul_into(c.mutable_view(), {a, b, c});
  EXPECT_TRUE(same_bits(expected, c));
}

TEST(SplitKAt, CutsWhereItSays) {
  Random random("SplitKAt");
  const Unit unit = find_instruction("H100", f16);
  const Matrix a = random_matrix(random, f16, {1, 4, 200});
  const Matrix b = random_matrix(random, f16, {1, 200, 4});
  const Matrix balanced =
      matmul(unit, {a, b}, {.split_k_count = 3, .split_k_tile = 50, .split_k_balanced = true});
  EXPECT_TRUE(same_bits(balanced, matmul(unit, {a, b}, {.split_k_at = Extents{50, 100, 200, 900}})));
  EXPECT_FALSE(same_bits(balanced, matmul(unit, {a, b}, {.split_k_at = Extents{100}})));
}

}  // namespace
}  // namespace tcnum::test
