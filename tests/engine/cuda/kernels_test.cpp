// Attention, convolution and the special functions give the CPU's bits on the GPU.
#include <cmath>

#include "engine/cuda/fixture.hpp"
#include "ops/attention/cuda/attention.hpp"
#include "ops/convolution/cuda/convolution.hpp"
#include "tcnum/operations.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::test {
namespace {

using CudaKernels = OnGpu;

/// A real kernel's steps, on small tiles and with a few of them changed.
AttentionPrediction attention_kernel_for(Random& random, const AttentionOperands& operands) {
  const Format& format = operands.q.format;
  AttentionCall call = call_of(operands);
  call.in = format;
  call.kernels = format == f32 ? "efficient" : random.pick({"cudnn", "flash", "efficient", "flash3"});
  AttentionPrediction made = Profile(random.pick({"H100", "H100", "A100"})).predict_attention(call);
  AttentionSchedule& schedule = made.schedule;
  schedule.key_tile = 32;
  schedule.key_slice = schedule.key_slice > 0 ? 16 : 0;
  schedule.query_tile = random.pick({4, 16});
  schedule.splits = random.pick({1, 1, 3});
  if (random.one_in(4)) schedule.output_sum = static_cast<OutputSum>(random.between(0, 2));
  if (format != f32 && random.one_in(4)) made.unit = find_instruction("MI300X", format);
  if (format == f16 && random.one_in(4)) made.unit = find_instruction("H100", {.a = f16, .accumulator = f16});
  return made;
}

TEST_F(CudaKernels, Attention) {
  for (int index = 0; index < cases(60); ++index) {
    Random random("attention on the GPU", index);
    const Format format = random.pick({f16, bf16, bf16, f32});
    const Index groups = random.between(1, 2);
    const Index head = Index{8} * random.between(1, 5);
    const Index keys = random.between(2, 100);
    const Matrix q =
        random_matrix(random, format, {groups * random.between(1, 2), random.pick({1, 1, 3, 20}), head});
    const Matrix k = random_matrix(random, format, {groups, keys, head});
    Matrix v = random_matrix(random, format, {groups, keys, 8});
    if (random.one_in(5)) v.set_code({0, 1, 0}, from_double(format, HUGE_VAL));
    const Matrix mask = random_matrix(random, random.pick({format, Format::integer(1, false)}),
                                      {1, random.pick({Index{1}, q.shape().rows}), keys});
    AttentionOperands operands{q, k, v, {}, random.one_in(2)};
    if (operands.causal) operands.query_offset = random.between(-1, static_cast<int>(keys));
    if (random.one_in(3)) operands.mask = mask;
    const AttentionPrediction made = attention_kernel_for(random, operands);
    const Matrix sinks = random_matrix(random, random.pick({format, f32}), {1, 1, q.shape().batches});
    if (random.one_in(3)) operands.window = random.between(1, 40);
    if (random.one_in(3)) operands.softcap = random.pick({0.5, 30.0});
    if (random.one_in(3)) operands.sinks = sinks;

    const Shape shape = attention_shape(operands);
    AttentionResult expected{{format, shape}, {f32, {shape.batches, shape.rows, 1}}};
    AttentionResult actual = expected;
    const AttentionReport on_cpu = attention_into(expected.o.mutable_view(), expected.lse.mutable_view(),
                                                  made.unit, operands, made.schedule);
    const AttentionReport on_gpu = detail::cuda::attend(
        {made.unit, operands, made.schedule}, {.cuda = {.avoid_fp64 = random.one_in(2)}},
        actual.o.mutable_view(), actual.lse.mutable_view(), {.slab_side = random.pick({30, 4096, 4096})});
    ASSERT_TRUE(same_bits(expected.o, actual.o)) << index;
    ASSERT_TRUE(same_bits(expected.lse, actual.lse)) << index;
    ASSERT_EQ(on_gpu.note(), on_cpu.note()) << index;
  }
}

TEST_F(CudaKernels, AttentionInDeviceMemoryMayReplaceItsQueries) {
  Random random("attention in place");
  const Matrix x = random_matrix(random, bf16, {2, 20, 16});
  detail::cuda::Session session({});
  const MatrixView placed = session.to_device(x);
  EXPECT_TRUE(fails_with(
      [&] {
        attention_into(writable(placed), {}, hopper(bf16), {placed, x, placed}, {}, in_device_memory());
      },
      {"K is not in the memory"}));
  attention_into(writable(placed), {}, hopper(bf16), {placed, placed, placed}, {}, in_device_memory());
  EXPECT_TRUE(same_bits(attention(hopper(bf16), {x, x, x}).o, session.to_host(placed)));
}

TEST_F(CudaKernels, Convolution) {
  for (int index = 0; index < cases(30); ++index) {
    Random random("convolution on the GPU", index);
    const Index groups = random.between(1, 2);
    const Index channels = random.between(1, 20);
    const ConvolutionGeometry geometry{{4, 5},
                                       {random.between(1, 3), 2},
                                       {random.between(1, 2)},
                                       {random.between(0, 1)},
                                       {1, random.between(1, 2)},
                                       groups};
    const Matrix x = random_matrix(random, random.pick({f16, f32}), {2, groups * channels, 20});
    const Matrix w =
        random_matrix(random, f16, {groups * random.pick({3, 17}), channels, 2 * geometry.filter[0]});
    const Matrix bias = random_matrix(random, f16, {1, 1, w.shape().batches});
    const ConvolutionOperands operands{x, w, geometry, bias};
    const Unit& unit = find_instruction(random.pick({"H100", "A100", "MI300X"}), f16);
    ConvolutionSchedule schedule{random.pick({0, 16}),
                                 random.one_in(4),
                                 random.one_in(3),
                                 {.addend = random.pick({Addend::chain, Addend::epilogue})}};
    if (random.one_in(4)) schedule.regions = {{{0, 1, 3}, {1, 2, 4}, {.split_k_size = 16}}};
    const Matrix expected = convolve(unit, operands, schedule);
    Matrix y(f32, expected.shape());
    detail::cuda::convolve(y.mutable_view(), unit, operands, schedule, {},
                           {.slab_side = random.pick({12, 4096, 4096})});
    ASSERT_TRUE(same_bits(expected, y)) << index;
    if (index == 0) {
      ASSERT_TRUE(same_bits(expected, convolve(unit, operands, schedule, {Backend::cuda})));
    }
  }
}

TEST_F(CudaKernels, SpecialFunctions) {
  Random random("functions on the GPU");
  for (const Operation& operation : operations()) {
    if (!operation.name.starts_with("sfu.")) continue;
    for (const Format& format : {f32, f16, bf16}) {
      Matrix x(format, {2, 3, cases(500)});
      for_each_position(x.shape(), [&](const Position& at) { x.set_code(at, random.bits()); });
      ASSERT_TRUE(same_bits(apply_operation(operation.name, {x}),
                            apply_operation(operation.name, {x}, {}, {Backend::cuda})))
          << operation.name;
    }
  }
  const Matrix x(f32, {1, 1, 4});
  EXPECT_TRUE(
      fails_with([&] { apply_operation("softmax", {x}, {}, {Backend::cuda}); }, {"softmax runs on the CPU"}));
}

}  // namespace
}  // namespace tcnum::test
