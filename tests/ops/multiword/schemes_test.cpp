// Each published scheme against its source's loop, written out with single instructions.
#include <algorithm>
#include <cmath>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::test {
namespace {

using enum MultiwordScheme;

constexpr Shape result{1, 5, 6};
constexpr Index length = 96;

Matrix each_of(const Matrix& x, const Matrix& y, const auto& combine) {
  Matrix z(f32, x.shape());
  for_each_position(x.shape(), [&](const Position& at) {
    z.set_code(at, from_double(f32, combine(x.value(at), y.value(at))));
  });
  return z;
}

Matrix plus(const Matrix& x, const Matrix& y, double factor = 1) {
  return each_of(x, y, [&](double u, double v) { return u + v * factor; });
}

/// A kernel's operands, cut into words.
class WordLoop {
 public:
  WordLoop(const Unit& unit, std::initializer_list<Rounding> roundings, double scale = 1) : unit_(unit) {
    Random random("WordLoop");
    a = random_matrix(random, f32, {1, result.rows, length}, -6, 6);
    b = random_matrix(random, f32, {1, length, result.columns}, -6, 6);
    for (auto [rest, words] : {std::pair(a, &a_words_), std::pair(b, &b_words_)}) {
      for (const Rounding rounding : roundings) {
        words->push_back(convert(rest, unit.model.a, {rounding}));
        rest = each_of(rest, words->back(), [&](double x, double word) { return (x - word) * scale; });
      }
    }
  }

  /// One instruction on word i of A and word j of B.
  void step(Matrix& sums, int i, int j, Index k) const {
    mma(unit_,
        {a_words_[i].view().slice({0, 0, k}, {1, result.rows, unit_.k}),
         b_words_[j].view().slice({0, k, 0}, {1, unit_.k, result.columns}), sums},
        sums.mutable_view());
  }

  Matrix a;
  Matrix b;

