// The GPU follows every schedule, however the work is cut.
#include <dlfcn.h>

#include "engine/cuda/fixture.hpp"
#include "ops/gemm/cuda/backend.hpp"
#include "plan/bind.hpp"

namespace tcnum::test {
namespace {

using CudaSchedule = OnGpu;

Unit rounding_stochastically(Unit unit) {
  unit.model.accumulation.rounding = Rounding::stochastic;
  return unit;
}

Unit unit_to_schedule(Random& random) {
  const Unit unit = random_variant(random, way_of_gpu(random));
  return random.one_in(2)   ? unit
         : random.one_in(2) ? rounding_stochastically(unit)
                            : random_unit(random, way_of_gpu(random));
}

TEST_F(CudaSchedule, RandomSchedules) {
  Random random("schedules");
  for (int i = 0; i < cases(150); ++i) {
    const Unit unit = unit_to_schedule(random);
    const Index k = random.between(0, 4 * unit.k);
    const Shape shape{random.between(1, 2), random_rows(random), random.between(1, 6)};
    Case drawn =
        random_case(random, unit, random.pick({Values::moderate, random.pick_from(all_values)}), shape, k);
    if (random.one_in(3)) drawn.bias = random_matrix(random, random_format(random), {1, 1, shape.columns});
    Schedule schedule = random_faulty_schedule(random, unit, k);
    schedule.epilogue = random.pick({EpilogueOrder::fused_alpha, EpilogueOrder::fused_beta,
                                     EpilogueOrder::late_c, EpilogueOrder::late_bias});
    if (random.one_in(4)) schedule.out_rounding = Rounding::stochastic;
    schedule.seed = random.bits();
    schedule.row_offset = random.between(0, 9);
    schedule.column_offset = random.between(0, 9);
    ASSERT_TRUE(gpu_agrees(unit, drawn.operands(), schedule));
  }
}

TEST_F(CudaSchedule, PromotionInEveryKernel) {
  Random random("promotion");
  for (const Unit& unit :
       std::initializer_list<Unit>{hopper(e4m3), hopper(bf16), find_instruction("MI300X", e4m3fnuz),
                                   rounding_stochastically(hopper())}) {
    for (const Values values : families_in_turn(random, 1)) {
      const Case drawn =
          random_case(random, unit, values, {1, random_rows(random), 5}, random.between(200, 300));
      ASSERT_TRUE(gpu_agrees(unit, drawn.operands(), {.promote_every = 64})) << values;
    }
  }
}

TEST_F(CudaSchedule, EveryReductionOfAnyNumberOfSplits) {
  Random random("reductions");
  const Unit unit = rounding_stochastically(hopper());
  for (const Reduction reduction :
       {Reduction::in_order, Reduction::reversed, Reduction::tree, Reduction::in_place, Reduction::serial,
        Reduction::halves, Reduction::reversed_tree, Reduction::in_fours}) {
    for (Index splits = 1; splits <= 9; ++splits) {
      const Case drawn = random_case(random, unit, Values::moderate, {1, 3, 4}, 16 * splits);
      ASSERT_TRUE(gpu_agrees(unit, drawn.operands(),
                             {.split_k_size = 16, .partial_format = f16, .reduction = reduction}));
    }
  }
}

TEST_F(CudaSchedule, KernelsAreLoadedAgainAfterTheContextIsReset) {
  if (cuda_devices().front() != "emulated GPU")
    GTEST_SKIP() << "needs emulator: a reset would disturb this card's other work";
  const Matrix x = matrix_of(f16, {{3}});
  ASSERT_TRUE(gpu_agrees(hopper(), {x, x}));
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  reinterpret_cast<int (*)(int)>(dlsym(driver, "cuDevicePrimaryCtxReset_v2"))(0);
  EXPECT_TRUE(gpu_agrees(hopper(), {x, x}));
}

TEST_F(CudaSchedule, OperandsAreConvertedOnTheDevice) {
  Random random("conversion");
  for (int i = 0; i < cases(40); ++i) {
    const Unit unit =
        random.one_in(2) ? hopper(random.pick({f16, tf32, e4m3})) : rounding_stochastically(hopper());
    const auto draw = [&](Index rows, Index columns) {
      return random_matrix(random, random.pick({f64, f32, f32, bf16}), {random.between(1, 2), rows, columns},
                           -12, 10);
    };
    const Case drawn{draw(4, 20), draw(20, 5), draw(4, 5)};
    Schedule schedule{.convert_overflow = random.pick({Overflow::ieee, Overflow::saturate}),
                      .seed = random.bits()};
    if (i % 3 != 0) schedule.convert = i % 3 == 1 ? Rounding::stochastic : random.pick_from(fixed_roundings);
    ASSERT_TRUE(gpu_agrees(unit, drawn.operands(), schedule));
  }
}

TEST_F(CudaSchedule, KernelScalesOfEveryGrain) {
  Random random("scales");
  const std::pair<Shape, Shape> grains[] = {{{1, 1, 1}, {1, 1, 1}},
                                            {{2, 6, 1}, {1, 1, 8}},
                                            {{1, 6, 3}, {2, 3, 2}},
                                            {{1, 3, 1}, {1, 3, 8}},
                                            {{1, 6, 3}, {1, 3, 8}}};
  for (const auto& [a_scales, b_scales] : grains) {
    for (const Schedule& schedule :
         {Schedule{}, Schedule{.split_k_size = 64, .alpha = 0.3, .beta = -1.7, .out = bf16}}) {
      Case drawn = random_case(random, hopper(e4m3), Values::moderate, {2, 6, 8}, 96);
      drawn.a_scale = random_matrix(random, f32, a_scales);
      drawn.b_scale = random_matrix(random, f64, b_scales);
      drawn.bias = random_matrix(random, bf16, {1, 6, 1});
      ASSERT_TRUE(gpu_agrees(hopper(e4m3), drawn.operands(), schedule));
    }
  }
}

TEST_F(CudaSchedule, ResultsOfSeveralTiles) {
  Random random("tiles");
  for (int i = 0; i < cases(2); ++i) {
    const Unit unit = i < 2 ? hopper() : random_variant(random, way_of_gpu(random));
    const Case drawn =
        random_case(random, unit, Values::patchwork,
                    {2, i % 2 == 0 ? random.between(129, 150) : 16, random.between(65, 140)}, 40);
    ASSERT_TRUE(gpu_agrees(unit, drawn.operands()));
  }
}

TEST_F(CudaSchedule, SlabsAndPassesChangeNoBit) {
  Random random("slabs");
  for (int i = 0; i < cases(12); ++i) {
    const Unit unit = unit_to_schedule(random);
    const Index k = 4 * unit.k + 1;
    const Case drawn = random_case(random, unit, Values::patchwork, {2, 19, 6}, k);
    const Schedule schedule = i % 3 == 0 ? random_schedule(random, unit, k)
                                         : Schedule{.promote_every = i % 3 == 1 ? 2 * unit.k : 0};
    const detail::Problem problem = detail::bind(unit, drawn.operands(), schedule);
    Matrix d(problem.out, problem.shape);
    detail::cuda::run(problem, {}, d.mutable_view(),
                      {.slab_side = i % 2 == 0 ? 5 : 4096, .packed_bytes = 1, .general_products = 1});
    ASSERT_TRUE(same_bits(by_reference(unit, drawn.operands(), schedule), d)) << to_string(unit) << "\n"
                                                                              << to_string(schedule);
  }
}

TEST_F(CudaSchedule, EmptyShapes) {
  Random random("empty");
  for (const Shape& shape : {Shape{0, 2, 2}, Shape{1, 0, 2}, Shape{1, 2, 0}, Shape{1, 2, 2}}) {
    const Case drawn{Matrix(f16, {shape.batches, shape.rows, 0}), Matrix(f16, {1, 0, shape.columns}),
                     random_matrix(random, f32, shape)};
    EXPECT_TRUE(gpu_agrees(hopper(), drawn.operands()));
  }
}

TEST_F(CudaSchedule, ProgressRisesToOneAndCanCancel) {
  Random random("progress");
  const Case drawn = random_case(random, hopper(), Values::moderate, {1, 2, 2}, 64);
  const Schedule in_four{.split_k_size = 16, .partial_format = f16};
  std::vector<double> seen;
  double stop_at = 2;
  const Execution watched{.backend = Backend::cuda, .progress = [&](double done) {
                            seen.push_back(done);
                            return done < stop_at;
                          }};
  matmul(hopper(), drawn.operands(), in_four, watched);
  EXPECT_EQ(seen, (std::vector{0.25, 0.5, 0.75, 1.0}));

  seen.clear();
  stop_at = 0.5;
  EXPECT_THROW(matmul(hopper(), drawn.operands(), in_four, watched), Cancelled);
  EXPECT_EQ(seen, (std::vector{0.25, 0.5}));
  EXPECT_TRUE(gpu_agrees(hopper(), drawn.operands()));
}

}  // namespace
}  // namespace tcnum::test
