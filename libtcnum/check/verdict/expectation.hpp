// How large a right kernel's error is at each output. docs/contributors/bounds.md gives the reasons.
#pragma once

#include "check/verdict/outputs.hpp"

namespace tcnum::detail {

/// The distance from `x` to the format's next value away from zero.
double ulp_at(const Format& format, double x);

/// The RMS of a rounding's error, in ulps.
double rounding_deviation(Rounding rounding);

/// What a right kernel gives at one output.
struct Expectation {
  double exact = 0;  ///< Of the converted operands, and before any activation.
  double size = 0;   ///< That to which a right kernel's error is proportional, but for the store's.
  double value = 0;  ///< `exact`, after the activation.
  /// The RMS of a right kernel's distance from `value`. Infinite if that is not known, as near an overflow.
  double deviation = 0;
  std::optional<double> bare_sum = {};  ///< A product's exact sum, before its scales and its bias.
};

/// How many exact values there are among them, but at most 4096. Equal outputs make equal errors.
Index count_distinct(std::span<const Expectation> all);

/// A quick estimate of the errors is never larger than a thorough one, so it can acquit but not convict.
enum class Effort : std::uint8_t { quick, thorough };

/// Finds the ratio of error to size, from the results of right kernels.
class Calibration {
 public:
  /// `least` is the ratio that holds unless those results clearly show a larger one.
  Calibration(const CheckedOutputs& outputs, double least);

  /// The results are by number, and were not rounded for a store.
  void add(std::span<const Expectation> all, std::span<const double> results);
  /// The RMS of the ratios so far.
  double typical_ratio() const;
  /// Adds the error that follows to each deviation.
  void apply(std::span<Expectation> all, Effort effort) const;

 private:
  const CheckedOutputs& outputs_;
  double least_;
  std::vector<double> squares_;  ///< Of the ratios.
};

/// Adds the error of the last rounding to each deviation.
void allow_for_store(std::span<Expectation> all, const Format& format, Rounding rounding = Rounding::rne);

}  // namespace tcnum::detail