 private:
  Unit unit_;
  std::vector<Matrix> a_words_;
  std::vector<Matrix> b_words_;
};

TEST(Schemes, CutlassTakesTheThreePairsInEachInstruction) {
  const Unit unit = find_instruction("A100", tf32);
  const WordLoop loop(unit, {Rounding::rz, Rounding::rna});
  Matrix total(f32, result);
  for (Index tile = 0; tile < length; tile += 32) {
    Matrix sums(f32, result);
    for (Index k = tile; k < tile + 32; k += unit.k) {
      for (const auto& [i, j] : {std::pair{1, 0}, {0, 1}, {0, 0}}) loop.step(sums, i, j, k);
    }
    total = plus(total, sums);
  }
  EXPECT_TRUE(
      same_bits(total, matmul(unit, {loop.a, loop.b}, {.promote_every = 32, .multiword = cutlass_3xtf32})));
}

TEST(Schemes, TritonKeepsAnInfinityThatCutlassLoses) {
  const Unit unit = find_instruction("H100", tf32);
  const Matrix a = matrix_of(f32, {{HUGE_VAL, 1}});
  const Matrix b = matrix_of(f32, {{1}, {1}});
  EXPECT_EQ(matmul(unit, {a, b}, {.multiword = triton_tf32x3}).code({}), 0x7F800000);
  EXPECT_EQ(matmul(unit, {a, b}, {.multiword = cutlass_3xtf32}).code({}), 0x7FFFFFFF);
}

TEST(Schemes, OotomoAndYokotaAddOnlyTheMainProductOutside) {
  for (const auto& [format, rounding, scale] :
       {std::tuple(f16, Rounding::rne, 2048.0), {tf32, Rounding::rna, 1}}) {
    const Unit unit = find_instruction("A100", format);
    const WordLoop loop(unit, {rounding, rounding}, scale);
    Matrix total(f32, result);
    Matrix corrections(f32, result);
    for (Index k = 0; k < length; k += unit.k) {
      Matrix sums(f32, result);
      loop.step(sums, 0, 0, k);
      total = plus(total, sums);
      loop.step(corrections, 1, 0, k);
      loop.step(corrections, 0, 1, k);
    }
    EXPECT_TRUE(same_bits(plus(total, corrections, 1 / scale),
                          matmul(unit, {loop.a, loop.b}, {.multiword = ootomo_yokota})))
        << format;
  }
}

TEST(Schemes, Bf16x9ScalesTheAccumulatorBetweenBands) {
  const Unit unit = find_instruction("B200", bf16);
  const WordLoop loop(unit, {Rounding::rne, Rounding::rne, Rounding::rne}, 256);
  const Matrix zero(f32, result);
  Matrix total = zero;
  for (Index k = 0; k < length; k += unit.k) {
    Matrix sums = zero;
    for (int weight = 4; weight >= 0; --weight) {
      sums = plus(zero, sums, 1.0 / 256);
      for (int i = std::max(0, weight - 2); i <= std::min(weight, 2); ++i) loop.step(sums, i, weight - i, k);
    }
    total = plus(total, sums);
  }
  EXPECT_TRUE(same_bits(total, matmul(unit, {loop.a, loop.b}, {.multiword = bf16x9})));
}

TEST(Schemes, Bf16x9KeepsEveryBitOverTheWholeRange) {
  Random random("Bf16x9");
  Matrix a = random_matrix(random, f32, {1, 4000, 1}, -149, 127);
  Index row = 0;
  for (const Code code : {0x1, 0x7FFFFF, 0x800001, 0x7F7FFFFF, 0x7F7F8000}) a.set_code({0, row++, 0}, code);
  const Matrix one = matrix_of(f32, {{1}});
  const Unit unit = find_instruction("B200", bf16);
  EXPECT_TRUE(same_bits(a, matmul(unit, {a, one}, {.multiword = bf16x9})));
  EXPECT_FALSE(same_bits(a, matmul(unit, {a, one}, {.multiword = inside, .words = 3, .word_products = 9})));
}

TEST(Schemes, Ozaki1AddsTheLargestPairsFirst) {
  // The pairs (0, 0), (1, 0) and (0, 1) cancel. Only a sum that has met them first keeps the product of the
  // last digits.
  const Matrix a = matrix_of(f64, {{0.5, 0.5, 0x1p-8, 0x1p-40}});
  const Matrix cancelling = matrix_of(f64, {{0x1p-7}, {-0x1p-8}, {-0.5}, {0x1p-40}});
  const Unit unit = find_instruction("H100", s8);
  EXPECT_EQ(matmul(unit, {a, cancelling}, {.multiword = ozaki1, .words = 12}).value({}), 0x1p-80);
  EXPECT_EQ(matmul(unit, {a, cancelling}, {.multiword = separate, .words = 12}).value({}), 0);
}

TEST(Schemes, Ozaki1StartsItsGridOneBitHigher) {
  const Unit unit = find_instruction("H100", s8);
  const Matrix x = matrix_of(f64, {{1 + 0x1p-5 + 0x1p-6}});
  const Matrix one = matrix_of(f64, {{1}});
  EXPECT_EQ(matmul(unit, {x, one}, {.multiword = ozaki1, .words = 1}).value({}), 1 + 0x1p-5);
  EXPECT_EQ(matmul(unit, {x, one}, {.multiword = separate, .words = 1}).value({}), x.value({}));
}

TEST(Schemes, Ozaki1NarrowsItsDigitsForALongSum) {
  const Unit unit = find_instruction("H100", s8);
  const double x = 1 + 0x1p-5;
  const auto mean_square = [&](Index k) {
    const MatrixView a{&x, f64, {1, 1, k}, {0, 0, 0}};
    return matmul(unit, {a, a.transposed()}, {.multiword = ozaki1, .words = 1}).value({}) /
           static_cast<double>(k);
  };
  EXPECT_EQ(mean_square(1 << 17), x * x);
  EXPECT_EQ(mean_square((1 << 17) + 1), 1);
}

TEST(Schemes, Ozaki2IsExactWithEnoughModuli) {
  Random random("Ozaki2");
  const Unit unit = find_instruction("H100", s8);
  const Matrix a = random_matrix(random, f16, {2, 9, 150}, -1, 1);
  const Matrix b = random_matrix(random, f16, {1, 150, 7}, -1, 1);
  for (const MultiwordScheme scheme : {ozaki2, ozaki2_accurate}) {
    for (int moduli = 2; moduli <= 9; ++moduli) {
      const Matrix d = matmul(unit, {a, b}, {.multiword = scheme, .words = moduli});
      // The last sum of 6 moduli is in one double, which rounds it.
      if (moduli == 6) continue;
      EXPECT_EQ(static_cast<bool>(same_bits(exact_product({a, b}), d)), moduli >= 5) << scheme << moduli;
    }
  }
}

TEST(Schemes, Ozaki2HasRoomForParallelLines) {
  const Unit unit = find_instruction("H100", s8);
  for (int moduli = 3; moduli <= 20; ++moduli) {
    for (Index k = 1; k < 40; ++k) {
      const double x = -1;
      const MatrixView a{&x, f64, {1, 1, k}, {0, 0, 0}};
      // The last sum is approximate, but one that wrapped would be far off.
      for (const MultiwordScheme scheme : {ozaki2, ozaki2_accurate}) {
        const Matrix d = matmul(unit, {a, a.transposed()}, {.multiword = scheme, .words = moduli});
        EXPECT_EQ(std::rint(d.value({})), k) << scheme << moduli;
      }
    }
  }
}

TEST(Schemes, OzakiGivesTheSameBitsOnEveryUnit) {
  Random random("EveryUnit");
  // The second row and column have the largest digits, all of one sign.
  Matrix a = random_matrix(random, f16, {1, 2, 300});
  Matrix b = random_matrix(random, f16, {1, 300, 2});
  for (Index k = 0; k < 300; ++k) {
    a.set_code({0, 1, k}, 0x3BFF);
    b.set_code({0, k, 1}, 0x3BFF);
  }
  const Matrix exact = exact_product({a, b});
  std::vector<Model> tried;
  for (const Architecture& architecture : architectures()) {
    for (const Instruction& row : architecture.instructions) {
      const Model& model = row.model;
      if (row.is_sparse() || model.scaling || !model.a.is_signed || !model.b.is_signed ||
          std::ranges::count(tried, model) > 0)
        continue;
      tried.push_back(model);
      EXPECT_TRUE(same_bits(exact, matmul(row, {a, b}, {.multiword = ozaki2, .words = 6}))) << row;
      EXPECT_TRUE(
          same_bits(exact, matmul(row, {a, b}, {.multiword = ozaki1, .words = 15, .word_products = 225})))
          << row;
    }
  }
  EXPECT_GT(tried.size(), 50);
}

TEST(Schemes, WordsAreAddedInF64ForSuchAResult) {
  // Five words hold each factor, the unit's product of two words is exact, and a double holds the sum.
  const double x = 1 + 0x1p-13 + 0x1p-25 + 0x1p-37 + 0x1p-49;
  const Matrix a = matrix_of(f64, {{x}});
  const Matrix b = matrix_of(f64, {{3}});
  for (const MultiwordScheme scheme : {separate, outside}) {
    const auto product = [&](const Format& out) {
      return matmul(find_instruction("H100", f16), {a, b}, {.out = out, .multiword = scheme, .words = 5});
    };
    EXPECT_TRUE(same_bits(matrix_of(f64, {{3 * x}}), product(f64)));
    EXPECT_TRUE(same_bits(matrix_of(f32, {{3 * x}}), product(f32)));
  }
}

}  // namespace
}  // namespace tcnum::test
