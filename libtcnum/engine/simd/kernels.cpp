// Compiles the kernels once for each instruction set: Highway includes this file again and again.
#include "engine/simd/kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "format/arithmetic.hpp"
#include "format/carrier.hpp"
#include "model/traits.hpp"
#include "support/float_environment.hpp"

// The kernels need vectors of a fixed size, and instructions that round to an integer whatever the current
// mode. Every other target is disabled, even those of a later Highway: if -march made one of them the
// baseline, Highway would leave out these as worse.
#define TCNUM_TARGETS (HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON)
#define HWY_DISABLED_TARGETS (~(TCNUM_TARGETS | HWY_EMU128 | HWY_SCALAR))
#define HWY_WANT_AVX3_DL 1
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/simd/kernels.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// clang-format on

#if (HWY_TARGET & TCNUM_TARGETS) != 0 && HWY_HAVE_FLOAT64

HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Each part uses only those before it. They have no include guards, as every target needs them anew.
// clang-format off
#include "engine/simd/lanes-inl.hpp"
#include "engine/simd/random-inl.hpp"
#include "engine/simd/rounder-inl.hpp"
#include "engine/simd/read-inl.hpp"
#include "engine/simd/products-inl.hpp"
#include "engine/simd/narrow-inl.hpp"
#include "engine/simd/pack-inl.hpp"
#include "engine/simd/scan-inl.hpp"
#include "engine/simd/chain-inl.hpp"
#include "engine/simd/accumulator-inl.hpp"
#include "engine/simd/nvidia-inl.hpp"
#include "engine/simd/wide-inl.hpp"
#include "engine/simd/amd-inl.hpp"
#include "engine/simd/native-inl.hpp"
#include "engine/simd/ieee-inl.hpp"
#include "engine/simd/thin-inl.hpp"
// clang-format on

bool advance(const Job& job) {
  JobAccumulator accumulator(job);
  switch (job.recipe.method) {
    case Method::truncating: sum_truncating(job, accumulator); break;
    case Method::fused: sum_fused(job, accumulator); break;
    case Method::wide: sum_wide(job, accumulator); break;
    case Method::grouped: sum_grouped(job, accumulator); break;
    case Method::interleaved: sum_interleaved(job, accumulator); break;
    case Method::staged: sum_staged(job, accumulator); break;
    case Method::windowed: sum_windowed(job, accumulator); break;
    case Method::complemented: sum_complemented(job, accumulator); break;
    case Method::pairwise: sum_pairwise(job, accumulator); break;
    case Method::sequential: sum_sequential(job, accumulator); break;
    case Method::exact: sum_exact(job, accumulator); break;
    case Method::integer: sum_integers(job, accumulator); break;
    case Method::float_chain: has_fma ? chain_floats(job, accumulator) : sum_exact(job, accumulator); break;
    case Method::double_chain: chain_doubles(job, accumulator); break;
  }
  return accumulator.store();
}

constexpr Kernels kernels{{}, lanes, pack_rows, pack_columns, advance, advance_thin};

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE
#if (HWY_ARCH_X86_64 || HWY_ARCH_ARM_A64) && (HWY_TARGETS & TCNUM_TARGETS) == 0
#warning \
    "Highway offers no SIMD target with this compiler and these flags, so only the slow reference will run"
#endif

namespace tcnum::detail::simd {

std::span<const Kernels> supported_kernels() {
  static std::array<Kernels, 5> list;  // Not on the heap, as mma() allocates nothing.
  static const std::size_t count = [] {
    std::size_t found = 0;
#if HWY_ARCH_X86 || HWY_ARCH_ARM_A64
    const auto offer = [&found](std::int64_t target, std::string_view name, const Kernels* kernels) {
      if (kernels == nullptr || (hwy::SupportedTargets() & target) == 0) return;
      list[found] = *kernels;
      list[found++].target = name;
    };
    offer(HWY_AVX3_DL, "avx512-icelake", HWY_CHOOSE_AVX3_DL(kernels));
    offer(HWY_AVX3, "avx512", HWY_CHOOSE_AVX3(kernels));
    offer(HWY_AVX2, "avx2", HWY_CHOOSE_AVX2(kernels));
    offer(HWY_SSE4, "sse4", HWY_CHOOSE_SSE4(kernels));
    offer(HWY_NEON, "neon", HWY_CHOOSE_NEON(kernels));
#endif
    return found;
  }();
  return {list.data(), count};
}

}  // namespace tcnum::detail::simd
#endif
