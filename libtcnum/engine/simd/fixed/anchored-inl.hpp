// Blocks whose products are cut on anchors: each multiply-add cuts one down to its anchor's last bit.
#if defined(TCNUM_FIXED_ANCHORED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_FIXED_ANCHORED_INL
#undef TCNUM_FIXED_ANCHORED_INL
#else
#define TCNUM_FIXED_ANCHORED_INL
#endif

#include <algorithm>
#include <bit>

#include "engine/simd/fixed/grids-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

/// So many k of B stay in the first-level cache while both halves of a job read them.
constexpr int anchored_stretch = 64;

/// B's columns in the order that anchors in doubles have them: in each 128 bits, the first two go to the
/// first anchor.
HWY_INLINE Floats in_order_of_anchors(Floats x) {
  const Bits pairs = hn::BitCast(du64, x);
  return hn::BitCast(df32, hn::ConcatLowerLower(du64, hn::ConcatOdd(du64, pairs, pairs),
                                                hn::ConcatEven(du64, pairs, pairs)));
}

/// Undoes the interleaving that made anchors in doubles.
HWY_INLINE Integers low_words(Doubles lower, Doubles upper) {
#if HWY_TARGET <= HWY_AVX3
  constexpr int even_of_each = 0x88;
  return as_integers(
      Floats{_mm512_shuffle_ps(hn::BitCast(df32, lower).raw, hn::BitCast(df32, upper).raw, even_of_each)});
#else
  return hn::ConcatEven(di32, hn::BitCast(di32, upper), hn::BitCast(di32, lower));
#endif
}

/// A cell's sums, in the last bits of anchors of type T.
template <class T>
struct Anchored {
  static constexpr int parts = sizeof(T) / sizeof(float);
  static_assert(parts == 1 || HWY_TARGET != HWY_AVX2, "low_words() has no form for 256 bits");
  TCNUM_UNSET(Anchored)

  HWY_INLINE void start(Integers sum, Integers shift) {
    if constexpr (parts == 1) {
      part[0] = as_floats(float_anchor(shift) + sum);
    } else {
      constexpr auto high_word = static_cast<std::int32_t>(std::bit_cast<Code>(anchor(0)) >> 32);
      const Integers high =
          hn::Set(di32, high_word) - hn::ShiftRight<f64.exponent_bits - f32.exponent_bits>(shift);
      part[0] = hn::BitCast(df, hn::InterleaveLower(di32, sum, high));
      part[1] = hn::BitCast(df, hn::InterleaveUpper(di32, sum, high));
    }
  }

  HWY_INLINE Integers sum(Integers shift) const {
    if constexpr (parts == 1) {
      return as_integers(part[0]) - float_anchor(shift);
    } else {
      return low_words(part[0], part[1]);
    }
  }

  static HWY_INLINE Integers float_anchor(Integers shift) {
    return as_integers(hn::Set(df32, anchor<float>(0))) - shift;
  }

  Vector<T> part[parts];
};

/// A row's byte, as an integer.
HWY_INLINE Integers byte_of(Bytes quad, int row) {
  alignas(16) static constexpr std::uint32_t lowest_bytes[] = {0x80808000, 0x80808004, 0x80808008,
                                                               0x8080800C};
  const auto places = hn::LoadDup128(du32, lowest_bytes) + hn::Set(du32, row);
  return hn::BitCast(di32, hn::TableLookupBytesOr0(quad, hn::BitCast(du8, places)));
}

/// Of the block that starts at `first`, for both strips.
HWY_INLINE void count_negative_products(const FixedJob& job, int half, Index first, Bytes (&counts)[2]) {
  const auto count = [&](Index k, int strip) TCNUM_LANES {
    const auto word = static_cast<std::size_t>(k) / least_fixed_run;
    return hn::PopulationCount(hn::Xor(in_every_lane(job.a.signs[word] + half * quad_rows),
                                       bytes_at(job.b.signs + word * panel_columns + strip * float_lanes)));
  };
  for_each_strip([&](int strip) TCNUM_LANES { counts[strip] = count(first, strip); });
  for (Index k = first + most_sign_run; k < first + job.rule.span; k += most_sign_run)
    for_each_strip([&](int strip) TCNUM_LANES { counts[strip] += count(k, strip); });
}

