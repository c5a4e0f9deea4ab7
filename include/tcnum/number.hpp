// The sign, significand and exponent of a code.
#pragma once

#include <cstdint>
#include <string>

#include "tcnum/format.hpp"

namespace TCNUM_EXPORT tcnum {

__extension__ using Uint128 = unsigned __int128;

/// An unpacked value, `significand * 2^exponent` with a sign. It is not normalised, and `Number{}` is +0.
struct Number {
  enum class Kind : std::uint8_t { finite, infinite, nan };

  Uint128 significand;
  int exponent;
  bool negative;
  Kind kind;

  constexpr bool is_finite() const { return kind == Kind::finite; }
  constexpr bool is_infinite() const { return kind == Kind::infinite; }
  constexpr bool is_nan() const { return kind == Kind::nan; }
  constexpr bool is_zero() const { return is_finite() && significand == 0; }
};

/// Whether the values are the same. Zeros of opposite sign differ, and all NaNs are alike.
bool operator==(const Number& x, const Number& y);

/// The exact value of a code.
Number decode(const Format& format, Code code);

/// The nearest double.
double to_double(const Number& x);

/// The exact value, such as "-0x1.8p+3".
std::string to_string(const Number& x);

}  // namespace tcnum
