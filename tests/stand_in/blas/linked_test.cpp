// The BLAS, linked ahead of Netlib's. Its options are read once, so all these tests share them.
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdlib>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "tcnum/blas.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/complex.hpp"

template <class Int>
using FortranGemm = void(const char*, const char*, const Int*, const Int*, const Int*, const float*,
                         const void*, const Int*, const void*, const Int*, const float*, void*, const Int*);
template <class Int>
using CblasGemm = void(int, int, int, Int, Int, Int, float, const void*, Int, const void*, Int, float, void*,
                       Int);

extern "C" {
FortranGemm<int> sgemm_, scipy_sgemm_, sgemm, SGEMM;
FortranGemm<std::int64_t> sgemm_64_, scipy_sgemm_64_, sgemm_64, SGEMM_64;
CblasGemm<int> cblas_sgemm, scipy_cblas_sgemm;
CblasGemm<std::int64_t> cblas_sgemm_64, cblas_sgemm64_, scipy_cblas_sgemm64_;
void cblas_ssyrk(int, int, int, int, int, float, const void*, int, float, void*, int);
void cblas_strsm(int, int, int, int, int, int, int, float, const void*, int, void*, int);
void cblas_strmm(int, int, int, int, int, int, int, float, const void*, int, void*, int);
void cblas_cgemm(int, int, int, int, int, int, const void*, const void*, int, const void*, int, const void*,
                 void*, int);
decltype(cblas_cgemm) cblas_cgemm3m;
void cblas_dgemm(int, int, int, int, int, int, double, const void*, int, const void*, int, double, void*,
                 int);
void cblas_sgemmt(int, int, int, int, int, int, float, const void*, int, const void*, int, float, void*, int);
void cblas_sgemm_batch_strided(int, int, int, int, int, int, float, const void*, int, int, const void*, int,
                               int, float, void*, int, int, int);
void cblas_sgemm_batch(int, const int*, const int*, const int*, const int*, const int*, const float*,
                       const void* const*, const int*, const void* const*, const int*, const float*,
                       void* const*, const int*, int, const int*);
void sgemm_batch_(const char*, const char*, const int*, const int*, const int*, const float*,
                  const void* const*, const int*, const void* const*, const int*, const float*, void* const*,
                  const int*, const int*, const int*);
void sgetrf_(const int*, const int*, void*, const int*, int*, int*);
}

namespace tcnum::test {
namespace {

enum : int {
  by_rows = 101,
  by_columns,
  as_is = 111,
  turned,
  conjugated,
  only_conjugated,
  upper = 121,
  lower,
  unit_diagonal = 132,
  from_left = 141,
  from_right
};

const int options_are_set =
    setenv(blas_options_variable, "--gpu A100 --in tf32 --promote-every 16 --min-size 8", 1);

Matrix on_the_unit(const Operands& operands, double alpha = 1, double beta = 1) {
  return matmul(find_instruction("A100", tf32), operands,
                {.convert = Rounding::rna, .promote_every = 16, .alpha = alpha, .beta = beta});
}

const void* data_of(const Matrix& x) { return x.view().data; }
void* data_of(Matrix& x) { return x.mutable_view().data; }

class Gemm : public ::testing::Test {
 protected:
  template <class Int>
  void expect_the_units_bits(FortranGemm<Int>* gemm) const {
    const Int sizes[] = {m, n, k};
    Matrix d(c.view().transposed());
    gemm("t", "T", sizes, sizes + 1, sizes + 2, &alpha, data_of(a), sizes + 2, data_of(b), sizes + 1, &beta,
         data_of(d), sizes);
    EXPECT_TRUE(same_bits(expected, d.view().transposed()));
  }

  template <class Int>
  void expect_the_units_bits(CblasGemm<Int>* gemm) const {
    Matrix d = c;
    gemm(by_rows, as_is, as_is, m, n, k, alpha, data_of(a), k, data_of(b), n, beta, data_of(d), n);
    EXPECT_TRUE(same_bits(expected, d));
  }

