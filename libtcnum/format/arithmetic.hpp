// Integer arithmetic on unpacked numbers: unpack, operate, then round once and pack.
#pragma once

#include <algorithm>
#include <bit>

#include "format/random.hpp"
#include "support/portable.hpp"
#include "tcnum/convert.hpp"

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

TCNUM_PORTABLE constexpr int width_of(Uint128 x) {
  const auto high = static_cast<std::uint64_t>(x >> 64);
  const auto word = high != 0 ? high : static_cast<std::uint64_t>(x);
#ifdef __CUDA_ARCH__
  const int zeros = __clzll(static_cast<long long>(word));
#else
  const int zeros = std::countl_zero(word);
#endif
  return (high != 0 ? 128 : 64) - zeros;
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

/// Whether a number goes to its neighbour away from zero under a rounding to nearest. `dropped` is the
/// fraction of a unit being lost, times 2^64.
constexpr bool nearest_is_away(Rounding rounding, bool odd, std::uint64_t dropped) {
  constexpr std::uint64_t half = std::uint64_t{1} << 63;
  return dropped > half || (dropped == half && (odd || rounding == Rounding::rna));
}

/// Whether a draw of `how.random_bits` bits lies below `dropped`, once that is rounded to as many.
constexpr bool draws_below(const Conversion& how, std::uint64_t dropped) {
  const std::uint64_t draw = mix(how.seed, 0);
  if (how.random_bits == 64) return draw < dropped;
  const int unused = 64 - how.random_bits;
  const std::uint64_t kept = dropped >> unused;
  const bool carries = how.fraction_rounding != Rounding::rz &&
                       nearest_is_away(how.fraction_rounding, (kept & 1) != 0, dropped << how.random_bits);
  return draw >> unused < kept + (carries ? 1 : 0);
}

/// Every rounding mode is one decision, for a `dropped` that is not zero.
constexpr bool steps_away(const Conversion& how, bool negative, bool odd, std::uint64_t dropped) {
  switch (how.rounding) {
    case Rounding::rne:
    case Rounding::rna: return nearest_is_away(how.rounding, odd, dropped);
    case Rounding::rz: return false;
    case Rounding::ru: return !negative;
    case Rounding::rd: return negative;
    case Rounding::odd: return !odd;
    case Rounding::stochastic: return draws_below(how, dropped);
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
TCNUM_PORTABLE_OUTLINED Number add(const Number& x, const Number& y, Rounding rounding) {
  if (!x.is_finite() || !y.is_finite()) {
    const bool opposed = x.is_infinite() && y.is_infinite() && x.negative != y.negative;
    return x.is_nan() || y.is_nan() || opposed ? not_a_number() : x.is_infinite() ? x : y;
  }
  const Number cancelled = zero(x.negative == y.negative ? x.negative : rounding == Rounding::rd);
  if (x.is_zero() || y.is_zero()) return !x.is_zero() ? x : !y.is_zero() ? y : cancelled;

  // The larger goes to bit 125, which leaves room for a carry above and for sticky bits below.
  const int exponent = std::max(lead(x), lead(y)) - 125;
  const auto units = [exponent](const Number& term) {
    const int shift = term.exponent - exponent;
    const auto magnitude = static_cast<Int128>(shift >= 0 ? term.significand << shift
                                                          : shift_right_sticky(term.significand, -shift));
    return term.negative ? -magnitude : magnitude;
  };
  const Int128 sum = units(x) + units(y);
  return sum == 0 ? cancelled : finite(sum < 0, static_cast<Uint128>(sum < 0 ? -sum : sum), exponent);
}

/// The NaN of all ones, or what stands in for it in a format that has none.
constexpr Code default_nan(const Format& format) {
  if (format.is_integer()) return 0;
  if (format.encoding == Encoding::fnuz) return format.sign_mask();
  return low_bits(format.exponent_bits + format.fraction_bits) << format.padding_bits;
}

constexpr Code infinity_code(const Format& format, bool negative) {
  const Code sign = negative ? format.sign_mask() : 0;
  if (format.has_infinity()) return sign | (format.max_code() + (Code{1} << format.padding_bits));
  return sign | default_nan(format);
}

constexpr bool overflows_to_infinity(const Conversion& how, bool negative) {
  if (how.overflow == Overflow::infinity) return true;
  if (how.overflow == Overflow::saturate) return false;
  const Rounding inward = negative ? Rounding::ru : Rounding::rd;
  return how.rounding != Rounding::rz && how.rounding != Rounding::odd && how.rounding != inward;
}

constexpr Code pack_integer(const Format& format, const Number& x, const Conversion& how) {
  const Code limit = !x.negative ? format.max_code() : format.sign_mask();
  if (x.is_infinite()) return limit;
  const Number whole = round_to_multiple(x, 0, how);
  if (whole.is_zero()) return 0;
  const Code magnitude = whole.exponent < 64 ? static_cast<Code>(whole.significand) << whole.exponent : 0;
  if (how.overflow != Overflow::wrap && (lead(whole) >= 64 || magnitude > limit)) return limit;
  return (x.negative ? 0 - magnitude : magnitude) & low_bits(format.bits());
}

/// Rounds to a format and encodes. Saturation leaves an infinity infinite.
TCNUM_PORTABLE_OUTLINED Code pack(const Format& format, const Number& x, const Conversion& how = {}) {
  if (x.is_nan()) return default_nan(format);
  if (format.is_integer()) return pack_integer(format, x, how);
  if (x.negative && !format.is_signed && !x.is_zero()) {
    return how.overflow == Overflow::saturate || !format.has_nan() ? 0 : default_nan(format);
  }
  if (x.is_infinite()) return infinity_code(format, x.negative);

  const Code sign = x.negative ? format.sign_mask() : 0;
  const int exponent = tag(x, format);
  const int quantum = exponent - format.fraction_bits;
  const bool is_in_gap = !how.subnormals && lead(x) < exponent;
  const Number rounded = round_to_multiple(x, is_in_gap ? exponent : quantum, how);
  if (rounded.is_zero()) return format.encoding == Encoding::fnuz ? 0 : sign;

  // The leading bit adds one to the exponent field, and a carry out of the fraction one more.
  const Uint128 magnitude = (static_cast<Uint128>(exponent + format.bias - 1) << format.fraction_bits) +
                            (rounded.significand << (rounded.exponent - quantum));
  if (magnitude <= format.max_code() >> format.padding_bits)
    return sign | static_cast<Code>(magnitude) << format.padding_bits;
  return overflows_to_infinity(how, x.negative) ? infinity_code(format, x.negative)
                                                : sign | format.max_code();
}

constexpr Code convert_nan(const Format& from, Code code, const Format& to) {
  const bool signed_nans = from.encoding != Encoding::fnuz && to.has_nan();
  const Code sign = signed_nans && (code & from.sign_mask()) != 0 ? to.sign_mask() : 0;
  if (!to.has_infinity()) return sign | default_nan(to);
  const Code leading = from.has_infinity() ? code >> from.padding_bits << (64 - from.fraction_bits) : 0;
  const Code payload = leading >> (64 - to.fraction_bits);
  const Code fraction = payload != 0 ? payload : Code{1} << (to.fraction_bits - 1);
  return sign | (low_bits(to.exponent_bits) << to.fraction_bits | fraction) << to.padding_bits;
}

/// The public convert().
TCNUM_PORTABLE_OUTLINED Code convert_code(const Format& from, Code code, const Format& to,
                                          const Conversion& how = {}) {
  Number x = unpack(from, code);
  if (x.is_nan()) return convert_nan(from, code, to);
  if (x.is_infinite() && how.overflow == Overflow::saturate) x = finite(x.negative, 1, 2 * f64.bias);
  return pack(to, x, how);
}

}  // namespace tcnum::detail
