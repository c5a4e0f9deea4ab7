// Conversion between formats. Nothing here depends on the floating-point environment.
#pragma once

#include <cstdint>
#include <string>

#include "tcnum/format.hpp"

namespace TCNUM_EXPORT tcnum {

enum class Rounding : std::uint8_t {
  rne,         ///< To nearest, ties to even.
  rna,         ///< To nearest, ties away from zero.
  rz,          ///< Toward zero.
  ru,          ///< Toward +infinity.
  rd,          ///< Toward -infinity.
  odd,         ///< An inexact value takes the neighbour whose last bit is 1.
  stochastic,  ///< Away from zero with a probability equal to the fraction dropped.
};

/// What becomes of a value that rounds past the largest finite one. Where the format has no infinity, NaN
/// stands in for it, and where it has neither, the largest finite value does.
enum class Overflow : std::uint8_t {
  ieee,      ///< Infinity, unless the rounding is to odd or directed toward zero.
  infinity,  ///< Infinity in every rounding mode.
  saturate,  ///< The largest finite value.
  wrap,      ///< An integer format keeps the low bits. A floating-point one behaves as with `ieee`.
};

EnumNames enum_names(Rounding);
EnumNames enum_names(Overflow);

struct Conversion {
  Rounding rounding = Rounding::rne;
  Overflow overflow = Overflow::ieee;
  /// Decides a stochastic rounding. The same seed gives the same result.
  std::uint64_t seed = 0;
  /// How many bits a stochastic rounding draws, from 1 to 64. The fraction dropped is rounded to as many.
  int random_bits = 64;
  /// Of that fraction: rne, rna or rz. Adding the random bits to a number and truncating it is rz.
  Rounding fraction_rounding = Rounding::rne;
  /// Without them, the neighbours of a value below the least normal number are that number and zero. Zero is
  /// the even one.
  bool subnormals = true;

  friend bool operator==(const Conversion&, const Conversion&) = default;
};

/// Throws unless each field is in its range.
void validate(const Conversion& how);

/// Gives each call of a loop a seed of its own. With one seed for all, every call would draw the same
/// numbers, and its errors would add up as a fixed rounding's do. A copy replays the same seeds.
struct SeedStream {
  std::uint64_t seed = 0;
  std::uint64_t position = 0;  ///< How many it has given. The first is `seed` itself.

  std::uint64_t next();

  friend bool operator==(const SeedStream&, const SeedStream&) = default;
};

/// Rounds once, straight from `from` to `to`.
///
/// Saturation also clamps an infinity. A NaN keeps its sign and leading payload bits; a floating-point format
/// without NaN takes its largest value instead, and an integer format 0. A negative number becomes NaN in an
/// unsigned floating-point format, or its least value when saturating.
Code convert(const Format& from, Code code, const Format& to, const Conversion& how = {});

/// The value of a code. Exact, but for integers of more than 53 bits.
double to_double(const Format& format, Code code);

/// convert() from f64.
Code from_double(const Format& format, double value, const Conversion& how = {});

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
