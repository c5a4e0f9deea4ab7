// Blocks whose products are cut by conversion: each is exact in f32, and an integer keeps its whole steps.
#if defined(TCNUM_FIXED_CONVERTED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_FIXED_CONVERTED_INL
#undef TCNUM_FIXED_CONVERTED_INL
#else
#define TCNUM_FIXED_CONVERTED_INL
#endif

#include <algorithm>

#include "engine/simd/fixed/grids-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

/// A quad's open block. The products take all the registers, so between two runs it is in memory.
struct OpenBlock {
  TCNUM_UNSET(OpenBlock)

  Quad<std::int32_t> sums;
  Quad<std::int32_t> shifts;
  Bytes tops;  ///< The largest sums of two tags so far in the next block.
};

/// Adds `count` products, and meanwhile scans as many later tags.
template <int count>
HWY_INLINE void convert_products(ValueCursor<float> from, TagCursor ahead, int strip, OpenBlock& block) {
  Quad<std::int32_t> sums;
  Quad<std::int32_t> shifts;
  Quad<float> products;
  Bytes tops = block.tops;
  Floats b = from.b(0, strip * float_lanes);
  for_each_row([&](int i) TCNUM_LANES {
    sums[i] = block.sums[i];
    shifts[i] = block.shifts[i];
    products[i] = in_order(from.a(i, 0) * b);
  });
  // Multiplying one k ahead keeps the processor's queues from filling with work that must wait.
  unrolled<count>([&](int k) TCNUM_LANES {
    ahead.scan(k, strip, tops);
    if (k + 1 < count) b = from.b(k + 1, strip * float_lanes);
    for_each_row([&](int i) TCNUM_LANES {
      sums[i] = in_order(sums[i] + cut_to_integer(shifted(products[i], shifts[i])));
      if (k + 1 < count) products[i] = in_order(from.a(i, k + 1) * b);
    });
  });
  for_each_row([&](int i) TCNUM_LANES { block.sums[i] = sums[i]; });
  block.tops = tops;
}

template <int count>
HWY_NOINLINE void convert_run(ValueCursor<float> from, TagCursor ahead, OpenBlock* blocks, int strips) {
  convert_products<count>(from, ahead, 0, blocks[0]);
  if (strips > 1) convert_products<count>(from, ahead, 1, blocks[1]);
}

/// False if a sum overflows its lane, or a result its format.
template <Ending ending>
HWY_NOINLINE bool sum_by_conversion(const FixedJob& job, JobCells& cells) {
  const int span = job.rule.span;
  const int count = std::min(span, most_fixed_run);
  const auto add = count == least_fixed_run ? convert_run<least_fixed_run>
                   : count == 8             ? convert_run<8>
                                            : convert_run<most_fixed_run>;
  const int strips = (job.b.vectors + 1) / 2;
  const int depth = job.depth;
  const bool is_checked = may_overflow(job);
  const auto for_each_half = [halves = halves_of(job)](auto action) TCNUM_LANES {
#pragma GCC unroll 1
    for (int half = 0; half < halves; ++half) action(half);
  };
  const ValueCursor<float> values(job);
  const TagCursor tags(job);
  Grids<ending> grids(job.rule);
  OpenBlock blocks[2][2];
  const auto open = [&](const Quad<float>& c, OpenBlock& block)
                        TCNUM_LANES { grids.open(c, block.tops, block.shifts, block.sums); };
  const auto close = [&](const OpenBlock& block, Quad<float>& c)
                         TCNUM_LANES { grids.close(block.sums, block.shifts, c); };

  for_each_half([&](int half) TCNUM_LANES {
    tags.at(half, 0).scan_block(span, grids.floor(), blocks[half][0].tops, blocks[half][1].tops);
    for_each_strip([&](int strip) TCNUM_LANES { open(cells[half][strip], blocks[half][strip]); });
  });
  for (Index first = 0, next = span;; first = next, next += span) {
    prefetch_ahead<fixed_piece_bytes(sizeof(float))>(job, first, next);
    for (Index k = first; k < next; k += count) {
      const Index ahead = next < depth ? k + span : k;
      bool has_room = true;
      for_each_half([&](int half) TCNUM_LANES {
        add(values.at(half, k), tags.at(half, ahead), blocks[half], strips);
        if (is_checked)
          has_room &= leave_room([&](int strip, int i) TCNUM_LANES { return blocks[half][strip].sums[i]; });
      });
      if (!has_room) return false;
    }
    if (next == depth) break;
    for_each_half([&](int half) TCNUM_LANES {
      // Only a staged block needs c again, so others keep it out of memory.
      Quad<float> passing[2];
      Quad<float>(&c)[2] = ending == Ending::staged ? cells[half] : passing;
      for_each_strip([&](int strip) TCNUM_LANES { close(blocks[half][strip], c[strip]); });
      for_each_strip([&](int strip) TCNUM_LANES { open(c[strip], blocks[half][strip]); });
    });
  }
  for_each_half([&](int half) TCNUM_LANES {
    for_each_strip([&](int strip) TCNUM_LANES { close(blocks[half][strip], cells[half][strip]); });
  });
  return grids.stayed_finite();
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
