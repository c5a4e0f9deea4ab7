// What surrounds the kernels: packing, tiling, conversion and schedules.
#include <deque>

#include "engine/simd/agreement.hpp"

namespace tcnum::test {
namespace {

/// Mostly values that stay on the fast path, as they alone show a fault in packing.
Values mostly_gentle(Random& random) {
  return random.pick(
      {Values::moderate, Values::moderate, Values::mostly_zero, Values::patchwork, Values::ties});
}

TEST(KernelLayout, AnyStridesAndBatches) {
  for (int index = 0; index < cases(400); ++index) {
    Random random("strides", index);
    const Unit unit = typical_unit(random);
    const Values values = mostly_gentle(random);
    const Shape shape{random.pick({1, 1, 2, 3}), random.between(1, 9), random.between(1, 35)};
    const Case drawn = random_case(random, unit, values, shape, ragged_k(random, unit));

    std::deque<Scattered> copies;
    const auto scattered = [&](const Matrix& matrix, bool may_be_shared = true) {
      MatrixView view = copies.emplace_back(random, matrix).view();
      if (may_be_shared && random.one_in(4)) view.shape.batches = 1;
      return view;
    };
    Operands operands{scattered(drawn.a), scattered(drawn.b), scattered(*drawn.c, false)};
    if (drawn.a_index) operands.a_index = scattered(*drawn.a_index);
    if (drawn.a_scale) operands.a_scale = scattered(*drawn.a_scale);
    if (drawn.b_scale) operands.b_scale = scattered(*drawn.b_scale);
    if (random.one_in(8)) operands.a.strides.row = 0;
    if (random.one_in(8)) operands.b.strides.column = 0;

    const Matrix expected = matmul(unit, operands, {}, {Backend::reference, 1});
    for (const std::string& target : simd_targets()) {
      Scattered d(random, Matrix(expected.format(), shape));
      matmul_into(d.view(), unit, operands, {}, {Backend::simd, 1, target});
      ASSERT_TRUE(same_bits(expected, d.view())) << "case " << index << " on " << target << ", " << unit;
      ASSERT_TRUE(d.gaps_are_untouched()) << "case " << index << " on " << target;
    }
  }
}

TEST(KernelLayout, LongK) {
  for (int index = 0; index < cases(100); ++index) {
    Random random("long", index);
    const Unit unit = typical_unit(random);
    const Values values = mostly_gentle(random);
    const Shape shape = ragged_shape(random);
    const Index k =
        random.one_in(2) ? random.between(200, 1300) : random.pick({256, 512, 1024}) + random.between(-1, 1);
    ASSERT_TRUE(fast_path_agrees(unit, random_case(random, unit, values, shape, k).operands()))
        << "case " << index;
  }
}

TEST(KernelLayout, ManyRowsOrColumnsOrNoK) {
  for (int index = 0; index < cases(60); ++index) {
    Random random("tall or wide", index);
    const Unit unit = typical_unit(random);
    const Values values = mostly_gentle(random);
    const Index many = random.between(100, 1100);
    const Index few = random.between(1, 3);
    const Shape shape = random.pick<Shape>({{1, many, few}, {1, few, many}, {many / 4, 1, few}, {1, 45, 70}});
    const Index k = random.one_in(8) ? 0 : random.between(1, unit.k + 8);
    ASSERT_TRUE(fast_path_agrees(unit, random_case(random, unit, values, shape, k).operands()))
        << "case " << index;
  }
}

TEST(KernelLayout, BitsAboveANarrowCodeAreIgnored) {
  Random random("high bits");
  for (const auto& [name, unit] : narrow_units()) {
    if (unit.model.a.bits() >= 8 || !random.one_in(4)) continue;
    Case drawn = random_case(random, unit, Values::moderate, {1, 3, 9}, unit.k);
    const Matrix expected = matmul(unit, drawn.operands(), {}, {Backend::reference, 1});
    for (std::byte& each : drawn.a.bytes())
      each |= static_cast<std::byte>(random.bits() << unit.model.a.bits());
    ASSERT_TRUE(same_bits(expected, matmul(unit, drawn.operands(), {}, {Backend::simd, 1}))) << name;
  }
}

/// `matrix` in another format, with noise in the bits that its own lacks.
Matrix with_noise(Random& random, const Matrix& matrix, const Format& format) {
  Matrix wide = convert(matrix, format);
  const int spare = format.fraction_bits - matrix.format().fraction_bits;
  if (spare <= 0 || format.is_integer()) return wide;
  const Code half = Code{1} << (spare - 1);
  for_each_position(wide.shape(), [&](const Position& at) {
    const Code noise = random.pick<Code>({0, half, half - 1, half + 1, random.bits() % (2 * half)});
    if (wide.value(at) != 0 || random.one_in(16)) wide.set_code(at, wide.code(at) | noise);
  });
  return wide;
}

TEST(KernelConversion, OperandsInOtherFormatsUnderEveryRounding) {
  for (int index = 0; index < cases(800); ++index) {
    Random random("conversion", index);
    const Unit unit = typical_unit(random);
    const Values values = random.one_in(2) ? Values::moderate : random.pick_from(all_values);
    const Shape shape{random.pick({1, 1, 2}), random.between(1, 5), random.between(1, 24)};
    Case drawn = random_case(random, unit, values, shape, ragged_k(random, unit));
    for (Matrix* matrix : {&drawn.a, &drawn.b, &*drawn.c}) {
      const Format format =
          random.pick({f32, f32, f32, f64, f64, f16, bf16, e4m3, s8, s32, matrix->format()});
      *matrix = with_noise(random, *matrix, format);
      if (random.one_in(8) && format == f32) *matrix = random_matrix(random, f32, matrix->shape(), -150, 127);
    }
    if (drawn.a_scale && random.one_in(2)) drawn.a_scale = convert(*drawn.a_scale, f32);
    Schedule schedule{.convert_overflow = static_cast<Overflow>(random.between(0, 3)), .seed = random.bits()};
    if (index % 8 < 7) schedule.convert = static_cast<Rounding>(index % 8);

    const Scattered a(random, drawn.a);
    const Scattered b(random, drawn.b);
    Operands operands = drawn.operands();
    if (random.one_in(2)) operands.a = a.view();
    if (random.one_in(2)) operands.b = b.view();
    ASSERT_TRUE(fast_path_agrees(unit, operands, schedule))
        << "case " << index << ", from " << drawn.a.format() << " and " << drawn.b.format();
  }
}

TEST(KernelSchedule, AnySchedule) {
  for (int index = 0; index < cases(600); ++index) {
    Random random("schedule", index);
    const Unit unit = typical_unit(random);
    const Values values = random.one_in(2) ? mostly_gentle(random) : random.pick_from(all_values);
    const Shape shape{1, random.between(1, 5), random.between(1, 20)};
    const Index k = random.between(1, 80) * random.pick({1, 1, 2, 4});
    Case drawn = random_case(random, unit, values, shape, k);
    if (random.one_in(4)) drawn.bias = random_matrix(random, f16, {1, 1, shape.columns});
    ASSERT_TRUE(fast_path_agrees(unit, drawn.operands(), random_faulty_schedule(random, unit, k)))
        << "case " << index;
  }
}

TEST(KernelSchedule, AKernelsScales) {
  for (int index = 0; index < cases(100); ++index) {
    Random random("scales", index);
    const Unit unit = typical_unit(random);
    if (unit.model.scaling) continue;
    const Shape shape{1, random.between(1, 6), 8 * random.between(1, 5)};
    const Index blocks = random.between(1, 4);
    Case drawn = random_case(random, unit, Values::moderate, shape, 64 * blocks);
    drawn.a_scale = random_matrix(random, f32, {1, random.pick<Index>({1, shape.rows}), blocks});
    drawn.b_scale =
        random_matrix(random, f32, {1, blocks, random.pick<Index>({1, shape.columns / 8, shape.columns})});
    ASSERT_TRUE(fast_path_agrees(unit, drawn.operands())) << "case " << index;
  }
}

}  // namespace
}  // namespace tcnum::test
