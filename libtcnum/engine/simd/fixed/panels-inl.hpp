// Packing for the sums in fixed point.
#if defined(TCNUM_FIXED_PANELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_FIXED_PANELS_INL
#undef TCNUM_FIXED_PANELS_INL
#else
#define TCNUM_FIXED_PANELS_INL
#endif

#include <algorithm>
#include <limits>
#include <type_traits>

#include "engine/simd/fixed/anchored-inl.hpp"
#include "engine/simd/pack/read-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

/// So many k of B are read at a time, and stay in the first-level cache until they are packed.
constexpr int fixed_stretch = 64;

HWY_INLINE Integers in_every_byte(Integers byte) { return byte * hn::Set(di32, 0x01010101); }

/// With `nudge` in its last bits, and tiny in place of zero.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V nudged(V x, int nudge) {
  constexpr auto d = lanes_of<T>;
  const T tiny = std::is_same_v<T, float> ? std::numeric_limits<float>::min() : power_of_two(zero_tag);
  const V last_bits = hn::BitCast(d, hn::Set(lanes_of<hwy::MakeSigned<T>>, nudge));
  return hn::Or(hn::Or(x, last_bits), hn::IfThenElseZero(x == hn::Zero(d), hn::Set(d, tiny)));
}

template <bool is_f16>
HWY_INLINE void read_halves_as(const std::byte* from, const Strides& strides, int rows, int columns,
                               float* to, int width) {
  if (strides.column == 1) {
    for (int i = 0; i < rows; ++i, from += 2 * strides.row, to += width) {
      for (int j = 0; j < columns; j += float_lanes) {
        prefetch_at(from, 2 * (columns + j) + 63);
        hn::Store(load_floats<is_f16>(from + 2 * j), df32, to + j);
      }
    }
    return;
  }
  for (int j = 0; j < columns; j += float_lanes) {
    for (int i = 0; i < rows; i += float_lanes) {
      Floats square[float_lanes];
      unrolled<float_lanes>([&](int n) TCNUM_LANES {
        const std::byte* line = from + 2 * ((j + n) * strides.column + i);
        prefetch_at(line, 2 * columns * strides.column);
        square[n] = load_floats<is_f16>(line);
      });
      transpose(df32, square);
      unrolled<float_lanes>([&](int n) TCNUM_LANES { hn::Store(square[n], df32, to + (i + n) * width + j); });
    }
  }
}

/// Reads a block of f16 or bf16 into rows of floats, `width` apart, and returns true; unless it needs more
/// than to be widened, or does not fill whole vectors.
HWY_NOINLINE inline bool read_halves(const Model& model, const Source& source, const Position& first,
                                     int rows, int columns, float* to, int width) {
  const MatrixView& view = source.view;
  const bool is_f16 = source.format == f16;
  const bool is_whole = columns % float_lanes == 0 &&
                        (view.strides.column == 1 || (view.strides.row == 1 && rows % float_lanes == 0));
  if (!(is_f16 || source.format == bf16) || !is_whole || source.conversion || model.scaling ||
      model.multiplication.operand_subnormals != Subnormals::keep)
    return false;
  const auto* from = static_cast<const std::byte*>(view.address(first));
  is_f16 ? read_halves_as<true>(from, view.strides, rows, columns, to, width)
         : read_halves_as<false>(from, view.strides, rows, columns, to, width);
  return true;
}

HWY_INLINE void demote(const double* from, int count, float* to) {
  for (int i = 0; i < count; i += float_lanes)
    hn::Store(joined_floats(load(from + i), load(from + i + lanes)), df32, to + i);
}

/// Turns one operand's values into those that its cutter multiplies, and finds their tags.
class FixedPacker {
 public:
  HWY_INLINE FixedPacker(const Recipe& recipe, Side side)
      : format_(side == Side::a ? recipe.model.a : recipe.model.b),
        is_scaled_(recipe.model.scaling.has_value()),
        cutter_(cutter_for(*recipe.fixed)),
        side_(side),
        least_field_(hn::Set(di32, f32.bias + format_.min_exponent())),
        factor_(
            hn::Set(df32, side == Side::a ? static_cast<float>(power_of_two(-recipe.fixed->prescale())) : 1)),
        least_(hn::Set(di32, -zero_tag)),
        most_(hn::Zero(di32)) {}

  int value_bytes() const { return cutter_ == Cutter::double_anchor ? sizeof(double) : sizeof(float); }
  bool counts_negatives() const { return cutter_ != Cutter::conversion; }

