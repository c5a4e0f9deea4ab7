// The floating-point types as the bits of registers. Nothing here branches, so that loops over lanes
// vectorise.
#pragma once

#include "ptx/instructions/scalar/steps.hpp"
#include "scalar/float32.hpp"

namespace tcnum::ptx::detail {

using tcnum::detail::as_float;
using tcnum::detail::as_word;

template <class Word, int exponent_bits, int fraction_bits>
struct FloatBits {
  using Bits = Word;
  static constexpr int width = 1 + exponent_bits + fraction_bits;
  static constexpr Bits sign = Bits{1} << (width - 1);
  static constexpr Bits least_normal = Bits{1} << fraction_bits;
  static constexpr Bits infinity = sign - least_normal;
  static constexpr Bits one = sign / 2 - least_normal;
  /// The only one that arithmetic gives, but in f64.
  static constexpr Bits nan = sign - 1;

  static constexpr Bits magnitude(Bits x) { return x & (sign - 1); }
  static constexpr bool is_nan(Bits x) { return magnitude(x) > infinity; }
  static constexpr Bits canonical(Bits x) { return pick(is_nan(x), nan, x); }
  /// .ftz
  static constexpr Bits flushed(Bits x) { return pick(magnitude(x) < least_normal, x & sign, x); }
  /// .sat, which makes 0 of a NaN.
  static constexpr Bits saturated(Bits x) { return pick<Bits>(x > infinity, 0, pick(x > one, one, x)); }
  /// .relu
  static constexpr Bits rectified(Bits x) { return pick(is_nan(x), nan, pick<Bits>(x >= sign, 0, x)); }
  /// In the order of the numbers, with -0 below +0.
  static constexpr Bits rank(Bits x) { return x ^ pick(x >= sign, sign | nan, sign); }
};

struct F32 : FloatBits<U32, 8, 23> {
  static constexpr float value(U32 x) { return as_float(x); }
  static constexpr U32 code(float x) { return canonical(as_word(x)); }
};

struct F64 : FloatBits<U64, 11, 52> {
  static constexpr U64 quiet = least_normal / 2;
  /// Of an invalid operation.
  static constexpr U64 invalid = sign | infinity | quiet;

  static constexpr double value(U64 x) { return std::bit_cast<double>(x); }
  /// A NaN among the operands is passed on, made quiet. The first has the right of way.
  template <class... Operands>
  static constexpr U64 code(double x, Operands... operands) {
    U64 bits = pick(is_nan(std::bit_cast<U64>(x)), invalid, std::bit_cast<U64>(x));
    bool is_passed = false;
    ((bits = pick(is_nan(operands) & !is_passed, operands | quiet, bits), is_passed |= is_nan(operands)),
     ...);
    return bits;
  }
};

struct BF16 : FloatBits<U32, 8, 7> {
  static constexpr float value(U32 x) { return as_float(x << 16); }
  /// To nearest even.
  static constexpr U32 code(float x) {
    return pick(F32::is_nan(as_word(x)), nan, (as_word(x) + 0x7FFF + (as_word(x) >> 16 & 1)) >> 16);
  }
};

struct F16 : FloatBits<U32, 5, 10> {
  static constexpr U32 rebias = (127 - 15) << 23;

  static constexpr float value(U32 x) {
    const U32 size = magnitude(x);
    const U32 subnormal = as_word(static_cast<float>(static_cast<S32>(size)) * 0x1p-24F);
    const U32 other = (size << 13) + pick(size >= infinity, 2 * rebias, rebias);
    return as_float(pick(size < least_normal, subnormal, other) | (x & sign) << 16);
  }
  /// To nearest even.
  static constexpr U32 code(float x) {
    const U32 size = F32::magnitude(as_word(x));
    // The last place of 0.5 is that of f16's subnormals.
    const U32 subnormal = as_word(as_float(size) + 0.5F) - as_word(0.5F);
    const U32 normal = (size - rebias + 0xFFF + (size >> 13 & 1)) >> 13;
    const U32 rounded = pick(size < as_word(0x1p-14F), subnormal, pick(normal > infinity, infinity, normal));
    return pick(size > F32::infinity, nan, rounded | (as_word(x) >> 16 & sign));
  }
};

/// The bits of a result. Only in f64 do they depend on the operands' NaNs.
template <class Float>
constexpr auto result_of(auto value, [[maybe_unused]] auto... operands) {
  if constexpr (Float::width == 64) {
    return F64::code(value, operands...);
  } else {
    return Float::code(value);
  }
}

/// A register of one or two numbers.
template <class Float, class Register>
struct Packing {
  using Element = Float;
  using Word = Register;

  /// `f` of the bits of each place.
  template <class F, class... Words>
  static constexpr Word each(const F& f, Words... words) {
    if constexpr (Float::width == bits_in<Word>) {
      return f(words...);
    } else {
      constexpr Word low = (Word{1} << Float::width) - 1;
      return f(static_cast<U32>(words & low)...) | Word{f(static_cast<U32>(words >> Float::width)...)}
                                                       << Float::width;
    }
  }
};

constexpr bool is_f16(Type type) { return type == Type::f16 || type == Type::f16x2; }
constexpr bool is_bf16(Type type) { return type == Type::bf16 || type == Type::bf16x2; }
constexpr bool is_half(Type type) { return is_f16(type) || is_bf16(type); }

/// Calls `action` with the type's Packing. A lone 16-bit number is computed as a pair, since the upper half
/// of its word may hold anything.
void with_packing(Type type, const auto& action) {
  if (is_f16(type)) return action(Packing<F16, U32>());
  if (is_bf16(type)) return action(Packing<BF16, U32>());
  if (type == Type::f32x2) return action(Packing<F32, U64>());
  type == Type::f64 ? action(Packing<F64, U64>()) : action(Packing<F32, U32>());
}

}  // namespace tcnum::ptx::detail
