// A GPU's f32 values as bits.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace tcnum::detail {

constexpr float as_float(std::uint32_t bits) { return std::bit_cast<float>(bits); }
constexpr std::uint32_t as_word(float x) { return std::bit_cast<std::uint32_t>(x); }

inline constexpr std::uint32_t float_sign = 0x80000000;
inline constexpr std::uint32_t float_fraction = 0x007FFFFF;
inline constexpr float float_infinity = std::numeric_limits<float>::infinity();
/// The only NaN that a GPU's arithmetic gives.
inline constexpr float gpu_nan = as_float(0x7FFFFFFF);

inline constexpr float log2_e = 1.4426950408889634F;
inline constexpr float ln_2 = 0.6931471805599453F;

constexpr std::uint32_t magnitude_bits(float x) { return as_word(x) & ~float_sign; }
constexpr float signed_like(float x, std::uint32_t magnitude) {
  return as_float((as_word(x) & float_sign) | magnitude);
}
/// -127 for a zero or a subnormal, and 128 for an infinity or a NaN.
constexpr int exponent_of(float x) { return static_cast<int>(magnitude_bits(x) >> 23) - 127; }
constexpr bool is_nan_bits(float x) { return magnitude_bits(x) > as_word(float_infinity); }

/// What an instruction with .ftz makes of an operand or a result.
constexpr float flushed(float x) { return exponent_of(x) == -127 ? signed_like(x, 0) : x; }

/// The larger of two. As on a GPU, a NaN loses; `most` must not be one.
constexpr float larger_of(float most, float x) { return x > most ? x : most; }

}  // namespace tcnum::detail
