// The GPU gives the reference's bits for every fused unit.
#include <algorithm>

#include "cuda/fixture.hpp"
#include "engine/cuda/fast.hpp"
#include "model/traits.hpp"

namespace tcnum::test {
namespace {

using CudaArithmetic = OnGpu;

std::vector<NamedUnit> fused_catalog_units() {
  std::vector<NamedUnit> units = catalog_units();
  std::erase_if(units, [](const NamedUnit& named) {
    return !std::holds_alternative<Fused>(named.unit.model.summation);
  });
  return units;
}

::testing::AssertionResult agrees_on(Random& random, const Unit& unit, Values values) {
  const Shape shape{1, random.between(4, 12), random.between(4, 12)};
  const Case drawn = random_case(random, unit, values, shape, random.between(1, 2 * unit.k + 3));
  return gpu_agrees(unit, drawn.operands()) << "\nvalues: " << to_string(values);
}

TEST(CudaFastKernel, TakesEveryFusedUnitOfNvidia) {
  for (const Architecture& architecture : architectures()) {
    for (const Instruction& row : architecture.instructions) {
      if (architecture.vendor != Vendor::nvidia || !std::holds_alternative<Fused>(row.model.summation) ||
          detail::acts_at_instructions(row.model.accumulation))
        continue;
      EXPECT_TRUE(detail::cuda::fast_rule(row)) << architecture.name << " " << row.name;
    }
  }
}

TEST_F(CudaArithmetic, CommonUnitsOnEveryFamilyOfValues) {
  Random random("common");
  for (const Unit& unit : std::initializer_list<Unit>{
           hopper(f16), hopper(bf16), hopper(tf32), hopper(e4m3), find_instruction("A100", f16),
           find_instruction("A100", bf16), find_instruction("V100", f16),
           find_instruction("H100", {.a = f16, .accumulator = f16}),
           find_instruction("H100", {.a = bf16, .sparse = true}),
           find_instruction("B200", {.a = e5m2, .scale = ue8m0})}) {
    for (const Values values : all_values) {
      for (int i = 0; i < cases(1); ++i) ASSERT_TRUE(agrees_on(random, unit, values));
    }
  }
}

TEST_F(CudaArithmetic, EveryFusedUnitOfTheCatalog) {
  for (const NamedUnit& named : fused_catalog_units()) {
    Random random(named.name);
    for (int i = 0; i < cases(1); ++i) {
      ASSERT_TRUE(agrees_on(random, named.unit, i == 0 ? Values::patchwork : random.pick_from(all_values)))
          << named.name;
    }
  }
}

TEST_F(CudaArithmetic, VariantsOfRealUnits) {
  Random random("variants");
  for (int i = 0; i < cases(100); ++i)
    ASSERT_TRUE(agrees_on(random, random_variant(random, Fused{}), random.pick_from(all_values)));
}

TEST_F(CudaArithmetic, RandomUnits) {
  Random random("units");
  for (int i = 0; i < cases(200); ++i)
    ASSERT_TRUE(agrees_on(random, random_unit(random, Fused{}), random.pick_from(all_values)));
}

TEST_F(CudaArithmetic, RandomUnitsAtTheEdgesOfTheFastKernel) {
  Random random("edges");
  for (int done = 0; done < cases(100);) {
    Unit unit = random_unit(random, Fused{});
    Model& model = unit.model;
    model.multiplication = {.operand_subnormals = model.multiplication.operand_subnormals};
    model.summation = Fused{random.pick({0, 1, 37, 38, random.between(2, 36)}),
                            std::get<Fused>(model.summation).exponent_floor};
    model.accumulation.rounding = random.pick({Rounding::rz, Rounding::rne});
    model.accumulation.addend_subnormals = model.accumulation.result_subnormals = Subnormals::keep;
    if (!detail::cuda::fast_rule(unit)) continue;
    ASSERT_TRUE(agrees_on(random, unit, random.pick_from(all_values)));
    ++done;
  }
}

TEST_F(CudaArithmetic, StochasticRoundingsDrawTheSameNumbers) {
  Random random("stochastic");
  for (int i = 0; i < cases(70); ++i) {
    Unit unit = random.one_in(2) ? random_unit(random, Fused{}) : random_variant(random, Fused{});
    Model& model = unit.model;
    model.seed = random.bits();
    const int steps = i % 7 + 1;
    if ((steps & 1) != 0) model.multiplication = {.format = bf16, .rounding = Rounding::stochastic};
    if ((steps & 2) != 0) std::get<Fused>(model.summation).alignment_rounding = Rounding::stochastic;
    if ((steps & 4) != 0) model.accumulation.rounding = Rounding::stochastic;
    ASSERT_TRUE(agrees_on(random, unit, random.pick({Values::moderate, Values::patchwork})));
  }
}

TEST_F(CudaArithmetic, OnlyOutputsInDoubtLeaveTheFastKernel) {
  Random random("doubt");
  Case drawn = random_case(random, hopper(), Values::moderate, {1, 5, 7}, 48);
  drawn.a.set_code({0, 2, 3}, 0x7E01);
  Matrix d(f32, {1, 5, 7});
  EXPECT_EQ(matmul_into(d.mutable_view(), hopper(), drawn.operands(), {}, {Backend::cuda}).reference_blocks,
            0);

  Unit propagating = hopper();
  propagating.model.nans.rule = NanRule::propagate;
  EXPECT_EQ(
      matmul_into(d.mutable_view(), propagating, drawn.operands(), {}, {Backend::cuda}).reference_blocks,
      7 * 3);
  EXPECT_TRUE(same_bits(by_reference(propagating, drawn.operands()), d));
}

}  // namespace
}  // namespace tcnum::test
