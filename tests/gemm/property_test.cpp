// What must hold of any schedule, whatever the oracle says.
#include "support/assertions.hpp"
#include "support/operands.hpp"
#include "support/units.hpp"
#include "tcnum/tcnum.hpp"

namespace tcnum::test {
namespace {

MatrixView first_rows(const MatrixView& matrix, Index count) {
  return matrix.slice({}, {1, count, matrix.shape.columns});
}

TEST(Properties, ASliceOfRowsHasTheSameBits) {
  for (int index = 0; index < cases(400); ++index) {
    Random random("slice", index);
    const Unit& unit = find_instruction(random.pick({"A100", "H100", "MI300X"}), random.pick({f16, bf16}));
    const Index k = Index{64} * random.between(1, 4);
    const Case drawn = random_case(random, unit, Values::moderate, {1, 12, 20}, k);
    Schedule schedule = random_schedule(random, unit, k);
    const ScaleLayout a_layout{random.pick({0, 1, 4}), random.pick({0, 64})};
    const ScaleLayout b_layout{random.pick({0, 1, 4}), a_layout.k};
    if (a_layout.k > 0) schedule = {.alpha = schedule.alpha, .out = schedule.out};
    schedule.a_scale_layout = a_layout;
    schedule.b_scale_layout = b_layout;
    const auto count = [](Index extent, Index side) { return side == 0 ? 1 : (extent + side - 1) / side; };
    const Matrix a_scale = random_matrix(random, f32, {1, count(12, a_layout.lines), count(k, a_layout.k)});
    const Matrix b_scale = random_matrix(random, f32, {1, count(k, b_layout.k), count(20, b_layout.lines)});

    const Matrix whole = matmul(unit, {drawn.a, drawn.b, drawn.c, {}, a_scale, b_scale}, schedule);
    const Index rows = random.pick({1, 1, 2, 5});
    const Matrix part = matmul(unit,
                               {first_rows(drawn.a, rows),
                                drawn.b,
                                first_rows(*drawn.c, rows),
                                {},
                                first_rows(a_scale, count(rows, a_layout.lines)),
                                b_scale},
                               schedule);
    ASSERT_TRUE(same_bits(first_rows(whole, rows), part)) << "case " << index << ": " << schedule;
  }
}

TEST(Properties, NoOrderChangesASumThatIsExact) {
  for (int index = 0; index < cases(400); ++index) {
    Random random("exact sum", index);
    const Unit& unit = find_instruction("H100", f16);
    const Index k = random.between(1, 200);
    // Powers of two from 1 to 2, whose sums even f16 holds.
    const auto draw = [&](const Shape& shape) {
      return convert(random_matrix(random, ue8m0, shape, 0, 1), f16);
    };
    const Matrix a = draw({1, 3, k});
    const Matrix b = draw({1, k, 5});
    const Matrix c = draw({1, 3, 5});
    Schedule schedule = random_schedule(random, unit, k);
    schedule.alpha = schedule.beta = 1;
    schedule.out = f16;
    if (schedule.partial_format == bf16) schedule.partial_format = f16;
    ASSERT_TRUE(same_bits(matmul(unit, {a, b, c}, {.out = f16}), matmul(unit, {a, b, c}, schedule)))
        << schedule;
  }
}

TEST(ScaleLayouts, ReadBackAndAreHeldToTheScalesShape) {
  for (const char* name : {"tensor", "vector", "1x128", "128x128", "allx32", "4xall"})
    EXPECT_EQ(to_string(ScaleLayout(name)), name);
  EXPECT_TRUE(fails_with([] { ScaleLayout("0x4"); }, {"'0x4'", "1x128"}));
  const Matrix x(f16, {1, 4, 4});
  const Matrix one(f32, {1, 1, 1});
  EXPECT_TRUE(fails_with(
      [&] { matmul(Unit(), {.a = x, .b = x, .a_scale = one}, {.a_scale_layout = ScaleLayout("row")}); },
      {"a_scale", "4x1"}));
}

}  // namespace
}  // namespace tcnum::test
