// What TileRunner and Epilogue do on the CPU, for one output in each thread.
#include "gemm/cuda/steps.hpp"
#include "kernel/cuda/operands.cuh"

namespace tcnum::detail::cuda {
namespace {

__device__ double value_at(const ValueView& values, const Position& at) {
  return values.carrier.widen(load(values.view, at));
}

__device__ double scale_of(const std::optional<ValueView>& scales, const Position& element) {
  if (!scales) return 1;
  return value_at(*scales,
                  {element.batch, element.row / scales->block_rows, element.column / scales->block_columns});
}

__device__ EpilogueInputs read_epilogue_inputs(const StoreJob& job, const Position& at) {
  EpilogueInputs inputs;
  if (job.scales) {
    inputs.a_scale = scale_of(job.scales->a, {at.batch, at.row, 0});
    inputs.b_scale = scale_of(job.scales->b, {at.batch, 0, at.column});
  }
  if (job.c) inputs.c = value_at(*job.c, at);
  if (job.bias) inputs.bias = value_at(*job.bias, at);
  return inputs;
}

}  // namespace

extern "C" __global__ void tcnum_start(const __grid_constant__ StartJob job) {
  const Index n = thread_index();
  if (n >= job.slab.size()) return;
  const Code given = load(job.c.view, job.slab.position(n));
  job.chain[n] =
      job.accumulator.widen(job.converts ? job.accumulator.narrow(job.c.carrier.widen(given)) : given);
}

extern "C" __global__ void tcnum_add(const __grid_constant__ AddJob job) {
  const Index n = thread_index();
  if (n >= job.slab.size()) return;
  if (!job.scales) {
    job.sum[n] = job.rule.registers().add(job.sum[n], job.part[n]);
    return;
  }
  const Position at = job.slab.position(n);
  job.sum[n] = job.rule(job.sum[n], job.part[n], scale_of(job.scales->a, {at.batch, at.row, job.k}),
                        scale_of(job.scales->b, {at.batch, job.k, at.column}));
}

extern "C" __global__ void tcnum_round(const __grid_constant__ RoundJob job) {
  const Index n = thread_index();
  if (n < job.count) job.values[n] = job.format.widen(job.format.narrow(job.values[n]));
}

extern "C" __global__ void tcnum_store(const __grid_constant__ StoreJob job) {
  const Index n = thread_index();
  if (n >= job.slab.size()) return;
  const Position at = job.slab.position(n);
  const double value =
      job.epilogue ? (*job.epilogue)(job.sums[n], read_epilogue_inputs(job, at)) : job.sums[n];
  store(job.d, at,
        job.nan && std::isnan(value) ? *job.nan : job.out.narrow(value, conversion_at(job.how, at)));
}

}  // namespace tcnum::detail::cuda