  /// Stores a vector as the elements from `at` on, and returns its tags as bytes. Only a scaled unit reads
  /// `scales`.
  HWY_INLINE Integers put(Floats x, const float* scales, void* values, int at) {
    auto is_zero = x == hn::Zero(df32);
    Integers tag = hn::Max(exponent_field(x), least_field_) + hn::Set(di32, fixed_tag_bias - f32.bias);
    if (is_scaled_) {
      const Floats scale = hn::Load(df32, scales);
      x *= scale;
      tag += exponent_field(scale) - hn::Set(di32, f32.bias);
      // A scale that is a NaN spoils even a zero.
      is_zero = hn::And(is_zero, x == hn::Zero(df32));
    }
    const Integers byte = hn::IfThenZeroElse(hn::RebindMask(di32, is_zero), tag);
    least_ = hn::Min(least_, hn::IfThenElse(hn::RebindMask(di32, is_zero), hn::Set(di32, -zero_tag), tag));
    most_ = hn::Max(most_, is_scaled_ ? hn::Max(byte, not_finite(x)) : byte);

    x *= factor_;
    const int nudge = side_ == Side::a ? 1 : 0;
    if (converts_products || cutter_ != Cutter::double_anchor) {
      hn::Store(counts_negatives() ? nudged(x, nudge) : x, df32, static_cast<float*>(values) + at);
    } else {
      if (side_ == Side::b) x = in_order_of_anchors(x);
      double* const to = static_cast<double*>(values) + at;
      store(nudged(hn::PromoteTo(df, hn::LowerHalf(df32_half, x)), 4 * nudge), to);
      store(nudged(hn::PromoteTo(df, hn::UpperHalf(df32_half, x)), 4 * nudge), to + lanes);
    }
    return byte;
  }

  /// It ends above every other if a value is not finite.
  HWY_INLINE TagRange range() const {
    const int most = hn::GetLane(hn::MaxOfLanes(di32, most_)) - fixed_tag_bias;
    return {hn::GetLane(hn::MinOfLanes(di32, least_)) - fixed_tag_bias,
            !is_scaled_ && most > format_.max_exponent() ? -zero_tag : most};
  }

 private:
  /// A large byte where `x` is not finite, which a small scale must not hide.
  static HWY_INLINE Integers not_finite(Floats x) {
    return hn::IfThenZeroElse(hn::RebindMask(di32, hn::IsFinite(x)), hn::Set(di32, -zero_tag));
  }

  const Format& format_;
  bool is_scaled_;
  Cutter cutter_;
  Side side_;
  Integers least_field_;
  Floats factor_;
  Integers least_;
  Integers most_;
};

inline void pack_fixed_signs(const float* values, int depth, int run, std::uint8_t* signs) {
  std::uint8_t bitmap[max_depth / 8 + 1] = {};
  for (int k = 0; k < depth; k += float_lanes) {
    std::uint8_t bits[8] = {};
    hn::StoreMaskBits(di32, as_integers(hn::Load(df32, values + k)) < hn::Zero(di32), bits);
    bitmap[k / 8] |= bits[0] << k % 8;
    bitmap[k / 8 + 1] = bits[1];
  }
  for (int k = 0; k < depth; k += run)
    signs[k / least_fixed_run * panel_rows] = bitmap[k / 8] >> k % 8 & low_bits(run);
}

