// Integer arithmetic on unpacked numbers: unpack, operate, then round once and pack.
#pragma once

#include <algorithm>
#include <bit>

#include "format/dice.hpp"
#include "tcnum/convert.hpp"
#include "tcnum/number.hpp"

namespace tcnum::detail {

__extension__ using Int128 = __int128;

/// Stands for the exponent of zero: below every real one, and safe to add and subtract.
inline constexpr int no_exponent = -(1 << 20);

constexpr Number finite(bool negative, Uint128 significand, int exponent) {
  return {significand, exponent, negative, Number::Kind::finite};
}
constexpr Number zero(bool negative) { return finite(negative, 0, 0); }
constexpr Number infinity(bool negative) { return {0, 0, negative, Number::Kind::infinite}; }
constexpr Number not_a_number() { return {0, 0, false, Number::Kind::nan}; }

constexpr Code low_bits(int count) { return count >= 64 ? ~Code{0} : (Code{1} << count) - 1; }

constexpr int width_of(Uint128 x) {
  const auto high = static_cast<std::uint64_t>(x >> 64);
  return high != 0 ? 128 - std::countl_zero(high) : 64 - std::countl_zero(static_cast<std::uint64_t>(x));
}

/// floor(log2 |x|) of a finite number.
constexpr int lead(const Number& x) {
  return x.significand == 0 ? no_exponent : x.exponent + width_of(x.significand) - 1;
}

/// The exponent that `x` has as a value of `format`.
constexpr int tag(const Number& x, const Format& format) { return std::max(lead(x), format.min_exponent()); }

/// `x >> count`, with the last bit set if any bit was lost.
constexpr Uint128 shift_right_sticky(Uint128 x, int count) {
  if (count >= 128) return x != 0 ? 1 : 0;
  return (x >> count) | ((x >> count << count) != x ? 1 : 0);
}

constexpr Number unpack(const Format& format, Code code) {
  const bool negative = (code & format.sign_mask()) != 0;
  if (format.is_integer()) return finite(negative, (negative ? 0 - code : code) & low_bits(format.bits()), 0);

  const Code magnitude =
      (code >> format.padding_bits) & low_bits(format.exponent_bits + format.fraction_bits);
  const Code fraction = magnitude & low_bits(format.fraction_bits);
  if (magnitude > format.max_code() >> format.padding_bits) {
    return {0, 0, negative,
            format.has_infinity() && fraction == 0 ? Number::Kind::infinite : Number::Kind::nan};
  }
  if (format.encoding == Encoding::fnuz && negative && magnitude == 0) return not_a_number();

  const int exponent = static_cast<int>(magnitude >> format.fraction_bits) - format.bias;
  if (exponent < format.min_exponent())
    return finite(negative, fraction, format.min_exponent() - format.fraction_bits);
  return finite(negative, fraction | Code{1} << format.fraction_bits, exponent - format.fraction_bits);
}

constexpr Number number_of(double x) { return unpack(f64, std::bit_cast<Code>(x)); }

/// Every rounding mode is one decision. `dropped` is the non-zero fraction of a unit being lost, times 2^64.
constexpr bool steps_away(const Conversion& how, bool negative, bool odd, std::uint64_t dropped) {
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  switch (how.rounding) {
    case Rounding::rne: return dropped > half || (dropped == half && odd);
    case Rounding::rna: return dropped >= half;
    case Rounding::rz: return false;
    case Rounding::ru: return !negative;
    case Rounding::rd: return negative;
    case Rounding::odd: return !odd;
    case Rounding::stochastic: return mix(how.seed, 0) < dropped;
  }
  return false;
}

/// Rounds a finite number to a multiple of 2^quantum.
constexpr Number round_to_multiple(const Number& x, int quantum, const Conversion& how) {
  const int shift = quantum - x.exponent;
  if (shift <= 0 || x.significand == 0) return x;
  const Uint128 kept = shift < 128 ? x.significand >> shift : 0;
  const auto dropped = static_cast<std::uint64_t>(
      shift <= 64 ? x.significand << (64 - shift) : shift_right_sticky(x.significand, shift - 64));
  const bool away = dropped != 0 && steps_away(how, x.negative, (kept & 1) != 0, dropped);
  return finite(x.negative, kept + (away ? 1 : 0), quantum);
}

/// Exact; the significands must have at most 128 bits between them.
constexpr Number multiply(const Number& x, const Number& y) {
  const bool negative = x.negative != y.negative;
  if (x.is_finite() && y.is_finite())
    return finite(negative, x.significand * y.significand, x.exponent + y.exponent);
  return x.is_nan() || y.is_nan() || x.is_zero() || y.is_zero() ? not_a_number() : infinity(negative);
}

/// IEEE addition before its rounding, of numbers of at most 120 bits. A sum too long to hold is rounded to
/// odd, which a later rounding cannot tell from the exact one. `rounding` decides only the sign of a zero.
Number add(const Number& x, const Number& y, Rounding rounding);

/// Rounds to a format and encodes. Saturation leaves an infinity infinite.
Code pack(const Format& format, const Number& x, const Conversion& how = {});

/// The NaN of all ones, or what stands in for it in a format that has none.
Code default_nan(const Format& format);

}  // namespace tcnum::detail
