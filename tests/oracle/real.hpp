#pragma once

#include <cstdint>
#include <memory>

#include "tcnum/convert.hpp"

namespace tcnum::oracle {

/// A binary fraction of any length, or one of IEEE 754's signed zeros, infinities and NaN. Sums and products
/// are exact.
class Real {
 public:
  Real(double value = 0);
  static Real whole(std::uint64_t value);

  bool is_nan() const;
  bool is_infinite() const;
  bool is_finite() const { return !is_nan() && !is_infinite(); }
  bool is_zero() const;
  /// The sign bit.
  bool is_negative() const;

  /// floor(log2 |x|) of a finite number; `minus_infinity` for a zero.
  int lead() const;
  static constexpr int minus_infinity = -1'000'000;

  Real operator-() const;
  Real magnitude() const { return is_negative() ? -*this : *this; }
  Real times_two_to(int exponent) const;
  /// Rounded to a multiple of 2^exponent.
  Real on_grid(int exponent, Rounding rounding) const;
  /// An integer, modulo 2^64.
  std::uint64_t low_word() const;

  /// Opposite numbers give +0.
  friend Real operator+(const Real& x, const Real& y);
  friend Real operator*(const Real& x, const Real& y);
  friend bool operator<(const Real& x, const Real& y);

 private:
  struct Value;

  explicit Real(std::shared_ptr<const Value> value) : value_(std::move(value)) {}

  std::shared_ptr<const Value> value_;
};

}  // namespace tcnum::oracle
