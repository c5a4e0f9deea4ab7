// How the sums in fixed point read a job.
//
// A *cell* is a vector of floats or integers. A job is two cells wide, and each is in a *strip* of its own.
// Its upper four rows and its lower ones are its *halves*. A *quad* is a strip's four cells in one half, and
// tags and signs have a byte for each of them in every lane.
#if defined(TCNUM_FIXED_CELLS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_FIXED_CELLS_INL
#undef TCNUM_FIXED_CELLS_INL
#else
#define TCNUM_FIXED_CELLS_INL
#endif

#include <cstring>

#include "engine/simd/lanes/prefetch-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

constexpr auto du8 = lanes_of<std::uint8_t>;
using Bytes = Vector<std::uint8_t>;

/// The ways to cut a product toward zero.
enum class Cutter : std::uint8_t { conversion, float_anchor, double_anchor };

/// An anchor in doubles takes half the instructions that conversion does, but all of them multiply. That wins
/// where every vector unit can multiply, and loses on AMD's processors with AVX2, where half of them can.
constexpr bool converts_products = HWY_TARGET == HWY_AVX2;
/// Whether one instruction can override the rounding mode.
constexpr bool has_own_rounding = HWY_TARGET <= HWY_AVX3;

/// For the sums that do not fit a float.
constexpr Cutter wide_cutter(Ending ending) {
  // A staged block ends by rounding to nearest, and an anchor needs another mode.
  const bool converts = converts_products || (ending == Ending::staged && !has_own_rounding);
  return converts ? Cutter::conversion : Cutter::double_anchor;
}

constexpr bool may_anchor_floats(Ending ending) { return has_fma && ending != Ending::staged; }

inline Cutter cutter_for(const FixedRule& rule) {
  return may_anchor_floats(rule.ending) && rule.fits_floats ? Cutter::float_anchor : wide_cutter(rule.ending);
}

/// The cells of a quad.
template <class T>
using Quad = Vector<T>[quad_rows];

/// A job's accumulators, by half and strip.
using JobCells = Quad<float>[panel_rows / quad_rows][2];

inline int halves_of(const FixedJob& job) { return job.a.rows > quad_rows ? 2 : 1; }

template <class Action>
HWY_INLINE void for_each_row(Action action) {
  unrolled<quad_rows>(action);
}

template <class Action>
HWY_INLINE void for_each_strip(Action action) {
  unrolled<2>(action);
}

/// Calls `action(strip, row)` for the eight cells of a half.
template <class Action>
HWY_INLINE void for_each_cell(Action action) {
  unrolled<2 * quad_rows>([&](int n) TCNUM_LANES { action(n / quad_rows, n % quad_rows); });
}

HWY_INLINE Bytes in_every_lane(const void* four_bytes) {
  std::int32_t word = 0;
  std::memcpy(&word, four_bytes, sizeof word);
  return hn::BitCast(du8, hn::Set(di32, word));
}

HWY_INLINE Bytes bytes_at(const std::int32_t* words) { return hn::BitCast(du8, hn::Load(di32, words)); }

/// A place in a job's values, which is at first its upper half and its first k.
template <class T>
class ValueCursor {
 public:
  explicit HWY_INLINE ValueCursor(const FixedJob& job)
      : rows_(reinterpret_cast<const T*>(job.a.doubles)), columns_(static_cast<const T*>(job.b.values)) {}

  HWY_INLINE ValueCursor at(Index half, Index k) const {
    ValueCursor moved = *this;
    moved.rows_ += half * quad_rows * max_depth + k;
    moved.columns_ += k * panel_columns;
    return moved;
  }

  HWY_INLINE Vector<T> a(int row, Index k) const { return hn::Set(lanes_of<T>, rows_[row * max_depth + k]); }
  HWY_INLINE Vector<T> b(Index k, int column) const {
    return in_order(hn::Load(lanes_of<T>, columns_ + k * panel_columns + column));
  }

 private:
  const T* rows_;
  const T* columns_;
};

/// The same for their tags.
class TagCursor {
 public:
  explicit HWY_INLINE TagCursor(const FixedJob& job) : rows_(job.a.tags[0]), columns_(job.b.tags) {}

  HWY_INLINE TagCursor at(Index half, Index k) const {
    TagCursor moved = *this;
    moved.rows_ += half * max_depth + k;
    moved.columns_ += k * panel_columns;
    return moved;
  }

  /// Raises `tops` to the sums of the tags at `k`.
  HWY_INLINE void scan(Index k, int strip, Bytes& tops) const {
    const Bytes b = bytes_at(columns_ + k * panel_columns + strip * float_lanes);
    tops = in_order(hn::Max(tops, in_every_lane(rows_ + k) + b));
  }

  /// Sets both strips' `tops` to the largest sums of `count` k, or to `floor`.
  HWY_INLINE void scan_block(int count, Bytes floor, Bytes& left, Bytes& right) const {
    Bytes tops[2] = {floor, floor};
    for (int k = 0; k < count; ++k)
      for_each_strip([&](int strip) TCNUM_LANES { scan(k, strip, tops[strip]); });
    left = tops[0];
    right = tops[1];
  }

 private:
  const std::int32_t* rows_;
  const std::int32_t* columns_;
};

/// Whether a job's sums must be checked after each run, to see that they stay in their lanes.
inline bool may_overflow(const FixedJob& job) {
  return job.rule.may_overflow && !(job.rule.span == most_fixed_run && job.b.is_light);
}

/// Whether each `sum(strip, row)` is below 2^30 in magnitude. Then the next run cannot wrap one back into
/// that range.
template <class Sums>
HWY_INLINE bool leave_room(Sums sum) {
  Integers any = hn::Zero(di32);
  for_each_cell([&](int strip, int i)
                    TCNUM_LANES { any = hn::Or(any, sum(strip, i) + hn::Set(di32, 1 << 30)); });
  return hn::AllFalse(di32, any < hn::Zero(di32));
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
