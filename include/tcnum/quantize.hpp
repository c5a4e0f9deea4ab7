// Matrices of ordinary numbers as codes and block scales, and back. docs/guides/quantizing.md has the rules
// in full.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tcnum/convert.hpp"
#include "tcnum/model.hpp"
#include "tcnum/operands.hpp"

namespace TCNUM_EXPORT tcnum {

/// How a block's scale follows from its largest magnitude.
enum class ScaleRule : std::uint8_t {
  /// A power of two puts that value in the elements' top binade, as OCP's MX specification has it. Any other
  /// scale is the nearest to that value over the largest element. Either may clip.
  standard,
  no_clipping,  ///< The least scale under which that value is in range.
  /// For powers of two: the standard rule, once that value has been rounded to the elements' precision with
  /// ties going up. vLLM's and AMD's MXFP4 kernels follow it, and AMD's Quark gives it this name.
  even,
  // With `even`, these are torchao's rules for powers of two.
  floor,  ///< The standard rule.
  ceil,   ///< The standard rule, once that value has been rounded up to a power of two.
  rceil,  ///< That value times the reciprocal of the largest element, both in f32, rounded up.
  // These take a library's own steps in f32, for any scales.
  torchao,             ///< `floor` for powers of two. Any other scale is at least the least normal one.
  transformer_engine,  ///< `rceil` for powers of two. Any other scale may be zero.
};

EnumNames enum_names(ScaleRule);

struct Quantization {
  Format element = e4m3;
  Scaling scaling = {};
  /// One more factor for the whole batch, rounded to f32. Unset means the one that takes the largest
  /// magnitude to the largest element under the largest scale.
  std::optional<double> tensor_scale = 1;
  ScaleRule scale_rule = ScaleRule::standard;
  Rounding rounding = Rounding::rne;  ///< Of the elements, which saturate at the same magnitude each way.
  std::uint64_t seed = 0;             ///< With the side and an element's position, keys stochastic rounding.
  int random_bits = 64;               ///< With the next, as in a Conversion.
  Rounding fraction_rounding = Rounding::rne;

  /// The last four fields, as the elements' conversion. Its rules of overflow and subnormals cannot be set.
  constexpr Conversion conversion() const {
    return {rounding, Overflow::saturate, seed, random_bits, fraction_rounding};
  }
  constexpr void set_conversion(const Conversion& how) {
    rounding = how.rounding;
    seed = how.seed;
    random_bits = how.random_bits;
    fraction_rounding = how.fraction_rounding;
  }

  friend bool operator==(const Quantization&, const Quantization&) = default;
};

inline constexpr Quantization mxfp8_e4m3{e4m3};
inline constexpr Quantization mxfp8_e5m2{e5m2};
inline constexpr Quantization mxfp6_e2m3{e2m3};
inline constexpr Quantization mxfp6_e3m2{e3m2};
inline constexpr Quantization mxfp4{e2m1};
/// The specification's elements are these integers over 64, which is the tensor scale here.
inline constexpr Quantization mxint8{s8, {}, 0x1p-6};
inline constexpr Quantization nvfp4{e2m1, {ue4m3, 16}, std::nullopt};

/// Reads a name above, in any case and spacing. "mxfp8" means e4m3, and "mxfp6" e2m3.
Quantization parse_quantization(std::string_view name);

/// Each value is its code times its block's scale times `tensor_scale`.
struct Quantized {
  Side side = Side::a;
  Matrix codes;
  Matrix scales;  ///< M x ceil(K/block) for A, and ceil(K/block) x N for B.
  int block = 32;
  double tensor_scale = 1;
  Index clipped = 0;  ///< How many values lay beyond the largest element.

  friend bool operator==(const Quantized&, const Quantized&) = default;
};

/// Every quotient is exact until it is rounded, once, unless the rule takes a library's steps. A block that
/// holds an infinity or a NaN gets the scale NaN and codes of zero.
Quantized quantize(const MatrixView& values, Side side, const Quantization& how);

/// The values that the codes stand for, each rounded once to nearest even.
Matrix dequantize(const Quantized& quantized, const Format& to = f32);

/// Views of the codes and scales. The tensor scales are not among them: their product is Schedule::alpha.
Operands scaled_operands(const Quantized& a, const Quantized& b);

/// Bytes that hold two 4-bit codes each, the first in the low half, as a matrix with twice the columns.
Matrix unpack_pairs(const MatrixView& bytes, const Format& format = e2m1);

/// Block scales in the order that cuBLAS reads them, as a matrix of `lines` by `blocks`: A's scales, or the
/// transpose of B's. `stored` is taken in row-major order, whatever its shape. It holds tiles of 128 lines by
/// 4 blocks, padded to whole tiles, for each batch in turn.
Matrix unswizzle_scales(const MatrixView& stored, Index lines, Index blocks);

std::string to_string(const Quantized& quantized);

}  // namespace tcnum
