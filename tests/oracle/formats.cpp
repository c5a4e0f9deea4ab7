#include "oracle/formats.hpp"

#include <algorithm>
#include <cmath>

#include "oracle/oracle.hpp"

namespace tcnum::oracle {
namespace {

constexpr Code ones(int count) { return count == 0 ? 0 : ~Code{0} >> (64 - count); }

struct Parts {
  bool sign = false;
  Code exponent = 0;
  Code fraction = 0;
};

Parts split(const Format& format, Code code) {
  const auto take = [&](int count) {
    const Code field = code & ones(count);
    code = count < 64 ? code >> count : 0;
    return field;
  };
  take(format.padding_bits);
  const Code fraction = take(format.fraction_bits);
  const Code exponent = take(format.exponent_bits);
  return {format.is_signed && take(1) == 1, exponent, fraction};
}

Code join(const Format& format, const Parts& parts) {
  const Code top = Code{format.is_signed && parts.sign} << format.exponent_bits | parts.exponent;
  return (top << format.fraction_bits | parts.fraction) << format.padding_bits;
}

bool is(const Format& format, Encoding encoding) { return format.encoding == encoding; }

Parts all_ones(const Format& format) {
  return {false, ones(format.exponent_bits), ones(format.fraction_bits)};
}

Parts largest_parts(const Format& format) {
  Parts parts = all_ones(format);
  if (is(format, Encoding::ieee) || is(format, Encoding::power_of_two)) --parts.exponent;
  if (is(format, Encoding::fn)) --parts.fraction;
  return parts;
}

Real largest(const Format& format) {
  return is(format, Encoding::integer) ? Real::whole(ones(format.fraction_bits))
                                       : value_of(format, join(format, largest_parts(format)));
}

Real with_sign(const Real& magnitude, bool negative) { return negative ? -magnitude : magnitude; }

Real nan_or_stand_in(const Format& format) {
  return is(format, Encoding::integer) ? 0 : is(format, Encoding::finite) ? largest(format) : NAN;
}

Real infinity_or_stand_in(const Format& format, bool negative) {
  return with_sign(is(format, Encoding::ieee) ? INFINITY : nan_or_stand_in(format), negative);
}

Real rounded_integer(const Format& format, const Real& x, Rounding rounding, Overflow overflow) {
  const Real whole = x.on_grid(0, rounding);
  if (overflow == Overflow::wrap && whole.is_finite()) return value_of(format, whole.low_word());
  const Real least = format.is_signed ? Real(-1).times_two_to(format.fraction_bits) : 0;
  return std::clamp(whole, least, largest(format));
}

/// The values of `format` on either side of `x` lie two to this power apart.
int spacing_exponent(const Format& format, const Real& x, bool subnormals) {
  if (is(format, Encoding::integer)) return 0;
  const int least = least_normal_exponent(format);
  if (x.lead() >= least) return x.lead() - format.fraction_bits;
  return subnormals ? least - format.fraction_bits : least;
}

Code converted_nan(const Format& from, Code code, const Format& to) {
  if (is(to, Encoding::finite) || is(to, Encoding::integer)) return code_of(to, nan_or_stand_in(to));
  if (is(to, Encoding::fnuz)) return code_of(to, NAN);
  const Parts given = split(from, code);
  Parts nan = all_ones(to);
  nan.sign = given.sign && !is(from, Encoding::fnuz);
  if (is(to, Encoding::ieee)) {
    const Real payload = Real::whole(is(from, Encoding::ieee) ? given.fraction : 0);
    nan.fraction = payload.times_two_to(to.fraction_bits - from.fraction_bits).low_word();
    if (nan.fraction == 0) nan.fraction = Code{1} << (to.fraction_bits - 1);
  }
  return join(to, nan);
}

}  // namespace

int least_normal_exponent(const Format& format) {
  return is(format, Encoding::power_of_two) ? -format.bias : 1 - format.bias;
}

int largest_exponent(const Format& format) {
  return static_cast<int>(largest_parts(format).exponent) - format.bias;
}

Real value_of(const Format& format, Code code) {
  const auto [sign, exponent, fraction] = split(format, code);
  const bool top_exponent = exponent == ones(format.exponent_bits);
  switch (format.encoding) {
    case Encoding::integer:
      return Real::whole(fraction) + Real(sign ? -1 : 0).times_two_to(format.fraction_bits);
    case Encoding::ieee:
      if (top_exponent) return fraction != 0 ? NAN : sign ? -INFINITY : INFINITY;
      break;
    case Encoding::fn:
    case Encoding::power_of_two:
      if (top_exponent && fraction == ones(format.fraction_bits)) return NAN;
      break;
    case Encoding::fnuz:
      if (sign && exponent == 0 && fraction == 0) return NAN;
      break;
    case Encoding::finite: break;
  }
  const bool subnormal = exponent == 0 && !is(format, Encoding::power_of_two);
  const auto significand = static_cast<double>(fraction + (subnormal ? 0 : ones(format.fraction_bits) + 1));
  const int e = (subnormal ? 1 : static_cast<int>(exponent)) - format.bias;
  return Real(sign ? -significand : significand).times_two_to(e - format.fraction_bits);
}

Code code_of(const Format& format, const Real& value) {
  if (is(format, Encoding::integer))
    return value.low_word() & ones(format.fraction_bits + (format.is_signed ? 1 : 0));
  if (value.is_nan()) return join(format, is(format, Encoding::fnuz) ? Parts{true} : all_ones(format));
  if (value.is_infinite()) return join(format, {value.is_negative(), ones(format.exponent_bits), 0});
  const int e = std::max(value.lead(), least_normal_exponent(format));
  const Code significand = value.magnitude().times_two_to(format.fraction_bits - e).low_word();
  const Code exponent = value.lead() < e ? 0 : static_cast<Code>(e + format.bias);
  return join(format, {value.is_negative(), exponent, significand & ones(format.fraction_bits)});
}

Real rounded(const Format& format, const Real& x, Rounding rounding, Overflow overflow, bool subnormals) {
  if (x.is_nan()) return nan_or_stand_in(format);
  if (is(format, Encoding::integer)) return rounded_integer(format, x, rounding, overflow);
  const bool negative = x.is_negative();
  if (!format.is_signed && negative && !x.is_zero()) {
    return overflow == Overflow::saturate || is(format, Encoding::finite) ? value_of(format, 0) : NAN;
  }
  if (x.is_infinite()) return infinity_or_stand_in(format, negative);

  Real result = x.on_grid(spacing_exponent(format, x, subnormals), rounding);
  if (result.is_zero()) {
    return with_sign(value_of(format, 0), negative && format.is_signed && !is(format, Encoding::fnuz));
  }
  if (x.lead() < largest_exponent(format) - 1 || !(largest(format) < result.magnitude())) return result;

  const bool to_nearest = rounding == Rounding::rne || rounding == Rounding::rna;
  const bool outward = rounding == (negative ? Rounding::rd : Rounding::ru);
  const bool infinite =
      overflow == Overflow::infinity || (overflow != Overflow::saturate && (to_nearest || outward));
  return infinite ? infinity_or_stand_in(format, negative) : with_sign(largest(format), negative);
}

Real ieee_sum(const Real& x, const Real& y, Rounding rounding) {
  return rounding == Rounding::rd ? -(-x + -y) : x + y;
}

Code converted_by_draw(const Format& from, Code code, const Format& to, Conversion how, std::uint64_t draw) {
  const Real x = value_of(from, code);
  how.rounding = Rounding::rne;
  if (!x.is_finite() || x.is_zero()) return converted(from, code, to, how);

  const Real units = x.magnitude().times_two_to(-spacing_exponent(to, x, how.subnormals));
  const Real fraction = units + -units.on_grid(0, Rounding::rz);
  const Real chances = fraction.times_two_to(how.random_bits).on_grid(0, how.fraction_rounding);
  const Rounding outward = x.is_negative() ? Rounding::rd : Rounding::ru;
  how.rounding = Real::whole(draw) < chances ? outward : Rounding::rz;
  if (how.overflow != Overflow::saturate && !is(to, Encoding::integer)) how.overflow = Overflow::infinity;
  return converted(from, code, to, how);
}

Code converted(const Format& from, Code code, const Format& to, const Conversion& how) {
  Real x = value_of(from, code);
  if (x.is_nan()) return converted_nan(from, code, to);
  if (x.is_infinite() && how.overflow == Overflow::saturate)
    x = with_sign(Real(1).times_two_to(5000), x.is_negative());
  const Real result = rounded(to, x, how.rounding, how.overflow, how.subnormals);
  // A NaN that stands in for an infinity keeps its sign.
  if (result.is_nan() && x.is_negative() && !is(to, Encoding::fnuz))
    return code_of(to, result) | join(to, {true});
  return code_of(to, result);
}

}  // namespace tcnum::oracle
