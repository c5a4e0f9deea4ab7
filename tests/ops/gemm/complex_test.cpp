#include "tcnum/complex.hpp"
#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "helpers/units.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::test {
namespace {

/// Only those parts of a schedule that order a sum.
Schedule random_order(Random& random, const Unit& unit, Index k) {
  Schedule schedule = random_schedule(random, unit, k);
  schedule.alpha = schedule.beta = 1;
  schedule.addend = Addend::automatic;
  schedule.out.reset();
  schedule.complex_terms = random.pick({ComplexTerms::by_a, ComplexTerms::by_b, ComplexTerms::separate});
  return schedule;
}

TEST(ComplexProducts, SumEachPairOfPartsInTheOrderOfARealProduct) {
  const Unit units[] = {fma_chain(f32), find_instruction("H100", f16), find_instruction("A100", tf32),
                        find_instruction("H100", f64)};
  for (int index = 0; index < cases(400); ++index) {
    Random random("complex orders", index);
    const Unit& unit = units[index % std::size(units)];
    const Index k = random.between(1, 200);
    const Schedule schedule = random_order(random, unit, k);
    const Matrix a = random_matrix(random, f32, {2, 3, k}), b = random_matrix(random, f32, {1, k, 5});
    const Matrix no_a(f32, a.shape()), no_b(f32, b.shape());
    const Matrix expected = matmul(unit, {a, b}, schedule);
    const auto product = [&](const ComplexView& x, const ComplexView& y) {
      return matmul(unit, {x, y}, schedule);
    };
    ASSERT_TRUE(same_bits(expected, product({a, no_a}, {b, no_b}).view().real)) << schedule;
    ASSERT_TRUE(same_bits(expected, product({a, no_a}, {no_b, b}).view().imag)) << schedule;
    ASSERT_TRUE(same_bits(expected, product({no_a, a}, {b, no_b}).view().imag)) << schedule;
    ASSERT_TRUE(same_bits(expected, product({no_a, a}, {no_b, b, true}).view().real)) << schedule;
  }
}

TEST(ComplexProducts, TakeArraysOfComplexNumbersAndMayOverwriteC) {
  using Complex = std::complex<float>;
  const Complex a[] = {{1, 2}, {3, -4}}, b[] = {{5, 6}, {-7, 8}};
  Complex c[] = {{1, -1}};
  const Complex alpha(2, 1), beta(0, 3);
  const Complex expected = alpha * (std::conj(a[0]) * b[0] + std::conj(a[1]) * b[1]) + beta * c[0];
  const ComplexOperands operands{view(a, 2, 1).transposed().conjugated(), view(b, 2, 1), view(c, 1, 1)};
  const Unit& unit = find_instruction("H100", tf32);
  Schedule schedule{.alpha = 2, .beta = 0, .alpha_imag = 1, .beta_imag = 3};
  for (int epilogue = 0; epilogue < std::ssize(enum_names(ComplexEpilogue{}).names); ++epilogue) {
    schedule.complex_epilogue = static_cast<ComplexEpilogue>(epilogue);
    EXPECT_EQ(Complex(matmul(unit, operands, schedule).value({})), expected);
  }
  matmul_into(view(c, 1, 1), unit, operands, schedule);
  EXPECT_EQ(c[0], expected);
}

TEST(ComplexProducts, RefuseWhatHasNoMeaning) {
  const Matrix x(f32, {1, 4, 4}), other(f32, {1, 4, 3});
  const Unit unit = fma_chain(f32);
  const ComplexView whole(x, x);
  EXPECT_TRUE(fails_with([&] { matmul(unit, {ComplexView(x, other), whole}); }, {"part of A", "one shape"}));
  EXPECT_TRUE(fails_with([&] { matmul(unit, {whole, whole}, {.out = s32}); }, {"floating-point", "s32"}));
  EXPECT_TRUE(fails_with(
      [&] {
        matmul(unit, {whole, whole}, {.complex_terms = ComplexTerms::pairs});
      },
      {"even k"}));
  EXPECT_TRUE(fails_with([&] { matmul(unit, {x, x}, {.alpha_imag = 1}); }, {"complex operands"}));
}

}  // namespace
}  // namespace tcnum::test
