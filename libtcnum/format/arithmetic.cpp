#include "format/arithmetic.hpp"

#include <utility>

#include "support/text.hpp"

namespace tcnum {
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

Number decode(const Format& format, Code code) {
  const int bits = 8 * format.bytes();
  if (bits < 64 && code >> bits != 0 && ~code >> (bits - 1) != 0)
    detail::fail("the code ", to_hex(f64, code), " does not fit the ", bits, " bits that hold one of ",
                 format);
  return detail::unpack(format, code);
}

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