template <class T>
HWY_INLINE void add_on_anchors(const ValueCursor<T>& from, Index k, Anchored<T> (&anchors)[2][quad_rows]) {
  constexpr int parts = Anchored<T>::parts;
  Vector<T> b[2 * parts];
  unrolled<2 * parts>([&](int j) TCNUM_LANES { b[j] = from.b(k, j * float_lanes / parts); });
  for_each_row([&](int i) TCNUM_LANES {
    const Vector<T> a = from.a(i, k);
    unrolled<2 * parts>([&](int j) TCNUM_LANES {
      Vector<T>& sum = anchors[j / parts][i].part[j % parts];
      sum = hn::MulAdd(a, b[j], sum);
    });
  });
}

/// Takes a half through the block that starts at `first`. Meanwhile it scans the next block's tags, with
/// the units that do not multiply. False if a sum overflows its lane.
template <class T, bool is_checked, Ending ending>
HWY_INLINE bool sum_block(const FixedJob& job, int half, Index first, Grids<ending>& grids,
                          Quad<float> (&c)[2], Bytes (&tops)[2]) {
  const int span = job.rule.span;
  Bytes negatives[2];
  count_negative_products(job, half, first, negatives);
  Quad<std::int32_t> shifts[2];
  Anchored<T> anchors[2][quad_rows];
  for_each_strip([&](int strip) TCNUM_LANES {
    Quad<std::int32_t> sums;
    grids.open(c[strip], tops[strip], shifts[strip], sums);
    // The operands are nudged, so each negative product will lose one step too many.
    for_each_row([&](int i) TCNUM_LANES {
      anchors[strip][i].start(sums[i] + byte_of(negatives[strip], i), shifts[strip][i]);
    });
  });
  const auto sum = [&](int strip, int i) TCNUM_LANES { return anchors[strip][i].sum(shifts[strip][i]); };

  const ValueCursor<T> values = ValueCursor<T>(job).at(half, first);
  const TagCursor ahead = TagCursor(job).at(half, first + span < job.depth ? first + span : first);
  Index k = 0;
  do {
    unrolled<least_fixed_run>([&](int n) TCNUM_LANES {
      add_on_anchors(values, k + n, anchors);
      for_each_strip([&](int strip) TCNUM_LANES { ahead.scan(k + n, strip, tops[strip]); });
    });
    k += least_fixed_run;
    if (is_checked && k % most_fixed_run == 0 && !leave_room(sum)) return false;
  } while (k < span);

  for_each_strip([&](int strip) TCNUM_LANES {
    Quad<std::int32_t> sums;
    for_each_row([&](int i) TCNUM_LANES { sums[i] = sum(strip, i); });
    grids.close(sums, shifts[strip], c[strip]);
  });
  return true;
}

/// False if a sum overflows its lane, or a result its format.
template <Ending ending, class T, bool is_checked = false>
HWY_NOINLINE bool sum_on_anchors(const FixedJob& job, JobCells& cells) {
  const Index span = job.rule.span;
  const Index stretch = round_up(anchored_stretch, span);
  const int halves = halves_of(job);
  Grids<ending> grids(job.rule);
  Bytes all_tops[2][2];
  for (int half = 0; half < halves; ++half)
    TagCursor(job).at(half, 0).scan_block(span, grids.floor(), all_tops[half][0], all_tops[half][1]);

  for (Index begin = 0; begin < job.depth; begin += stretch) {
    const Index end = std::min<Index>(job.depth, begin + stretch);
    const Index middle = (begin + end) / 2;
    for (int half = 0; half < halves; ++half) {
      prefetch_ahead<fixed_piece_bytes(sizeof(T))>(job, half == 0 ? begin : middle, half == 0 ? middle : end);
      // These copies stay in registers from block to block.
      Quad<float> c[2];
      Bytes tops[2] = {all_tops[half][0], all_tops[half][1]};
      for_each_cell([&](int strip, int i) TCNUM_LANES { c[strip][i] = cells[half][strip][i]; });
      for (Index first = begin; first < end; first += span) {
        if (!sum_block<T, is_checked>(job, half, first, grids, c, tops)) return false;
      }
      for_each_cell([&](int strip, int i) TCNUM_LANES { cells[half][strip][i] = c[strip][i]; });
      for_each_strip([&](int strip) TCNUM_LANES { all_tops[half][strip] = tops[strip]; });
    }
  }
  return grids.stayed_finite();
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
