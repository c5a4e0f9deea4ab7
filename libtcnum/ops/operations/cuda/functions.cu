#include "engine/cuda/operands.cuh"
#include "ops/operations/cuda/functions.hpp"
#include "scalar/special.hpp"
#include "scalar/stored_code.hpp"

namespace tcnum::detail::cuda {
namespace {

__device__ float evaluate(SpecialFunction function, float x) {
  switch (function) {
    case SpecialFunction::ex2: return special::ex2(x);
    case SpecialFunction::rcp: return special::rcp(x);
    case SpecialFunction::rsqrt: return special::rsqrt(x);
    case SpecialFunction::lg2: return special::lg2(x);
    case SpecialFunction::sqrt: return special::sqrt(x);
    case SpecialFunction::tanh: return special::tanh(x);
    case SpecialFunction::sin: return special::sin(x);
    default: return special::cos(x);
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_function(const __grid_constant__ FunctionJob job) {
  if (thread_index() >= job.slab.size()) return;
  const Position at = job.slab.position(thread_index());
  const auto x = static_cast<float>(job.x_format.widen(load(job.x, at)));
  store(job.y, at, stored_code(job.y_format, evaluate(job.function, x)));
}

}  // namespace tcnum::detail::cuda
