// Compiles the kernels once for each instruction set: Highway includes this file again and again.
#include "kernel/simd/kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <vector>

#include "format/arithmetic.hpp"
#include "format/carrier.hpp"

#define HWY_WANT_AVX3_DL 1
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/simd/kernels.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// clang-format on

// The kernels need vectors of a fixed size, and instructions that round to an integer whatever the current
// mode.
#if (HWY_TARGET & (HWY_AVX3_DL | HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON)) != 0 && HWY_HAVE_FLOAT64

HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Each part uses only those before it. They have no include guards, as every target needs them anew.
// clang-format off
#include "kernel/simd/lanes-inl.hpp"
#include "kernel/simd/rounder-inl.hpp"
#include "kernel/simd/read-inl.hpp"
#include "kernel/simd/pack-inl.hpp"
#include "kernel/simd/products-inl.hpp"
#include "kernel/simd/survey-inl.hpp"
#include "kernel/simd/accumulator-inl.hpp"
#include "kernel/simd/nvidia-inl.hpp"
#include "kernel/simd/amd-inl.hpp"
#include "kernel/simd/ieee-inl.hpp"
// clang-format on

bool advance(const Job& job) {
  Accumulator accumulator(job);
  switch (job.recipe.method) {
    case Method::truncating: sum_truncating(job, accumulator); break;
    case Method::fused: sum_fused(job, accumulator); break;
    case Method::grouped: sum_grouped(job, accumulator); break;
    case Method::interleaved: sum_interleaved(job, accumulator); break;
    case Method::staged: sum_staged(job, accumulator); break;
    case Method::windowed: sum_windowed(job, accumulator); break;
    case Method::complemented: sum_complemented(job, accumulator); break;
    case Method::pairwise: sum_pairwise(job, accumulator); break;
    case Method::sequential: sum_sequential(job, accumulator); break;
    case Method::exact: sum_exact(job, accumulator); break;
    case Method::integer: sum_integers(job, accumulator); break;
  }
  return accumulator.store();
}

constexpr Kernels kernels{{}, lanes, pack_rows, pack_columns, advance};

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

#if HWY_ONCE
namespace tcnum::detail::simd {

std::span<const Kernels> supported_kernels() {
  static const std::vector<Kernels> supported = [] {
    std::vector<Kernels> list;
#if HWY_ARCH_X86 || HWY_ARCH_ARM_A64
    const auto offer = [&list](std::int64_t target, std::string_view name, const Kernels* kernels) {
      if (kernels == nullptr || (hwy::SupportedTargets() & target) == 0) return;
      list.push_back(*kernels);
      list.back().target = name;
    };
    offer(HWY_AVX3_DL, "avx512-icelake", HWY_CHOOSE_AVX3_DL(kernels));
    offer(HWY_AVX3, "avx512", HWY_CHOOSE_AVX3(kernels));
    offer(HWY_AVX2, "avx2", HWY_CHOOSE_AVX2(kernels));
    offer(HWY_SSE4, "sse4", HWY_CHOOSE_SSE4(kernels));
    offer(HWY_NEON, "neon", HWY_CHOOSE_NEON(kernels));
#endif
    return list;
  }();
  return supported;
}

}  // namespace tcnum::detail::simd
#endif
