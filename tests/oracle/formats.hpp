// Codes and the numbers that they stand for, worked out from a format's fields alone.
#pragma once

#include "oracle/real.hpp"

namespace tcnum::oracle {

Real value_of(const Format& format, Code code);

/// The code of a value of `format`. A NaN gets the positive code of all ones.
Code code_of(const Format& format, const Real& value);

/// The value of `format` that `x` becomes. An infinity is not saturated.
Real rounded(const Format& format, const Real& x, Rounding rounding = Rounding::rne,
             Overflow overflow = Overflow::ieee, bool subnormals = true);

/// The exponents of the least normal and the largest finite number.
int least_normal_exponent(const Format& format);
int largest_exponent(const Format& format);

/// IEEE 754's sum before its rounding, which decides only the sign of a zero.
Real ieee_sum(const Real& x, const Real& y, Rounding rounding);

}  // namespace tcnum::oracle
