#include "tcnum/accumulator.hpp"

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "helpers/units.hpp"
#include "tcnum/tcnum.hpp"

namespace tcnum::test {
namespace {

Matrix stored(const Accumulator& sums, const Format& format, const Shape& shape) {
  Matrix d(format, shape);
  sums.store(d.mutable_view());
  return d;
}

TEST(Accumulators, GiveMatmulsBitsFromPlainOrPackedOperands) {
  for (int index = 0; index < cases(600); ++index) {
    Random random("accumulator", index);
    const auto& [name, unit] = random.pick_from(catalog_units());
    const Shape shape{1, random.between(1, 20), random.between(1, 70)};
    const Index k = random.one_in(8) && has_narrow_operands(unit) ? 600 : random.between(0, 90);
    const Case drawn = random_case(random, unit, random.pick_from(all_values), shape, k);
    const Execution execution{random.one_in(8) ? Backend::reference : Backend::automatic};
    const Format& format = unit.model.accumulation.format;
    Accumulator sums(unit, shape.rows, shape.columns, execution);
    sums.multiply_add(drawn.operands());
    const Matrix first = matmul(unit, drawn.operands());
    ASSERT_TRUE(same_bits(first, stored(sums, format, shape))) << name << ", case " << index;
    if (unit.is_sparse() || unit.model.scaling) continue;

    const PackedOperand a(unit, Side::a, drawn.a, execution);
    const PackedOperand b(unit, Side::b, drawn.b, execution);
    sums.multiply_add(drawn.a, b);
    ASSERT_TRUE(same_bits(matmul(unit, {drawn.a, drawn.b, first}), stored(sums, format, shape)))
        << name << ", case " << index;
    sums.clear();
    sums.multiply_add(a, b);
    ASSERT_TRUE(same_bits(matmul(unit, {drawn.a, drawn.b}), stored(sums, format, shape)))
        << name << ", case " << index;
  }
}

TEST(Accumulators, StoreWithoutSubnormals) {
  Accumulator sums(find_instruction("H100", bf16), 1, 1);
  const Matrix tiny = matrix_of(bf16, {{0x1p-70}});
  sums.multiply_add({tiny, tiny});
  Matrix d = stored(sums, f32, {1, 1, 1});
  EXPECT_EQ(d.value({}), 0x1p-140);
  sums.store(d.mutable_view(), {.subnormals = false});
  EXPECT_EQ(d.code({}), 0U);
}

TEST(Accumulators, APackedOperandOwnsItsValues) {
  const Unit& unit = find_instruction("H100", f16);
  for (const Backend backend : {Backend::automatic, Backend::reference}) {
    float x[] = {2, 3};
    const PackedOperand a(unit, Side::a, view(x, 1, 2), {backend});
    const PackedOperand b(unit, Side::b, view(x, 2, 1), {backend});
    x[0] = x[1] = 100;
    Accumulator sums(unit, 1, 1, {backend});
    sums.multiply_add(a, b);
    EXPECT_TRUE(same_bits(matrix_of(f32, {{13}}), stored(sums, f32, {1, 1, 1})));
  }
}

TEST(Accumulators, AreRescaledBetweenStepsAsFloatsAre) {
  Random random("rescale");
  const Unit& unit = find_instruction("H100", bf16);
  const Shape shape{1, 5, 19};
  const Case drawn = random_case(random, unit, Values::moderate, shape, 48);
  const Matrix factors = random_matrix(random, f32, {1, 5, 1});
  Matrix c = matmul(unit, {drawn.a, drawn.b});
  for_each_position(shape, [&](const Position& at) {
    c.set_code(at, from_double(f32, static_cast<float>(c.value(at)) *
                                        static_cast<float>(factors.value({0, at.row, 0}))));
  });
  Accumulator sums(unit, 5, 19);
  sums.multiply_add({drawn.a, drawn.b});
  sums.scale(factors);
  sums.multiply_add({drawn.a, drawn.b});
  EXPECT_TRUE(same_bits(matmul(unit, {drawn.a, drawn.b, c}, {.out = bf16}), stored(sums, bf16, shape)));
}

TEST(Accumulators, RefuseWhatDoesNotFit) {
  const Unit& unit = find_instruction("H100", f16);
  const Matrix x(f16, {1, 4, 4});
  const PackedOperand a(unit, Side::a, x);
  Accumulator sums(unit, 4, 4);
  EXPECT_TRUE(fails_with([&] { Accumulator(unit, 0, 4); }, {"0x4"}));
  EXPECT_TRUE(fails_with([&] { Accumulator(unit, 3, 4).multiply_add({x, x}); }, {"4x4", "3x4"}));
  EXPECT_TRUE(fails_with([&] { sums.multiply_add(a, a); }, {"packed for another side"}));
  EXPECT_TRUE(fails_with([&] { sums.multiply_add({.a = x, .b = x, .bias = x}); }, {"no epilogue"}));
  EXPECT_TRUE(fails_with([&] { sums.scale(Matrix(f32, {1, 2, 1})); }, {"2x1"}));
}

}  // namespace
}  // namespace tcnum::test
