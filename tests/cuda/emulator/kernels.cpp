// The kernels' own source, compiled for the host.
#include "kernels.hpp"

#include "intrinsics.hpp"

// The intrinsics must come first.
#include "engine/cuda/fast.cu"
#include "engine/cuda/general.cu"
#include "ops/gemm/cuda/steps.cu"

namespace tcnum::test {
namespace {

template <class Job>
void run_grid(void (*kernel)(Job), unsigned blocks, unsigned threads, const void* job) {
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) kernel(*static_cast<const Job*>(job));
  }
}

template <auto kernel>
void emulate(unsigned blocks, unsigned threads, const void* job) {
  run_grid(kernel, blocks, threads, job);
}

}  // namespace

EmulatedKernel find_emulated_kernel(std::string_view name) {
  namespace cuda = detail::cuda;
  if (name == "tcnum_general") return emulate<cuda::tcnum_general>;
  if (name == "tcnum_pack") return emulate<cuda::tcnum_pack>;
  if (name == "tcnum_fast_truncating") return emulate<cuda::tcnum_fast_truncating>;
  if (name == "tcnum_fast_rounding") return emulate<cuda::tcnum_fast_rounding>;
  if (name == "tcnum_steps") return emulate<cuda::tcnum_steps>;
  return nullptr;
}

}  // namespace tcnum::test
