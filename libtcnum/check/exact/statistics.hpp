// Small sums and ratios that the error measures and the studies share.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "format/arithmetic.hpp"

namespace tcnum::detail {

inline constexpr double no_figure = std::numeric_limits<double>::quiet_NaN();

/// No error is no error, even against nothing.
inline double ratio(double part, double whole) { return part == 0 ? 0 : part / whole; }

/// The part of `error` that moves `value` away from zero.
inline double away_from_zero(double error, double value) {
  return value > 0 ? error : value < 0 ? -error : 0;
}

inline double fraction(Index part, Index whole) {
  return whole == 0 ? no_figure : static_cast<double>(part) / static_cast<double>(whole);
}

/// The upper of the two middle values.
inline double median(std::vector<double> values) {
  if (values.empty()) return no_figure;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The Euclidean norm, scaled as it goes so that no square overflows or underflows.
class Norm {
 public:
  void add(double x) {
    x = std::fabs(x);
    if (x > scale_) {
      squares_ = 1 + squares_ * (scale_ / x) * (scale_ / x);
      scale_ = x;
    } else if (x != 0) {
      squares_ += (x / scale_) * (x / scale_);
    }
  }
  double value() const { return scale_ * std::sqrt(squares_); }

 private:
  double scale_ = 0;
  double squares_ = 0;
};

/// |error| in units of the last place that `value` has in `format`. Both are finite.
inline double in_ulps(const Number& error, const Number& value, const Format& format) {
  const int quantum = format.is_integer() ? 0 : tag(value, format) - format.fraction_bits;
  return to_double(finite(false, error.significand, error.exponent - quantum));
}

/// Four significant digits, or a whole number in full.
std::string brief(double value);

}  // namespace tcnum::detail
