// The exact product in numbers wider than f64. Part of tcnum::analysis.
//
// A type is known by its std::numeric_limits and its operators, so this header needs nothing of Boost.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <vector>

#include "tcnum/accuracy.hpp"

#if __has_include(<mpfr.h>)
#include <mpfr.h>
#endif

namespace TCNUM_EXPORT tcnum {

#ifdef MPFR_VERSION
/// As mpfr_set(): rounds `x` once to the precision of `to`, and returns the sign of the error.
inline int set_mpfr(mpfr_ptr to, const ExactNumber& x, mpfr_rnd_t rounding = MPFR_RNDN) {
  return mpfr_strtofr(to, to_string(x).c_str(), nullptr, 0, rounding);
}
#endif

/// Such as Boost's mpfr_float and mpfr_float_100.
template <class T>
concept MpfrNumber = requires(T number, const ExactNumber& x) {
  set_mpfr(number.backend().data(), x);
};

/// Such as Boost's cpp_rational and mpq_rational.
template <class T>
concept RationalNumber = std::numeric_limits<T>::is_exact && !std::numeric_limits<T>::is_integer;

/// Such as Boost's cpp_bin_float_100, or a long double that is wider than a double. A product of f64
/// operands, two scales and alpha needs five times the exponents of f64.
template <class T, class Limits = std::numeric_limits<T>>
concept WideFloat = Limits::radix == 2 && Limits::has_infinity&& Limits::has_quiet_NaN &&
                    (Limits::digits > 53) && (Limits::min_exponent < -5 * 1074) &&
                    (Limits::max_exponent > 6 * 1024);

template <class T>
concept WideNumber = MpfrNumber<T> || RationalNumber<T> || WideFloat<T>;

/// `x` rounded once to nearest even; for a variable precision, at the default one. A rational is exact, and
/// throws an Error for an infinity or a NaN.
template <WideNumber T>
T to_number(const ExactNumber& x) {
  using Limits = std::numeric_limits<T>;
  if constexpr (MpfrNumber<T>) {
    T number;
    set_mpfr(number.backend().data(), x);
    return number;
  } else {
    if (x.kind != Number::Kind::finite) {
      if (RationalNumber<T>)
        throw Error("a value is " + to_string(x) + ", which no rational holds; use a floating-point type");
      if (x.kind == Number::Kind::nan) return Limits::quiet_NaN();
      return x.negative ? T(-Limits::infinity()) : T(Limits::infinity());
    }
    // Rounded first, so that every step below is exact.
    const ExactNumber held = RationalNumber<T> ? x : round_to_precision(x, Limits::digits);
    const T half_word = std::uint64_t{1} << 32;
    T number = 0;
    for (auto word = held.significand.rbegin(); word != held.significand.rend(); ++word)
      number = number * half_word * half_word + T(*word);
    T factor = held.exponent < 0 ? T(T(1) / 2) : T(2);
    for (int rest = std::abs(held.exponent); rest > 0; rest /= 2) {
      if (rest % 2 == 1) number *= factor;
      if (rest > 1) factor *= factor;
    }
    return held.negative ? T(-number) : number;
  }
}

/// to_number() of each.
template <WideNumber T>
std::vector<T> to_numbers(const std::vector<ExactNumber>& values) {
  std::vector<T> numbers;
  numbers.reserve(values.size());
  for (const ExactNumber& value : values) numbers.push_back(to_number<T>(value));
  return numbers;
}

/// The outputs of the exact product in row-major order, batch after batch.
template <WideNumber T>
std::vector<T> exact_product(const Operands& operands, const Execution& execution = {}) {
  return to_numbers<T>(exact_values(operands, execution));
}

/// The same for any arguments of matmul().
template <WideNumber T>
std::vector<T> exact_product(const Unit& unit, const Operands& operands, const Schedule& schedule = {},
                             Against baseline = Against::given, const Execution& execution = {}) {
  return to_numbers<T>(exact_values(unit, operands, schedule, baseline, execution));
}

}  // namespace tcnum