inline void pack_fixed_rows(const Recipe& recipe, const Inputs& inputs, const Position& first, int count,
                            const Segment& chunk, FixedRows& panel) {
  const auto depth = static_cast<int>(round_up(chunk.padded, float_lanes));
  const Model& model = recipe.model;
  alignas(64) float values[panel_rows][max_depth];
  if (inputs.a_index || chunk.length < depth ||
      !read_halves(model, inputs.a, {first.batch, first.row, chunk.begin}, count, depth, values[0],
                   max_depth)) {
    alignas(64) double decoded[panel_rows][max_depth];
    read_rows(recipe, inputs, first, count, chunk, depth, decoded);
    for (int i = 0; i < count; ++i) demote(decoded[i], depth, values[i]);
  }

  FixedPacker packer(recipe, Side::a);
  alignas(64) float scales[max_depth];
  for (int i = 0; i < round_up(count, quad_rows); ++i) {
    if (i >= count) std::fill_n(values[i], depth, 0);
    for (int k = 0; model.scaling && k < depth; k += model.scaling->block) {
      const Position at{first.batch, first.row + i, (chunk.begin + k) / model.scaling->block};
      std::fill_n(scales + k, std::min(model.scaling->block, depth - k),
                  i < count && k < chunk.length ? static_cast<float>(read_scale(*inputs.a_scale, at)) : 1);
    }
    std::int32_t* const tags = panel.tags[i / quad_rows];
    const int place = 8 * (i % quad_rows);
    for (int k = 0; k < depth; k += float_lanes) {
      const Integers byte =
          packer.put(hn::Load(df32, values[i] + k), scales + k, panel.doubles, i * max_depth + k);
      hn::Store(place == 0 ? byte : hn::Or(hn::Load(di32, tags + k), hn::ShiftLeftSame(byte, place)), di32,
                tags + k);
    }
    if (packer.counts_negatives())
      pack_fixed_signs(values[i], depth, recipe.fixed->sign_run(), &panel.signs[0][i]);
  }
  panel.range = packer.range();
  panel.rows = count;
  panel.value_bytes = packer.value_bytes();
}

/// The values of `count` columns of B, from packed k `begin` to `end`, with zeros for the panel's other
/// columns.
HWY_INLINE void read_float_columns(const Recipe& recipe, const Inputs& inputs, const Position& first,
                                   int count, const Segment& chunk, int begin, int end, float* values) {
  if (count < panel_columns) std::fill_n(values, (end - begin) * panel_columns, 0);
  if (end <= chunk.length &&
      read_halves(recipe.model, inputs.b, {first.batch, chunk.begin + begin, first.column}, end - begin,
                  count, values, panel_columns))
    return;
  const int width = count > float_lanes ? panel_columns : float_lanes;
  alignas(64) double decoded[fixed_stretch * panel_columns];
  read_columns(recipe, inputs, first, count, chunk, begin, end, width, decoded);
  for (int k = 0; k < end - begin; ++k) demote(decoded + k * width, width, values + k * panel_columns);
}

inline void pack_fixed_columns(const Recipe& recipe, const Inputs& inputs, const Position& first, int count,
                               const Segment& chunk, FixedColumns& panel) {
  const auto depth = static_cast<int>(chunk.padded);
  const std::optional<Scaling> scaling = recipe.model.scaling;
  const int sign_run = recipe.fixed->sign_run();
  const FixedColumns to = panel;

  FixedPacker packer(recipe, Side::b);
  Integers heaviest = hn::Zero(di32);
  alignas(64) float values[fixed_stretch * panel_columns];
  alignas(64) float scales[panel_columns];
  for (int run = 0; run < depth; run += sign_run) {
    if (run % fixed_stretch == 0)
      read_float_columns(recipe, inputs, first, count, chunk, run, std::min(depth, run + fixed_stretch),
                         values);
    for (int j = 0; scaling && run % scaling->block == 0 && j < panel_columns; ++j) {
      const Position at{first.batch, (chunk.begin + run) / scaling->block, first.column + j};
      scales[j] = run < chunk.length && j < count ? static_cast<float>(read_scale(*inputs.b_scale, at)) : 1;
    }
    for (int column = 0; column < panel_columns; column += float_lanes) {
      auto signs = hn::Zero(du32);
      Integers fractions = hn::Zero(di32);
      for (int k = run; k < run + sign_run; ++k) {
        const Floats x = hn::Load(df32, values + k % fixed_stretch * panel_columns + column);
        const int at = k * panel_columns + column;
        hn::Store(in_every_byte(packer.put(x, scales + column, to.values, at)), di32, to.tags + at);
        signs = hn::OrAnd(hn::ShiftRight<1>(signs), hn::BitCast(du32, x), hn::Set(du32, f32.sign_mask()));
        fractions += hn::And(as_integers(x), hn::Set(di32, low_bits(f32.fraction_bits)));
      }
      heaviest = hn::Max(heaviest, fractions);
      if (!packer.counts_negatives()) continue;
      hn::Store(in_every_byte(hn::BitCast(di32, hn::ShiftRightSame(signs, 32 - sign_run))), di32,
                to.signs + run / least_fixed_run * panel_columns + column);
    }
  }
  panel.range = packer.range();
  panel.is_light = hn::AllFalse(di32, heaviest > hn::Set(di32, 15 << (f32.fraction_bits - 1)));
  panel.vectors = (count + lanes - 1) / lanes;
}

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
