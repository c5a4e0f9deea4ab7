// The sums in fixed point. One wild value sends a whole panel elsewhere, so these tests keep to the lanes'
// range, or to its edges.
#include <numeric>

#include "engine/simd/agreement.hpp"
#include "engine/simd/engine.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::test {
namespace {

std::vector<Unit> fixed_point_units() {
  const std::pair<const char*, Query> queries[] = {{"H100", {.a = f16}},
                                                   {"H100", {.a = bf16}},
                                                   {"H100", {.a = tf32}},
                                                   {"H100", {.a = e4m3}},
                                                   {"H100", {.a = e5m2}},
                                                   {"H100", {.a = f16, .sparse = true}},
                                                   {"H100", {.a = f16, .accumulator = f16}},
                                                   {"H100", {.a = e4m3, .accumulator = f16}},
                                                   {"A100", {.a = f16}},
                                                   {"A100", {.a = bf16}},
                                                   {"A100", {.a = tf32}},
                                                   {"A100", {.a = bf16, .sparse = true}},
                                                   {"V100", {.a = f16}},
                                                   {"V100", {.a = f16, .accumulator = f16}},
                                                   {"L40S", {.a = e4m3}},
                                                   {"B200", {.a = e4m3}},
                                                   {"B200", {.a = e5m2, .scale = ue8m0}},
                                                   {"MI300X", {.a = f16}},
                                                   {"MI300X", {.a = bf16}},
                                                   {"MI300X", {.a = bf16, .sparse = true}},
                                                   {"MI300X", {.a = tf32}}};
  std::vector<Unit> units;
  for (const auto& [gpu, query] : queries) units.push_back(find_instruction(gpu, query));
  return units;
}

/// Every field that the rule leaves open is drawn from its whole range.
Model random_block(Random& random) {
  const auto operand = [&] { return random.pick({f16, bf16, tf32, e4m3, random_format(random, 16)}); };
  const auto subnormals = [&] { return static_cast<Subnormals>(random.pick({0, 0, 1, 2})); };
  Model model{.a = operand(), .block_size = random.pick({2, 4, 8, 16, 32, 48, 64})};
  model.b = random.one_in(3) ? operand() : model.a;
  model.multiplication = {.operand_subnormals = subnormals(),
                          .overflow = static_cast<ProductOverflow>(random.pick({0, 0, 1, 2}))};
  model.accumulation = {.format = random.pick({f32, f32, f16}),
                        .rounding = random.pick({Rounding::rz, Rounding::rne}),
                        .overflow = random.pick({Overflow::ieee, Overflow::infinity, Overflow::saturate}),
                        .result_subnormals = subnormals(),
                        .zero_sign = static_cast<ZeroSign>(random.between(0, 2))};
  if (random.one_in(4))
    model.accumulation.rounded_to = Format::ieee(random.between(8, 9), random.between(1, 23));
  Fused fused{random.pick({25, random.between(0, 26)})};
  if (random.one_in(2)) fused.exponent_floor = random.pick({random.between(-140, 1), random.between(-24, 1)});
  model.summation = random.one_in(3) ? Summation(Staged{.group_size = model.block_size}) : fused;
  return model;
}

Unit random_fixed_point_unit(Random& random) {
  for (;;) {
    Unit unit = random_block(random);
    if (random.one_in(5)) unit.sparsity = static_cast<Sparsity>(random.between(1, unit.k > 2 ? 3 : 2));
    unit.k = unit.block_span() * random.pick({1, 1, 2, 3});
    if (random.one_in(3)) unit.model.scaling = {ue8m0, std::gcd(unit.k, random.pick({8, 16, 32}))};
    if (detail::simd::obstacle(unit) == nullptr && detail::simd::find_fixed_rule(unit)) return unit;
  }
}

/// Whether the kernel computes a product's first job by itself.
bool stays_in_fixed_point(const Unit& unit, const Operands& operands, const std::string& target) {
  using namespace detail;
  const simd::Kernels& kernels = *simd::find_kernels(target);
  const simd::Recipe recipe(unit);
  if (!recipe.fixed) return false;
  const Inputs inputs = bind_inputs(unit, operands, {});
  const Index k = operands.b.shape.rows;
  const Segment chunk = Segment{0, k, round_up(k, unit.k)}.part(0, recipe.depth);
  const Shape shape{1, std::min<Index>(operands.a.shape.rows, simd::panel_rows),
                    std::min<Index>(operands.b.shape.columns, Index{simd::panel_vectors} * kernels.lanes)};
  simd::Panels a;
  simd::Panels b;
  a.pack(kernels, inputs, Side::a, shape.rows, chunk);
  b.pack(kernels, inputs, Side::b, shape.columns, chunk);
  alignas(64) double sums[simd::panel_rows][simd::max_panel_columns] = {};
  if (operands.c)
    for_each_position(shape, [&](const Position& at) { sums[at.row][at.column] = operands.c->value(at); });
  const FloatEnvironment environment(FE_TOWARDZERO);
  return kernels.advance_fixed({*recipe.fixed,
                                *a.fixed.rows(),
                                *b.fixed.columns(),
                                static_cast<int>(chunk.padded),
                                sums[0],
                                simd::max_panel_columns,
                                {}});
}

/// Makes about one element in `n` a zero of either sign.
void sprinkle_zeros(Random& random, Matrix& matrix, int n) {
  for_each_position(matrix.shape(), [&](const Position& at) {
    if (random.one_in(n)) matrix.set_code(at, from_double(matrix.format(), random.pick({0.0, -0.0})));
  });
}

TEST(KernelFixed, TakesOrdinaryValues) {
  Random random("ordinary");
  for (const Unit& unit : fixed_point_units()) {
    Case drawn = random_case(random, unit, Values::moderate, {1, 8, 8}, 128);
    drawn.a = random_matrix(random, unit.model.a, drawn.a.shape(), -12, 2);
    sprinkle_zeros(random, drawn.a, 3);
    for (const std::string& target : simd_targets())
      EXPECT_TRUE(stays_in_fixed_point(unit, drawn.operands(), target)) << target << ", " << unit;
  }
}

/// Each operand has a window of exponents, and c one near their products' or near an end of the lanes' range.
Case case_in_windows(Random& random, const Unit& unit) {
  const Shape shape{1, random.between(1, 9), random.pick({4, 8, 16, 19, 32})};
  Case drawn = random_case(random, unit, Values::moderate, shape, random.pick({unit.k, 2 * unit.k, 35}));
  const auto redraw = [&](Matrix& matrix, int most) {
    const Format& format = matrix.format();
    most = std::clamp(most, format.min_exponent(), format.max_exponent());
    matrix = random_matrix(random, format, matrix.shape(), most - random.pick({0, 2, 6, 14}), most);
    sprinkle_zeros(random, matrix, random.pick({1000, 1000, 8, 2, 1}));
    return most;
  };
  const auto exponent = [&] { return random.pick({0, 0, 0, -40, -90, 22}) + random.between(-12, 8); };
  int products = redraw(drawn.a, exponent());
  products += redraw(drawn.b, exponent());
  redraw(*drawn.c, random.one_in(5) ? random.pick({-76, -36, 48}) + random.between(-3, 3)
                                    : products + random.between(-8, random.pick({12, 40})));
  if (unit.model.scaling && random.one_in(2))
    drawn.a_scale = random_matrix(random, ue8m0, drawn.a_scale->shape(), -127, random.between(-127, 20));
  return drawn;
}

/// Holds `count` cases to the reference, of which a good share must stay in fixed point.
void check_windows(std::string_view name, int count, const auto& draw_unit) {
  int stayed = 0;
  for (int index = 0; index < count; ++index) {
    Random random(name, index);
    const Unit unit = draw_unit(random);
    const Case drawn = case_in_windows(random, unit);
    ASSERT_TRUE(fast_path_agrees(unit, drawn.operands())) << "case " << index;
    stayed += stays_in_fixed_point(unit, drawn.operands(), simd_targets().front()) ? 1 : 0;
  }
  ::testing::Test::RecordProperty("stayed_percent", 100 * stayed / count);
  EXPECT_GE(stayed, count / 2);
}

TEST(KernelFixed, AgreesWhereverTheOperandsAndCLie) {
  const std::vector<Unit> units = fixed_point_units();
  check_windows("fixed point", std::max(100, cases(1500)),
                [&](Random& random) { return random.pick_from(units); });
}

TEST(KernelFixed, AgreesOnEveryCustomUnitThatItTakes) {
  check_windows("custom fixed point", std::max(100, cases(1500)), random_fixed_point_unit);
}

TEST(KernelFixed, AgreesOnEveryFamilyInWholeVectors) {
  Random random("whole vectors");
  for (const Values values : families_in_turn(random, 30)) {
    const Unit unit = random_fixed_point_unit(random);
    const Case drawn = random_case(random, unit, values, {1, 2, 16}, std::lcm(unit.k, 16));
    ASSERT_TRUE(fast_path_agrees(unit, drawn.operands())) << values;
  }
}

TEST(KernelFixed, AgreesOnSumsThatPass31Bits) {
  Random random("carries");
  for (const Unit& unit : fixed_point_units()) {
    for (int round = 0; round < cases(8); ++round) {
      Case drawn = random_case(random, unit, Values::moderate, {1, 5, 17}, 2 * unit.k);
      // Significands are the largest or nearly so. In the first round, an H100's first block sums to 65.9 *
      // 2^25 steps.
      const auto fill = [&](Matrix& matrix, double sign) {
        const Code largest =
            from_double(matrix.format(), 2 * sign) - (Code{1} << matrix.format().padding_bits);
        for_each_position(matrix.shape(), [&](const Position& at) {
          matrix.set_code(
              at, round > 1 && random.one_in(4 * round) ? from_double(matrix.format(), 1.5 * sign) : largest);
        });
      };
      const double sign = round % 2 == 0 ? 1 : -1;
      fill(drawn.a, sign);
      fill(drawn.b, 1);
      fill(*drawn.c, sign);
      ASSERT_TRUE(fast_path_agrees(unit, drawn.operands())) << "round " << round;
    }
  }
}

Unit h100_with_blocks_of(int size) {
  Unit unit = find_instruction("H100", f16);
  unit.k = unit.model.block_size = size;
  return unit;
}

TEST(KernelFixed, SeesOneSumPass31BitsLateInABlock) {
  const Unit unit = h100_with_blocks_of(64);
  for (const Index row : {0, 7}) {
    for (const Index column : {0, 31}) {
      Matrix a(f16, {1, 8, 128});
      Matrix b(f16, {1, 128, 32});
      for (Index k = 128 - 32; k < 128; ++k) {
        a.set_code({0, row, k}, from_double(f16, 1.75));
        b.set_code({0, k, column}, from_double(f16, 1.75));
      }
      EXPECT_TRUE(fast_path_agrees(unit, {a, b})) << row << ", " << column;
    }
  }
}

TEST(KernelFixed, TakesEverySpanThroughWholeJobs) {
  Random random("whole jobs");
  for (const int span : {4, 8, 16, 32, 48, 64}) {
    const Unit unit = h100_with_blocks_of(span);
    const Matrix a = random_matrix(random, f16, {1, 17, 256 + span}, -8, 1);
    const Matrix b = random_matrix(random, f16, {1, 256 + span, 33}, -8, 1);
    EXPECT_TRUE(fast_path_agrees(unit, {a, b})) << span;
    for (const std::string& target : simd_targets())
      EXPECT_TRUE(stays_in_fixed_point(unit, {a, b}, target)) << span << " on " << target;
  }
}

TEST(KernelFixed, LeavesSumsUncheckedOnlyIfTheyCannotPass31Bits) {
  const Unit unit = find_instruction("H100", f16);
  for (const double sign : {1, -1}) {
    // The sums come to 63.97 and 64.03 times 2^25 steps.
    for (const auto& [significand, stays] : {std::pair{0x1.fp0, true}, {0x1.f08p0, false}}) {
      const Matrix a = matrix_of(f16, {std::vector<double>(16, sign * 0x1.ffcp0)});
      const Matrix b = matrix_of(f16, {std::vector<double>(16, significand)});
      const Matrix c = matrix_of(f32, {{sign * 0x1.fffffep0}});
      const Operands operands{a, b.view().transposed(), c};
      EXPECT_TRUE(fast_path_agrees(unit, operands)) << significand;
      for (const std::string& target : simd_targets())
        EXPECT_EQ(stays_in_fixed_point(unit, operands, target), stays) << significand << " on " << target;
    }
  }
}

TEST(KernelFixed, AProductThatOverflowsF16IsInfiniteThoughTheSumWouldFit) {
  Unit unit = find_instruction("H100", {.a = f16, .accumulator = f16});
  unit.model.multiplication.overflow = ProductOverflow::infinite;
  // Whole vectors of f16 are read by a short cut.
  Matrix a(f16, {1, 1, 16});
  Matrix b(f16, {1, 16, 32});
  for (const Index k : {0, 1}) {
    a.set_code({0, 0, k}, from_double(f16, k == 0 ? 256 : -128));
    b.set_code({0, k, 0}, from_double(f16, 256));
  }
  EXPECT_EQ(matmul(unit, {a, b}).code({}), from_double(f16, HUGE_VAL));
  EXPECT_TRUE(fast_path_agrees(unit, {a, b}));
}

TEST(KernelFixed, ABitThatAFloatDropsStillBreaksATieInF16) {
  const Unit unit = find_instruction("H100", {.a = f16, .accumulator = f16});
  const Matrix a = matrix_of(f16, {{1, 0x1p-11, 0x1p-14}});
  const Matrix b = matrix_of(f16, {{1}, {1}, {0x1p-11}});
  EXPECT_EQ(matmul(unit, {a, b}).code({}), from_double(f16, 1 + 0x1p-10));
  EXPECT_TRUE(fast_path_agrees(unit, {a, b}));
}

TEST(KernelFixed, AgreesOnTheLeastCThatItTakes) {
  for (const Format& format : {bf16, e4m3}) {
    const Matrix zero(format, {1, 1, 1});
    for (int exponent = -90; exponent < -30; ++exponent) {
      const Matrix c = matrix_of(f32, {{std::ldexp(0x1.fffffep0, exponent)}});
      ASSERT_TRUE(fast_path_agrees(find_instruction("H100", format), {zero, zero, c})) << exponent;
    }
  }
}

TEST(KernelFixed, AgreesOnTheLargestSumsThatItTakes) {
  for (const char* gpu : {"H100", "MI300X"}) {
    for (const double large : {0x1.ep18, 0x1.ep20, 0x1.ep22}) {
      // The last products are zeros, which a grid beyond the lanes' range would make large.
      std::vector<double> row(256, large);
      row.back() = 0;
      const Matrix a = matrix_of(bf16, {row});
      const Matrix b = matrix_of(bf16, {std::vector<double>(256, 0x1.ep20)});
      const Matrix c = matrix_of(f32, {{0x1.fffffep48}});
      EXPECT_TRUE(fast_path_agrees(find_instruction(gpu, bf16), {a, b.view().transposed(), c})) << large;
    }
  }
}

TEST(KernelFixed, HandsSingleJobsToTheOtherKernels) {
  const Unit unit = find_instruction("H100", bf16);
  Random random("some jobs");
  Case drawn = random_case(random, unit, Values::moderate, {1, 19, 150}, 256 + 48);
  drawn.a.set_code({0, 9, 3}, from_double(bf16, 0x1p60));
  drawn.b.set_code({0, 270, 140}, from_double(bf16, 0x1p-120));
  drawn.c->set_code({0, 18, 70}, from_double(f32, -HUGE_VAL));
  EXPECT_TRUE(fast_path_agrees(unit, drawn.operands()));
}

TEST(KernelFixed, AgreesWhereANanIsInEveryRowOrColumn) {
  Random random("lines of NaNs");
  for (const Unit& unit : fixed_point_units()) {
    // An infinity must not pass for a NaN, and a line that is spared must not be filled.
    for (const double value : {std::nan(""), HUGE_VAL}) {
      Case drawn = random_case(random, unit, Values::moderate, {1, 17, 41},
                               random.one_in(6) ? 256 + unit.k : 2 * unit.k);
      Matrix& matrix = random.one_in(2) ? drawn.a : drawn.b;
      const MutableMatrixView lines =
          &matrix == &drawn.a ? matrix.mutable_view() : matrix.mutable_view().transposed();
      const auto last = static_cast<int>(std::min<Index>(2 * unit.k, lines.shape.columns)) - 1;
      for (Index line = 0; line < lines.shape.rows; ++line) {
        if (line != 15) lines.set_code({0, line, random.between(0, last)}, from_double(lines.format, value));
      }
      ASSERT_TRUE(fast_path_agrees(unit, drawn.operands())) << value;
    }
  }
}

TEST(KernelFixed, ReadsHalvesInEitherLayoutAndSeesTheirInfinities) {
  Random random("halves");
  for (const Format& format : {f16, bf16}) {
    for (const double value : {1.0, HUGE_VAL, -std::nan("")}) {
      Matrix a = random_matrix(random, format, {1, 32, 32});
      a.set_code({0, 5, 21}, from_double(format, value));
      const Unit unit = find_instruction("H100", format);
      EXPECT_TRUE(fast_path_agrees(unit, {a, a.view().transposed()})) << value;
      EXPECT_TRUE(fast_path_agrees(unit, {a.view().transposed(), a})) << value;
    }
  }
}

}  // namespace
}  // namespace tcnum::test