  static constexpr int m = 19, n = 35, k = 50;
  static constexpr float alpha = -0.3F, beta = 0.7F;
  Random random{"Gemm"};
  const Matrix a = random_matrix(random, f32, {1, m, k});
  const Matrix b = random_matrix(random, f32, {1, k, n});
  const Matrix c = random_matrix(random, f32, {1, m, n});
  const Matrix expected = on_the_unit({a, b, c}, alpha, beta);
};

TEST_F(Gemm, HasTheUnitsBitsUnderEveryName) {
  ASSERT_EQ(options_are_set, 0);
  for (auto* gemm : {sgemm_, scipy_sgemm_, sgemm, SGEMM}) expect_the_units_bits(gemm);
  for (auto* gemm : {sgemm_64_, scipy_sgemm_64_, sgemm_64, SGEMM_64}) expect_the_units_bits(gemm);
  for (auto* gemm : {cblas_sgemm, scipy_cblas_sgemm}) expect_the_units_bits(gemm);
  for (auto* gemm : {cblas_sgemm_64, cblas_sgemm64_, scipy_cblas_sgemm64_}) expect_the_units_bits(gemm);
}

TEST_F(Gemm, ReadsNothingThatItsFactorsLeaveOut) {
  Matrix d(f32, c.shape());
  std::ranges::fill(d.bytes(), std::byte{0xFF});
  cblas_sgemm(by_rows, as_is, as_is, m, n, k, 1, data_of(a), k, data_of(b), n, 0, data_of(d), n);
  EXPECT_TRUE(same_bits(on_the_unit({a, b}), d));
  cblas_sgemm(by_rows, as_is, as_is, m, n, k, 0, nullptr, k, nullptr, n, 0, data_of(d), n);
  EXPECT_TRUE(same_bits(Matrix(f32, c.shape()), d));
}

TEST_F(Gemm, ComesInBatchesOfGroups) {
  // The first group has two whole products, and the second one with a shorter K and no C.
  const Matrix shorter = on_the_unit({a.view().slice({}, {1, m, 9}), b.view().slice({}, {1, 9, n})});
  const int ms[] = {m, m}, ns[] = {n, n}, ks[] = {k, 9}, ldas[] = {k, k}, ways[] = {as_is, as_is},
            sizes[] = {2, 1};
  const int groups = 2;
  const float alphas[] = {alpha, 1}, betas[] = {beta, 0};
  const void *as[] = {data_of(a), data_of(a), data_of(a)}, *bs[] = {data_of(b), data_of(b), data_of(b)};
  for (const bool is_fortran : {false, true}) {
    Matrix d[] = {c, c, c};
    void* ds[] = {data_of(d[0]), data_of(d[1]), data_of(d[2])};
    is_fortran ? sgemm_batch_("NN", "nn", ns, ms, ks, alphas, bs, ns, as, ldas, betas, ds, ns, &groups, sizes)
               : cblas_sgemm_batch(by_rows, ways, ways, ms, ns, ks, alphas, as, ldas, bs, ns, betas, ds, ns,
                                   groups, sizes);
    EXPECT_TRUE(same_bits(expected, d[0]));
    EXPECT_TRUE(same_bits(expected, d[1]));
    EXPECT_TRUE(same_bits(shorter, d[2]));
  }
}

TEST_F(Gemm, ComesInStridedBatches) {
  const Matrix many = random_matrix(random, f32, {3, m, k});
  Matrix d(f32, {3, m, n});
  cblas_sgemm_batch_strided(by_rows, as_is, as_is, m, n, k, 1, data_of(many), k, m * k, data_of(b), n, 0, 0,
                            data_of(d), n, m * n, 3);
  EXPECT_TRUE(same_bits(on_the_unit({many, b}), d));
}

TEST_F(Gemm, OfOneTriangleLeavesTheOther) {
  for (const int triangle : {upper, lower}) {
    Matrix wanted = c;
    for_each_position({1, m, m}, [&](const Position& at) {
      if (triangle == upper ? at.row <= at.column : at.row >= at.column)
        wanted.set_code(at, expected.code(at));
    });
    Matrix d = c;
    cblas_sgemmt(by_rows, triangle, as_is, as_is, m, k, alpha, data_of(a), k, data_of(b), n, beta, data_of(d),
                 n);
    EXPECT_TRUE(same_bits(wanted, d));
  }
}

TEST(Blas, ADoubleCStaysDouble) {
  const std::vector<double> ones(64, 1);
  std::vector<double> c(64, 0.1);
  cblas_dgemm(by_columns, as_is, as_is, 8, 8, 8, 0x1p-40, ones.data(), 8, ones.data(), 8, 1, c.data(), 8);
  EXPECT_EQ(c, std::vector(64, 0.1 + 0x1p-37));
}

TEST(Blas, TrmmDoesNotMultiplyTheOtherTriangle) {
  const std::vector<float> ones(64, 1);
  for (const int side : {from_left, from_right}) {
    for (const int triangle : {upper, lower}) {
      std::vector<float> b = ones;
      b[3 * 8 + 3] = INFINITY;
      cblas_strmm(by_rows, side, triangle, as_is, unit_diagonal, 8, 8, 1, ones.data(), 8, b.data(), 8);
      const bool sums_later = (triangle == upper) == (side == from_left);
      for (int i = 0; i < 8; ++i) {
        const float wanted =
            (sums_later ? i <= 3 : i >= 3) ? INFINITY : static_cast<float>(sums_later ? 8 - i : i + 1);
        EXPECT_EQ(b[side == from_left ? i * 8 + 3 : 3 * 8 + i], wanted)
            << side << " " << triangle << " " << i;
      }
    }
  }
}

TEST(Blas, LeavesAShortSideToTheRealOne) {
  // tf32 drops this number's last bit.
  const std::vector<float> ones(64, 1), x(64, 1 + 0x1p-20F);
  for (const int k : {7, 8}) {
    std::vector<float> d(64);
    cblas_sgemm(by_rows, as_is, as_is, 8, 8, k, 1, x.data(), 8, ones.data(), 8, 0, d.data(), 8);
    EXPECT_EQ(d[0], k == 7 ? 7 * x[0] : 8);
  }
}

TEST(Blas, SyrkWritesOneTriangleOfTheProduct) {
  Random random("Syrk");
  const int n = 300;
  const Matrix a = random_matrix(random, f32, {1, n, 20});
  const Matrix c = random_matrix(random, f32, {1, n, n});
  const Matrix whole = on_the_unit({a, a.view().transposed(), c}, -1, 0.5);
  for (const int triangle : {upper, lower}) {
    Matrix expected = c;
    for_each_position(c.shape(), [&](const Position& at) {
      if (triangle == upper ? at.row <= at.column : at.row >= at.column)
        expected.set_code(at, whole.code(at));
    });
    Matrix d = c;
    cblas_ssyrk(by_rows, triangle, as_is, n, 20, -1, data_of(a), 20, 0.5, data_of(d), n);
    EXPECT_TRUE(same_bits(expected, d));
  }
}

TEST(Blas, TrsmSolvesExactlyWhereNothingIsRounded) {
  Random random("Trsm");
  const int n = 70;
  for (const int side : {from_left, from_right}) {
    for (const int triangle : {upper, lower}) {
      Matrix a(f32, {1, n, n});
      Matrix x = a;
      for_each_position(a.shape(), [&](const Position& at) {
        const bool is_inside = triangle == upper ? at.row < at.column : at.row > at.column;
        a.set_code(at, from_double(f32, is_inside ? random.between(-3, 3) : at.row == at.column ? 1 : 0));
        x.set_code(at, from_double(f32, random.between(1, 9)));
      });
      Matrix b = side == from_left ? on_the_unit({a, x}) : on_the_unit({x, a});
      cblas_strsm(by_rows, side, triangle, as_is, unit_diagonal, n, n, 1, data_of(a), n, data_of(b), n);
      EXPECT_TRUE(same_bits(x, b));
    }
  }
}

TEST(Blas, AComplexProductHasTheBitsOfMatmul) {
  Random random("Cgemm");
  const int n = 20;
  const Matrix a = random_matrix(random, f32, {1, n, 2 * n});
  const Matrix b = random_matrix(random, f32, {1, n, 2 * n});
  const Matrix c = random_matrix(random, f32, {1, n, 2 * n});
  const std::complex<float> alpha(0.3F, -1.1F), beta(2, 0.7F);
  const Schedule schedule{.convert = Rounding::rna,
                          .promote_every = 16,
                          .alpha = alpha.real(),
                          .beta = beta.real(),
                          .alpha_imag = alpha.imag(),
                          .beta_imag = beta.imag()};
  const ComplexView adjoint = ComplexView::of_pairs(b).transposed().conjugated();
  const ComplexMatrix expected =
      matmul(find_instruction("A100", tf32), {ComplexView::of_pairs(a), adjoint, ComplexView::of_pairs(c)},
             schedule);
  Matrix turned_b = b;
  for_each_position(b.shape(), [&](const Position& at) {
    turned_b.set_code(at, b.code({0, at.column / 2, 2 * at.row + at.column % 2}));
  });
  for (auto* gemm : {cblas_cgemm, cblas_cgemm3m}) {
    for (const auto& [way, other] :
         {std::pair{conjugated, data_of(b)}, {only_conjugated, data_of(turned_b)}}) {
      Matrix by_row = c, by_column = c;
      gemm(by_rows, as_is, way, n, n, n, &alpha, data_of(a), n, other, n, &beta, data_of(by_row), n);
      EXPECT_TRUE(same_bits(expected.pairs(), by_row));
      // This is the call that a program by rows makes of cuBLAS.
      gemm(by_columns, way, as_is, n, n, n, &alpha, other, n, data_of(a), n, &beta, data_of(by_column), n);
      EXPECT_TRUE(same_bits(expected.pairs(), by_column));
    }
  }
}

TEST(Blas, LapacksUpdateHasTheUnitsBits) {
  // Nothing is pivoted, so the row of U below the first panel of 64 is the result of one update.
  Random random("Getrf");
  const int rows = 64 + 8;
  Matrix a = random_matrix(random, f32, {1, rows, rows});
  for (Index i = 0; i < rows; ++i) a.set_code({0, i, i}, from_double(f32, 1000));
  Matrix factors(a.view().transposed());
  std::vector<int> pivots(rows);
  int info = -1;
  sgetrf_(&rows, &rows, data_of(factors), &rows, pivots.data(), &info);
  ASSERT_EQ(info, 0);
  const MatrixView lu = factors.view().transposed();
  const Shape row{1, 1, 8};
  const Matrix expected = on_the_unit(
      {lu.slice({0, 64, 0}, {1, 1, 64}), lu.slice({0, 0, 64}, {1, 64, 8}), a.view().slice({0, 64, 64}, row)},
      -1);
  EXPECT_TRUE(same_bits(expected, lu.slice({0, 64, 64}, row)));
}

}  // namespace
}  // namespace tcnum::test
