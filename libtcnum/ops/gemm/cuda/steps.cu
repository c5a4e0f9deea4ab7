// What TileRunner does on the CPU, for one output in each thread.
#include "engine/cuda/operands.cuh"
#include "ops/gemm/cuda/steps.hpp"

namespace tcnum::detail::cuda {
namespace {

__device__ double scale_of(bool is_named, const std::optional<BlockScales>& scales, const Position& element) {
  return is_named ? scales->carrier.widen(load(scales->view, scales->place(element))) : 1;
}

__device__ void run_step(const StepsJob& job, const PlanStep& step, const Carrier& to, Index n) {
  const Position at = job.slab.position(n);
  const Registers r(step.format);
  double* const own = job.stack + step.level * job.slab.size() + n;
  const auto value = [&](const Scaled& x) {
    if (x.value <= Scaled::Value::above) return own[x.value == Scaled::Value::above ? job.slab.size() : 0];
    const ValueView& addend = x.value == Scaled::Value::c ? *job.c : *job.bias;
    return addend.carrier.widen(load(addend.view, at));
  };
  const auto factor = [&](const Scaled& x) {
    return job.constants.factor(r, x,
                                scale_of(x.a_scale, job.a_scale, {at.batch, at.row, step.segment.begin}),
                                scale_of(x.b_scale, job.b_scale, {at.batch, step.segment.begin, at.column}));
  };
  const auto product = [&](const Scaled& x) { return r.multiply(factor(x), r.load(value(x))); };
  const auto rounded = [&] {
    return to.narrow(*own, conversion_at(job.constants.conversion(step), job.constants.origin + at));
  };
  switch (step.action) {
    case Action::start:
      *own = step.x.value == Scaled::Value::c ? to.widen(to.narrow(value(step.x))) : 0;
      break;
    case Action::add: *own = r.add(*own, own[job.slab.size()]); break;
    case Action::scale: *own = product(step.x); break;
    case Action::multiply_add:
      *own = r.multiply_add(factor(step.x), r.load(value(step.x)), product(step.y));
      break;
    case Action::round: *own = to.widen(rounded()); break;
    case Action::store:
      store(job.d, at, job.constants.nan && std::isnan(*own) ? *job.constants.nan : rounded());
      break;
    case Action::chain: break;
  }
}

}  // namespace

extern "C" __global__ void tcnum_steps(const __grid_constant__ StepsJob job) {
  const Index n = thread_index();
  for (int i = 0; n < job.slab.size() && i < job.count; ++i) run_step(job, job.steps[i], job.carriers[i], n);
}

}  // namespace tcnum::detail::cuda
