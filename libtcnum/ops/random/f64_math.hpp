// The functions of CUDA 13's math library in f64, for the operands that random numbers give them. They need
// the default FloatEnvironment.
#pragma once

#include <utility>

#include "scalar/sfu.hpp"

namespace tcnum::detail::device64 {

constexpr double as_double(std::uint64_t bits) { return std::bit_cast<double>(bits); }
constexpr std::uint64_t bits_of(double x) { return std::bit_cast<std::uint64_t>(x); }
constexpr std::uint64_t upper_word(double x) { return bits_of(x) >> 32; }

inline constexpr double pi = as_double(0x400921FB54442D18);
inline constexpr double ln_2_head = as_double(0x3FE62E42FEFA39EF);
inline constexpr double ln_2_tail = as_double(0x3C7ABC9E3B39803F);

/// By Horner's rule. The coefficients are bit patterns, from the highest power down.
template <class... Words>
double polynomial(double x, std::uint64_t highest, Words... others) {
  double sum = as_double(highest);
  ((sum = std::fma(sum, x, as_double(others))), ...);
  return sum;
}

/// The special unit's estimate from the upper word, refined once. `x` is well within the range of f32.
inline double reciprocal(double x) {
  const auto cut = [](double y) { return as_double(upper_word(y) << 32); };
  const double estimate = cut(sfu::rcp(static_cast<float>(cut(x))));
  const double error = std::fma(-x, estimate, 1);
  return std::fma(std::fma(error, error, error), estimate, estimate);
}

/// `x` is positive and normal.
inline double log(double x) {
  // The significand is brought between sqrt(1/2) and sqrt(2).
  const std::int64_t exponent = static_cast<std::int64_t>(bits_of(x) - 0x3FE6A09F00000000) >> 52;
  const double significand = as_double(bits_of(x) - (static_cast<std::uint64_t>(exponent) << 52));
  const double less_one = significand - 1;
  const double inverse = reciprocal(significand + 1);
  const double t = std::fma(less_one, inverse, less_one * inverse);
  const double t_tail = inverse * std::fma(-t, less_one, 2 * (less_one - t));
  const double series =
      polynomial(t * t, 0x3EB1380B3AE80F1E, 0x3ED0EE258B7A8B04, 0x3EF3B2669F02676F, 0x3F1745CBA9AB0956,
                 0x3F3C71C72D1B5154, 0x3F624924923BE72D, 0x3F8999999999A3C4, 0x3FB5555555555554);
  const auto whole = static_cast<double>(exponent);
  const double head = std::fma(whole, ln_2_head, t);
  const double tail = std::fma(t * t * series, t, t_tail) - (std::fma(-whole, ln_2_head, head) - t);
  return head + std::fma(whole, ln_2_tail, tail);
}

/// `x` is between -1 and 0.
inline double log1p(double x) {
  if (upper_word(x) >= 0xBFD99999) return log(x + 1);
  const double excess = x * (x / (x + 2));
  const double t = x - excess;
  const double series =
      polynomial(t * t, 0x3EB372FB2FBE14B5, 0x3ED087FFCEB2DC44, 0x3EF3B9FF890F468C, 0x3F17457EFD51BAF8,
                 0x3F3C71C8DE3CE825, 0x3F6249248FA4661F, 0x3F899999999D70C4, 0x3FB5555555555462);
  return x + std::fma(t * t * series, t, -excess);
}

inline double exp(double x) {
  if (!(std::fabs(x) < 745)) return x < 0 ? 0 : x + std::numeric_limits<double>::infinity();
  const double whole = std::fma(x, as_double(0x3FF71547652B82FE), 0x1.8p52) - 0x1.8p52;
  const double rest = std::fma(-whole, ln_2_tail, std::fma(-whole, ln_2_head, x));
  const double power =
      polynomial(rest, 0x3E5ADE1569CE2BDF, 0x3E928AF3FCA213EA, 0x3EC71DEE62401315, 0x3EFA01997C89EB71,
                 0x3F2A01A014761F65, 0x3F56C16C1852B7AF, 0x3F81111111122322, 0x3FA55555555502A1,
                 0x3FC5555555555511, 0x3FE000000000000B, 0x3FF0000000000000, 0x3FF0000000000000);
  return std::ldexp(power, static_cast<int>(whole));
}

/// The sine and the cosine of pi x, for an `x` from 0 to 2.
inline std::pair<double, double> sincospi(double x) {
  const double quarter_turns = std::nearbyint(2 * x);
  const double rest = x - quarter_turns / 2;
  const double t = std::fma(rest, pi, rest * as_double(0x3CA1A62633145C07));
  double cosine =
      polynomial(t * t, 0xBDA8FF8320FD8164, 0x3E21EEA7C1EF8528, 0xBE927E4F8E06E6D9, 0x3EFA01A019DDBCE9,
                 0xBF56C16C16C15D47, 0x3FA5555555555551, 0xBFE0000000000000, 0x3FF0000000000000);
  double sine = std::fma(polynomial(t * t, 0x3DE5DB65F9785EBA, 0xBE5AE5F12CB0D246, 0x3EC71DE369ACE392,
                                    0xBF2A01A019DB62A1, 0x3F81111111110818, 0xBFC5555555555554, 0),
                         t, t);
  const auto turns = static_cast<int>(quarter_turns);
  if ((turns & 1) != 0) cosine = -std::exchange(sine, cosine);
  const double sign = (turns & 2) != 0 ? -1 : 1;
  // Neither is ever -0.
  return {sign * sine + 0, sign * cosine + 0};
}

/// `x` is at most pi / 2 in size.
inline double tan(double x) {
  const double quarter_turns = std::nearbyint(x * as_double(0x3FE45F306DC9C883));
  double t = x;
  for (const std::uint64_t part_of_half_pi : {0x3FF921FB54442D18, 0x3C91A62633145C00, 0x397B839A252049C0})
    t = std::fma(-quarter_turns, as_double(part_of_half_pi), t);
  const double series =
      t * t *
      polynomial(t * t, 0x3EE48DAC2799BCB9, 0xBEF9757C5B27EBB1, 0x3F0980E90FD91E04, 0xBEFAE2B0417D7E1D,
                 0x3F119F5341BFBA57, 0x3F15E791A00F6919, 0x3F2FF2E7FADEC73A, 0x3F434BC1B206DA62,
                 0x3F57DB18EF2F83F9, 0x3F6D6D2E7AE49FBC, 0x3F8226E3A816A776, 0x3F9664F485D25660,
                 0x3FABA1BA1BABF31D, 0x3FC11111111105D2, 0x3FD555555555555E);
  const double head = std::fma(series, t, t);
  if (quarter_turns == 0) return head;
  const double tail = std::fma(series, t, t - head);
  const double inverse = -reciprocal(head);
  return std::fma(std::fma(inverse, tail, std::fma(head, inverse, 1)), inverse, inverse);
}

}  // namespace tcnum::detail::device64
