// The steps that every way of summing is built from.
#pragma once

#include <span>

#include "format/arithmetic.hpp"
#include "reference/observer.hpp"
#include "tcnum/model.hpp"

namespace tcnum::detail {

/// One product on its way into the sum.
struct Term {
  Number value;
  int tag;        ///< no_exponent for a zero.
  int scale_tag;  ///< The part of the tag that block scales gave.
  Index k;
  Code a;  ///< The factors, for the choice of a NaN.
  Code b;
};

/// An exact sum of multiples of 2^quantum.
class GridSum {
 public:
  explicit constexpr GridSum(int quantum) : quantum_(quantum) {}

  constexpr void add(const Number& x) {
    if (x.significand == 0) return;
    const auto units = static_cast<Int128>(x.significand << (x.exponent - quantum_));
    units_ += x.negative ? -units : units;
  }

  constexpr Number value() const {
    return finite(units_ < 0, static_cast<Uint128>(units_ < 0 ? -units_ : units_), quantum_);
  }

 private:
  int quantum_;
  Int128 units_ = 0;
};

/// A zero or subnormal of `format` under a flushing rule.
constexpr Number flushed(const Number& x, const Format& format, Subnormals rule) {
  if (rule == Subnormals::keep || !x.is_finite() || lead(x) >= format.min_exponent()) return x;
  return zero(x.negative && rule == Subnormals::flush);
}

/// The context of one block: its model, its observer, and the source of its stochastic roundings.
class Datapath {
 public:
  /// It resumes after this many stochastic `roundings`.
  constexpr Datapath(const Model& model, std::uint64_t key, Observer* observer, std::uint64_t roundings = 0)
      : model_(model), key_(key), observer_(observer), roundings_(roundings) {}

  constexpr const Model& model() const { return model_; }
  constexpr const Format& accumulator() const { return model_.accumulation.format; }

  TCNUM_PORTABLE Number report(Step step, Index k, const Number& before, const Number& after,
                               int exponent = 0) const {
    return detail::report(observer_, step, k, before, after, exponent);
  }

  /// Cuts a finite term to a multiple of 2^quantum.
  TCNUM_PORTABLE Number align(const Number& x, Index k, int quantum, Rounding rounding) {
    return report(Step::align, k, x, round_to_multiple(x, quantum, next(rounding)), quantum);
  }

  /// The value of `format` that `x` rounds to.
  TCNUM_PORTABLE_OUTLINED Number round(const Number& x, const Format& format, Rounding rounding,
                                       Subnormals subnormals = Subnormals::keep,
                                       Overflow overflow = Overflow::ieee) {
    const Conversion how = next(rounding, overflow);
    if (subnormals == Subnormals::keep || !x.is_finite()) return unpack(format, pack(format, x, how));
    const Number any_range = round_to_multiple(x, lead(x) - format.fraction_bits, how);
    return unpack(format, pack(format, flushed(any_range, format, subnormals), how));
  }

 private:
  constexpr Conversion next(Rounding rounding, Overflow overflow = Overflow::ieee) {
    return {rounding, overflow, rounding == Rounding::stochastic ? mix(key_, roundings_++) : 0};
  }

  const Model& model_;
  std::uint64_t key_;
  Observer* observer_;
  std::uint64_t roundings_;
};

}  // namespace tcnum::detail
