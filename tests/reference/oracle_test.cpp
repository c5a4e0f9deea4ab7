// The reference, held to the oracle.
#include "oracle/oracle.hpp"

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "helpers/units.hpp"
#include "tcnum/tcnum.hpp"

namespace tcnum::test {
namespace {

::testing::AssertionResult oracle_agrees(const Unit& unit, const Case& drawn, const Schedule& schedule = {}) {
  auto result = same_bits(oracle::product(unit, drawn.operands(), schedule),
                          matmul(unit, drawn.operands(), schedule, {Backend::reference}));
  if (result) return result;
  return result << "with K = " << drawn.b.shape().rows << ", " << schedule << ", " << unit;
}

/// Usually one block or one instruction, as a later block would blur an earlier one's error.
Index short_k(Random& random, const Unit& unit) {
  return random.pick({unit.block_span(), unit.k, unit.k, random.between(1, 2 * unit.k)});
}

/// Some 64 products.
Shape small_shape(const Unit& unit) {
  return {1, unit.k <= 8 ? 3 : unit.k <= 16 ? 2 : 1, unit.k <= 32 ? 2 : 1};
}

void check_families(Random& random, const Unit& unit, std::span<const Values> families = all_values) {
  for (const Values values : families) {
    const Case drawn = random_case(random, unit, values, small_shape(unit), short_k(random, unit));
    ASSERT_TRUE(oracle_agrees(unit, drawn)) << values << " values";
  }
}

class WayOfSumming : public ::testing::TestWithParam<Summation> {};

TEST_P(WayOfSumming, MatchesTheOracleOnRandomModels) {
  for (int index = 0; index < cases(100); ++index) {
    Random random(to_string(GetParam()), index);
    ASSERT_NO_FATAL_FAILURE(check_families(random, random_unit(random, GetParam()))) << "unit " << index;
  }
}

TEST_P(WayOfSumming, MatchesTheOracleOnVariantsOfTheCatalog) {
  for (int index = 0; index < cases(15); ++index) {
    Random random("variant", index);
    ASSERT_NO_FATAL_FAILURE(check_families(random, random_variant(random, GetParam()))) << "unit " << index;
  }
}

INSTANTIATE_TEST_SUITE_P(, WayOfSumming, ::testing::ValuesIn(ways_of_summing),
                         [](const auto& each) { return to_string(each.param); });

TEST(Reference, MatchesTheOracleOnIntegerUnits) {
  for (int index = 0; index < cases(40); ++index) {
    Random random("integer", index);
    ASSERT_NO_FATAL_FAILURE(check_families(random, random_integer_unit(random))) << "unit " << index;
  }
}

TEST(Reference, MatchesTheOracleOnEveryUnitOfTheCatalog) {
  for (const auto& [name, unit] : catalog_units()) {
    Random random(name);
    ASSERT_NO_FATAL_FAILURE(check_families(random, unit, families_in_turn(random, 1))) << name;
  }
}

Unit any_unit(Random& random) {
  if (random.one_in(10)) return random_integer_unit(random);
  const Summation& way = random.pick_from(ways_of_summing);
  return random.one_in(2) ? random_unit(random, way) : random_variant(random, way);
}

TEST(Schedules, MatchTheOracle) {
  for (int index = 0; index < cases(1000); ++index) {
    Random random("schedule", index);
    const Unit unit = any_unit(random);
    const Index k = random.between(0, 24) * random.pick({1, 1, 4});
    const Values values = random.one_in(2) ? Values::moderate : random.pick_from(all_values);
    Case drawn = random_case(random, unit, values, {1, 1, 2}, k);
    if (random.one_in(4)) drawn.c = random_matrix(random, random.pick({f16, f32, f64, s32}), {1, 1, 1}, 0, 5);
    if (random.one_in(4)) drawn.c.reset();
    if (random.one_in(4)) drawn.bias = random_matrix(random, random.pick({bf16, f32, f64, s8}), {1, 1, 2});
    ASSERT_TRUE(oracle_agrees(unit, drawn, random_faulty_schedule(random, unit, k))) << "case " << index;
  }
}

TEST(Schedules, ConvertOperandsAsTheOracleDoes) {
  for (int index = 0; index < cases(400); ++index) {
    Random random("conversion", index);
    const Unit unit = random.one_in(4) ? Unit(find_instruction("A100", tf32)) : any_unit(random);
    Case drawn = random_case(random, unit, Values::moderate, {1, 2, 1}, random.between(1, 8));
    for (Matrix* matrix : {&drawn.a, &drawn.b, &*drawn.c}) {
      const int reach = random.pick({2, 2, 20});
      *matrix =
          random_matrix(random, random.pick({f32, f32, f64, bf16, s32}), matrix->shape(), -reach, reach);
    }
    Schedule schedule{.convert_overflow = static_cast<Overflow>(random.between(0, 3))};
    if (!random.one_in(4)) schedule.convert = random.pick_from(fixed_roundings);
    ASSERT_TRUE(oracle_agrees(unit, drawn, schedule)) << "case " << index;
  }
}

TEST(Schedules, ApplyAKernelsScalesAsTheOracleDoes) {
  for (int index = 0; index < cases(150); ++index) {
    Random random("scales", index);
    const Unit unit = any_unit(random);
    if (unit.model.scaling) continue;
    const Shape shape{random.between(1, 2), random.between(1, 3), 3};
    const Index side = random.pick({8, 12, 16});
    const Index blocks = random.between(1, 2) * random.between(1, 2);
    const Index k = side * blocks - (side == 12 ? 0 : random.between(0, 3));
    Case drawn = random_case(random, unit, Values::moderate, shape, k);
    const auto scales = [&](Index rows, Index columns) {
      return random_matrix(random, random.pick({f32, f64, ue8m0}),
                           {random.pick<Index>({1, shape.batches}), rows, columns});
    };
    if (!random.one_in(4))
      drawn.a_scale = scales(random.pick<Index>({1, shape.rows}), random.pick<Index>({1, blocks}));
    if (!random.one_in(4)) drawn.b_scale = scales(random.pick<Index>({1, blocks}), random.between(1, 3));
    const Schedule schedule{.split_k_size = random.pick<Index>({0, 0, 2 * side}),
                            .promote_every = random.pick<Index>({0, 0, 4}),
                            .alpha = random.pick({1.0, 0.7}),
                            .out = random.pick({f32, bf16})};
    ASSERT_TRUE(oracle_agrees(unit, drawn, schedule)) << "case " << index;
  }
}

}  // namespace
}  // namespace tcnum::test
