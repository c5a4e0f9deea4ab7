// The exact product in Boost's and MPFR's numbers, against Boost's rationals.
#include "tcnum/multiprecision.hpp"

#include <boost/multiprecision/cpp_bin_float.hpp>
#include <boost/multiprecision/cpp_dec_float.hpp>
#include <boost/multiprecision/cpp_int.hpp>
#include <boost/multiprecision/mpfr.hpp>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::test {
namespace {

namespace mp = boost::multiprecision;
using BoostRational = mp::number<mp::cpp_rational_backend, mp::et_off>;

// Each would round twice.
static_assert(!WideNumber<double> && !WideNumber<mp::cpp_dec_float_50> && !WideNumber<mp::cpp_int>);

TEST(WideProduct, IsExactInRationalsWithBatchesScalesAndAnEpilogue) {
  Random random("wide product");
  const auto any = [&](Index rows, Index columns) {
    return random_matrix(random, f64, {2, rows, columns}, -1074, 1023);
  };
  const Case given{any(3, 8), any(8, 2), any(3, 2), {}, any(3, 2), any(2, 2), any(3, 2)};
  const Schedule schedule{.alpha = 0.3, .beta = -1e-300};
  const auto product = exact_product<mp::cpp_rational>(fma_chain(f64, f64), given.operands(), schedule);

  const Shape shape = given.c->shape();
  ASSERT_EQ(std::ssize(product), shape.size());
  for (Index n = 0; n < shape.size(); ++n) {
    const auto [batch, row, column] = shape.position(n);
    const auto at = [batch = batch](const Matrix& x, Index i, Index j) {
      return BoostRational(x.value({batch, i, j}));
    };
    BoostRational sum =
        BoostRational(schedule.beta) * at(*given.c, row, column) + at(*given.bias, row, column);
    for (Index k = 0; k < 8; ++k) {
      sum += BoostRational(schedule.alpha) * at(given.a, row, k) * at(given.b, k, column) *
             at(*given.a_scale, row, k / 4) * at(*given.b_scale, k / 4, column);
    }
    EXPECT_TRUE(BoostRational(product[n]) == sum) << n;
  }
}

/// The sum of these terms in T, less the first.
template <class T>
double rest_of_sum(const std::vector<double>& terms) {
  const Matrix a = matrix_of(f64, {terms});
  const Matrix b = matrix_of(f64, std::vector(terms.size(), std::vector{1.0}));
  return static_cast<double>(T(exact_product<T>({a, b}).at(0) - terms.front()));
}

template <class T>
void expect_one_rounding(int precision = std::numeric_limits<T>::digits) {
  for (const double one : {1.0, -0x1p300, 0x1p-300}) {
    const double half = std::ldexp(one, -precision);
    const double speck = std::ldexp(half, -400);
    EXPECT_EQ(rest_of_sum<T>({one, half}), 0);
    EXPECT_EQ(rest_of_sum<T>({one, half, speck}), 2 * half);
    EXPECT_EQ(rest_of_sum<T>({one, 3 * half}), 4 * half);
    EXPECT_EQ(rest_of_sum<T>({one, 3 * half, -speck}), 2 * half);
    EXPECT_EQ(rest_of_sum<T>({one, -speck}), 0);
    EXPECT_EQ(rest_of_sum<T>({one, -one}), -one);
  }
  EXPECT_EQ(rest_of_sum<T>({1, -HUGE_VAL}), -HUGE_VAL);
  EXPECT_EQ(rest_of_sum<T>({1, HUGE_VAL}), HUGE_VAL);
  EXPECT_TRUE(std::isnan(rest_of_sum<T>({1, HUGE_VAL, -HUGE_VAL})));
}

TEST(WideProduct, RoundsOnceToNearestEven) {
  expect_one_rounding<long double>();
  expect_one_rounding<mp::cpp_bin_float_quad>();
  expect_one_rounding<mp::mpfr_float_50>();
  expect_one_rounding<mp::mpfr_float>(static_cast<int>(mpfr_get_prec(mp::mpfr_float().backend().data())));
}

TEST(WideProduct, GoesToMpfrInAnyRoundingAndBeyondTheRangeOfF64) {
  const Matrix a = matrix_of(f64, {{0x1p1000, 0x1p-1000}});
  const Matrix b = matrix_of(f64, {{-0x1p1000}, {-0x1p-1000}});
  const ExactNumber x = exact_values({a, b}).at(0);
  EXPECT_EQ(to_string(x), "-0x1." + std::string(999, '0') + "1p+2000");
  MPFR_DECL_INIT(narrow, 2);
  EXPECT_LT(set_mpfr(narrow, x, MPFR_RNDD), 0);
  EXPECT_EQ(mpfr_cmp_si_2exp(narrow, -3, 1999), 0);
  MPFR_DECL_INIT(wide, 4001);
  EXPECT_EQ(set_mpfr(wide, x), 0);
}

TEST(WideProduct, RefusesAnInfinityAsARational) {
  const Matrix a = matrix_of(f64, {{-HUGE_VAL}});
  EXPECT_TRUE(fails_with([&] { exact_product<mp::cpp_rational>({a, a}); }, {"is inf", "no rational"}));
}

}  // namespace
}  // namespace tcnum::test
