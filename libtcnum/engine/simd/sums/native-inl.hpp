// The sums that the processor has instructions for: IEEE 754's multiply-adds, and integers.
#if defined(TCNUM_NATIVE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_NATIVE_INL
#undef TCNUM_NATIVE_INL
#else
#define TCNUM_NATIVE_INL
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/simd/sums/accumulator-inl.hpp"
#include "engine/simd/sums/narrow-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

inline int hardware_rounding(Rounding rounding) {
  return rounding == Rounding::rne  ? FE_TONEAREST
         : rounding == Rounding::rz ? FE_TOWARDZERO
         : rounding == Rounding::rd ? FE_DOWNWARD
                                    : FE_UPWARD;
}

HWY_NOINLINE inline void chain_floats(const Job& job, JobAccumulator& accumulator) {
  prefetch_ahead<row_piece_bytes>(job, 0, job.depth);
  CellsOf<float> c;
  to_floats(job, accumulator.c, c);
  {
    const FloatEnvironment environment(hardware_rounding(job.recipe.model.accumulation.rounding));
    add_narrow_products(job, 0, job.depth, c);
  }
  to_doubles(job, c, accumulator.c);
}

HWY_NOINLINE inline void add_products_by_libm(const Job& job, Cells& c) {
  const int width = job.b.vectors * lanes;
  for (int n = 0; n < job.a.rows * width; ++n) {
    for (int k = 0; k < job.depth; ++k)
      c.data[n] = std::fma(job.a.values[n / width][k], job.b.values[k * width + n % width], c.data[n]);
  }
}

HWY_NOINLINE inline void chain_doubles(const Job& job, JobAccumulator& accumulator) {
  const FloatEnvironment environment(hardware_rounding(job.recipe.model.accumulation.rounding));
  if (!has_fma) return add_products_by_libm(job, accumulator.c);
  // This much of B stays in the first-level cache for the later rows.
  constexpr int stretch = 64;
  for (int first = 0; first < job.depth; first += stretch) {
    prefetch_ahead<row_piece_bytes>(job, first, first + stretch);
    add_products(job, first, std::min(stretch, job.depth - first), accumulator.c);
  }
}

HWY_NOINLINE inline void add_float_blocks(const Job& job, const Sequential& way, CellsOf<float>& c) {
  if (way.from_addend) return add_narrow_products(job, 0, job.depth, c);
  const auto add = [](CellsOf<float>& sums, const CellsOf<float>& terms) TCNUM_LANES {
    for (int i = 0; i < 2 * panel_rows; ++i) sums.set(i, sums[i] + terms[i]);
  };
  for (int k = 0; k < job.depth;) {
    CellsOf<float> total{};
    for (int chain = 0; chain < way.chains; ++chain, k += job.recipe.group) {
      if (chain == 0) {
        add_narrow_products(job, k, job.recipe.group, total);
        continue;
      }
      CellsOf<float> later{};
      add_narrow_products(job, k, job.recipe.group, later);
      add(total, later);
    }
    add(c, total);
  }
}

/// For a job in which nothing is subnormal or overflows.
HWY_NOINLINE inline void sum_sequential_in_floats(const Job& job, const Sequential& way,
                                                  JobAccumulator& accumulator) {
  prefetch_ahead<row_piece_bytes>(job, 0, job.depth);
  CellsOf<float> c;
  to_floats(job, accumulator.c, c);
  {
    const FloatEnvironment environment(FE_TONEAREST);
    add_float_blocks(job, way, c);
  }
  to_doubles(job, c, accumulator.c);
}

HWY_NOINLINE inline void sum_integers(const Job& job, JobAccumulator& accumulator) {
  const Model& model = job.recipe.model;
  const Accumulation& how = model.accumulation;
  const Doubles least = splat(-static_cast<double>(how.format.sign_mask()));
  const Doubles most = splat(static_cast<double>(how.format.max_code()));
  Cells& c = accumulator.c;
  Cells sums;
  const auto add_sums = [&](int products) TCNUM_LANES {
    // Bits are packed as signs, whose products sum to their number less twice the differences.
    const bool counts_differences = model.multiplication.exclusive_or;
    for (int i = 0; i < accumulator.count(); ++i)
      c.set(i, c[i] + (counts_differences ? (splat(products) - sums[i]) * splat(0.5) : sums[i]));
  };

  const int growth = model.a.bits() + model.b.bits() + std::bit_width(unsigned{max_depth});
  const bool stays_within =
      how.format.is_signed && std::max(accumulator.ceiling(), growth) < how.format.fraction_bits;
  if (how.overflow != Overflow::wrap && !stays_within) {
    return accumulator.for_each_block([&](int first) HWY_ATTR {
      sum_products(job, first, job.recipe.span, sums);
      add_sums(job.recipe.span);
      for (int i = 0; i < accumulator.count(); ++i)
        c.set(i, hn::Min(hn::Max(c[i], least), most) + hn::Zero(df));
    });
  }

  prefetch_ahead<row_piece_bytes>(job, 0, job.depth);
  if (job.recipe.narrow == Narrow::integer_pairs) {
    CellsOf<std::int32_t> words{};
    add_narrow_products(job, 0, (job.depth + 1) / 2, words);
    to_doubles(job, words, sums);
  } else {
    sum_products(job, 0, job.depth, sums);
  }
  add_sums(job.depth);
  const int bits = how.format.bits();
  for (int i = 0; !stays_within && i < accumulator.count(); ++i)
    c.set(i, hn::NegMulAdd(hn::Floor((c[i] - least) * splat(power_of_two(-bits))), splat(power_of_two(bits)),
                           c[i]));
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
