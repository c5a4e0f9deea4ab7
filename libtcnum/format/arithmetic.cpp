#include "format/arithmetic.hpp"

#include <utility>

#include "format/text.hpp"

namespace tcnum {
namespace detail {
namespace {

Code infinity_code(const Format& format, bool negative) {
  const Code sign = negative ? format.sign_mask() : 0;
  if (format.has_infinity()) return sign | (format.max_code() + (Code{1} << format.padding_bits));
  return sign | default_nan(format);
}

bool overflows_to_infinity(const Conversion& how, bool negative) {
  if (how.overflow == Overflow::infinity) return true;
  if (how.overflow == Overflow::saturate) return false;
  const Rounding inward = negative ? Rounding::ru : Rounding::rd;
  return how.rounding != Rounding::rz && how.rounding != Rounding::odd && how.rounding != inward;
}

Code pack_integer(const Format& format, const Number& x, const Conversion& how) {
  const Code limit = !x.negative ? format.max_code() : format.sign_mask();
  if (x.is_infinite()) return limit;
  const Number whole = round_to_multiple(x, 0, how);
  if (whole.is_zero()) return 0;
  const Code magnitude = whole.exponent < 64 ? static_cast<Code>(whole.significand) << whole.exponent : 0;
  if (how.overflow != Overflow::wrap && (lead(whole) >= 64 || magnitude > limit)) return limit;
  return (x.negative ? 0 - magnitude : magnitude) & low_bits(format.bits());
}

}  // namespace

Number add(const Number& x, const Number& y, Rounding rounding) {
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

Code default_nan(const Format& format) {
  if (format.is_integer()) return 0;
  if (format.encoding == Encoding::fnuz) return format.sign_mask();
  return low_bits(format.exponent_bits + format.fraction_bits) << format.padding_bits;
}

Code pack(const Format& format, const Number& x, const Conversion& how) {
  if (x.is_nan()) return default_nan(format);
  if (format.is_integer()) return pack_integer(format, x, how);
  if (x.negative && !format.is_signed && !x.is_zero()) {
    return how.overflow == Overflow::saturate || !format.has_nan() ? 0 : default_nan(format);
  }
  if (x.is_infinite()) return infinity_code(format, x.negative);

  const Code sign = x.negative ? format.sign_mask() : 0;
  const int exponent = tag(x, format);
  const int quantum = exponent - format.fraction_bits;
  const Number rounded = round_to_multiple(x, quantum, how);
  if (rounded.is_zero()) return format.encoding == Encoding::fnuz ? 0 : sign;

  // The leading bit adds one to the exponent field, and a carry out of the fraction one more.
  const Uint128 magnitude = (static_cast<Uint128>(exponent + format.bias - 1) << format.fraction_bits) +
                            (rounded.significand << (rounded.exponent - quantum));
  if (magnitude <= format.max_code() >> format.padding_bits)
    return sign | static_cast<Code>(magnitude) << format.padding_bits;
  return overflows_to_infinity(how, x.negative) ? infinity_code(format, x.negative)
                                                : sign | format.max_code();
}

}  // namespace detail

namespace {

Number without_trailing_zeros(Number x) {
  if (!x.is_finite() || x.is_zero()) return {0, 0, x.negative && !x.is_nan(), x.kind};
  const int zeros = detail::width_of(x.significand & (0 - x.significand)) - 1;
  return detail::finite(x.negative, x.significand >> zeros, x.exponent + zeros);
}

}  // namespace

bool operator==(const Number& x, const Number& y) {
  const Number p = without_trailing_zeros(x);
  const Number q = without_trailing_zeros(y);
  return p.kind == q.kind && p.negative == q.negative && p.significand == q.significand &&
         p.exponent == q.exponent;
}

Number decode(const Format& format, Code code) { return detail::unpack(format, code); }

double to_double(const Number& x) { return std::bit_cast<double>(detail::pack(f64, x)); }

std::string to_string(const Number& x) {
  if (x.is_nan()) return "nan";
  std::string text = x.negative ? "-" : "";
  if (x.is_infinite()) return text + "inf";
  if (x.is_zero()) return text + "0x0p+0";
  const Number odd = without_trailing_zeros(x);
  const int fraction_bits = detail::width_of(odd.significand) - 1;
  text += fraction_bits > 0 ? "0x1." : "0x1";
  for (int shift = fraction_bits - 4; shift > -4; shift -= 4) {
    text += "0123456789abcdef"[static_cast<int>(
        (shift >= 0 ? odd.significand >> shift : odd.significand << -shift) & 15)];
  }
  return detail::concat(text, detail::lead(x) < 0 ? "p" : "p+", detail::lead(x));
}

}  // namespace tcnum
