// Number formats, as data.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "tcnum/names.hpp"

namespace TCNUM_EXPORT tcnum {

/// A value's bit pattern, in the low bits. Bits above the format's width are ignored.
using Code = std::uint64_t;

/// What a format's codes mean.
enum class Encoding : std::uint8_t {
  ieee,          ///< The top exponent holds the infinities and the NaNs.
  fn,            ///< No infinity; the magnitude of all ones is NaN.
  fnuz,          ///< No infinity and no negative zero, whose code is NaN.
  finite,        ///< Every code is a number.
  power_of_two,  ///< An exponent alone, with no zero; all ones is NaN.
  integer,       ///< No exponent; two's complement if signed.
};

/// From the top: a sign (if signed), the exponent, the fraction, and padding that is ignored.
struct Format {
  int exponent_bits = 8;
  int fraction_bits = 23;
  int bias = 127;
  Encoding encoding = Encoding::ieee;
  bool is_signed = true;
  int padding_bits = 0;

  static constexpr Format ieee(int exponent_bits, int fraction_bits, int padding_bits = 0) {
    return {exponent_bits, fraction_bits, (1 << (exponent_bits - 1)) - 1, Encoding::ieee, true, padding_bits};
  }
  static constexpr Format integer(int bits, bool is_signed) {
    return {0, is_signed ? bits - 1 : bits, 0, Encoding::integer, is_signed, 0};
  }

  constexpr int bits() const { return (is_signed ? 1 : 0) + exponent_bits + fraction_bits + padding_bits; }
  /// The size of an element in memory: 1, 2, 4 or 8.
  constexpr int bytes() const { return bits() <= 8 ? 1 : bits() <= 16 ? 2 : bits() <= 32 ? 4 : 8; }
  constexpr bool is_integer() const { return encoding == Encoding::integer; }
  constexpr bool has_infinity() const { return encoding == Encoding::ieee; }
  constexpr bool has_nan() const { return encoding != Encoding::finite && !is_integer(); }

  /// The exponent of the least normal number of a floating-point format.
  constexpr int min_exponent() const { return (encoding == Encoding::power_of_two ? 0 : 1) - bias; }
  /// The exponent of the largest finite number of a floating-point format.
  constexpr int max_exponent() const {
    return static_cast<int>(max_code() >> (fraction_bits + padding_bits)) - bias;
  }
  /// The code of the largest finite number.
  constexpr Code max_code() const {
    const Code ones = ~Code{0} >> (64 - exponent_bits - fraction_bits);
    const Code reserved = encoding == Encoding::ieee ? Code{1} << fraction_bits
                          : encoding == Encoding::fn || encoding == Encoding::power_of_two ? 1
                                                                                           : 0;
    return (ones - reserved) << padding_bits;
  }
  /// The sign bit, or 0 in an unsigned format.
  constexpr Code sign_mask() const { return is_signed ? Code{1} << (bits() - 1) : 0; }

  friend constexpr bool operator==(const Format&, const Format&) = default;
};

inline constexpr Format f64 = Format::ieee(11, 52);
inline constexpr Format f32 = Format::ieee(8, 23);
inline constexpr Format tf32 = Format::ieee(8, 10, 13);
inline constexpr Format f16 = Format::ieee(5, 10);
inline constexpr Format bf16 = Format::ieee(8, 7);
inline constexpr Format e5m2 = Format::ieee(5, 2);
inline constexpr Format e4m3{4, 3, 7, Encoding::fn};
inline constexpr Format e4m3fnuz{4, 3, 8, Encoding::fnuz};
inline constexpr Format e5m2fnuz{5, 2, 16, Encoding::fnuz};
inline constexpr Format e3m2{3, 2, 3, Encoding::finite};
inline constexpr Format e2m3{2, 3, 1, Encoding::finite};
inline constexpr Format e2m1{2, 1, 1, Encoding::finite};
inline constexpr Format ue8m0{8, 0, 127, Encoding::power_of_two, false};
inline constexpr Format ue4m3{4, 3, 7, Encoding::fn, false};
inline constexpr Format s8 = Format::integer(8, true);
inline constexpr Format u8 = Format::integer(8, false);
inline constexpr Format s32 = Format::integer(32, true);

/// The formats above.
std::span<const Format> named_formats();

/// Reads a name above, NumPy's or PyTorch's name for it, an integer type such as "u16", or a layout:
/// [u]e<exponent bits>m<fraction bits>[ieee|fn|fnuz|finite|pow2][b<bias>][p<padding bits>], such as "e6m9".
Format parse_format(std::string_view name);

/// A name that parse_format reads back.
std::string to_string(const Format& format);

/// Throws unless the fields are consistent and, for floating point, every value is a binary64 number.
void validate(const Format& format);

/// Whether every finite value of `narrow` is one of `wide`.
bool holds(const Format& wide, const Format& narrow);

/// The precision and range of a floating-point format.
struct FormatLimits {
  int precision = 0;              ///< The bits of a significand, with its leading one.
  int min_exponent = 0;           ///< Of the least normal number.
  int max_exponent = 0;           ///< Of the largest finite one.
  double eps = 0;                 ///< The distance from 1 to the next number, 2^(1 - precision).
  double unit_roundoff = 0;       ///< Half of that, which bounds the relative error of rounding to nearest.
  double max = 0;                 ///< The largest finite number.
  double smallest_normal = 0;     ///< 2^min_exponent.
  double smallest_subnormal = 0;  ///< The least positive number.

  friend bool operator==(const FormatLimits&, const FormatLimits&) = default;
};

/// Throws for an integer format.
FormatLimits limits_of(const Format& format);

/// A code as "0x3C00", as wide as the format.
std::string to_hex(const Format& format, Code code);

}  // namespace tcnum
