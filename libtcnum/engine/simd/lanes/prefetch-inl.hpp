// Fetching what later jobs will read.
#if defined(TCNUM_PREFETCH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_PREFETCH_INL
#undef TCNUM_PREFETCH_INL
#else
#define TCNUM_PREFETCH_INL
#endif

#include <cstddef>

#include "engine/simd/lanes/lanes-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

template <Index bytes>
HWY_INLINE void prefetch(const void* first) {
  constexpr Index line = 64;
  unrolled<bytes / line>(
      [&](int i) TCNUM_LANES { __builtin_prefetch(static_cast<const std::byte*>(first) + i * line, 0, 2); });
}

/// Fetches the part of what lies ahead that goes with the k from `begin` to `end`. It is spread over the job
/// in one share for each row.
template <Index piece_bytes, class AnyJob>
HWY_INLINE void prefetch_ahead(const AnyJob& job, Index begin, Index end) {
  constexpr Index k_per_share = max_depth / panel_rows;
  constexpr Index share_bytes = piece_bytes / panel_rows;
  const Ahead& ahead = job.ahead;
  // divide_up() compiles to more instructions, which every block would run.
  for (Index share = (begin + k_per_share - 1) / k_per_share; share * k_per_share < end; ++share) {
    if (ahead.accumulators != nullptr)
      prefetch<panel_columns * sizeof(double)>(ahead.accumulators + share * job.stride);
    if (ahead.rows != nullptr) prefetch<share_bytes>(ahead.rows + share * share_bytes);
  }
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
