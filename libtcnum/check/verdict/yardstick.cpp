// A function of any kind before the judge.
#include "check/diagnosis/suspects.hpp"
#include "plan/views.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace detail {
namespace {

class FunctionSubject final : public Subject {
 public:
  FunctionSubject(const Submission& submission, const Yardstick& yardstick)
      : outputs_(submission.outputs),
        format_(submission.actual.format()),
        yardstick_(yardstick),
        calibration_(outputs_, 1) {}

  std::vector<Code> expected() override { return codes_of(convert(yardstick_.expected, format_)); }

  Judgements survey(const Comparison& codes, std::span<Expectation> all) override {
    for (const MatrixView& each : yardstick_.errors) errors_.push_back(values_of(each));
    const std::vector<double> exact = values_of(yardstick_.exact);
    std::vector<double> right = values_of(yardstick_.expected);
    Judgements found(outputs_.shape(), format_);
    outputs_.for_each([&](Index n, const Position& at) {
      if (codes.actual[n] != codes.expected[n])
        found.add(unbounded(format_, at, codes.expected[n], codes.actual[n]));
      all[n] = {exact[n], size_at(n, exact[n]), exact[n]};
      // Where no value is defined, or a right kernel overflows, kernels differ.
      if (std::isnan(exact[n]) || (!std::isfinite(right[n]) && right[n] != exact[n])) all[n].size = HUGE_VAL;
      // Only what the store does not explain is calibrated.
      const double error = right[n] - exact[n];
      const double unexplained = std::max(std::fabs(error) - ulp_at(format_, exact[n]) / 2, 0.0);
      right[n] = exact[n] + unexplained;
      // A few samples may all be small by luck, and that must not widen every other output's limit.
      if (all[n].size > 0) all[n].size = std::max(all[n].size, unexplained / 3);
    });
    for (Expectation& each : all) each.deviation = std::isinf(each.size) ? HUGE_VAL : 0;
    calibration_.add(all, right);
    return found;
  }

  void estimate(std::span<Expectation> all, Effort effort) override {
    for (Expectation& each : all) each.deviation = 0;
    calibration_.apply(all, effort);
    if (!format_.is_integer()) {
      allow_for_store(all, format_);
      allow_for_residues(all);
    }
    // An infinity, or a whole number that no right kernel misses, is demanded as it is.
    for (Expectation& each : all) {
      if (each.size == 0 && (std::isinf(each.exact) || format_.is_integer())) each.deviation = 0x1p-8;
    }
  }

  std::span<const std::vector<double>> sample_errors() const override { return errors_; }

  std::vector<SmallFault> small_faults(std::span<const Expectation> all) const override {
    return {{[all](Index n) { return all[n].exact == 0 ? -1 : std::fabs(all[n].exact) / 8; },
             "rounding here would hide an error of an eighth of each value; wider formats, or other data, "
             "would tell more"}};
  }

 private:
  /// Where terms cancel, the samples show nothing of a residue that is below half the least subnormal.
  void allow_for_residues(std::span<Expectation> all) const {
    const double least = ulp_at(format_, 0);
    for (Expectation& each : all) {
      if (std::fabs(each.exact) < least / 256) each.deviation = std::max(each.deviation, least / 2);
    }
  }

  /// The RMS of the samples' errors, less what a store makes of it.
  double size_at(Index n, double exact) const {
    if (std::isinf(exact)) return 0;
    double squares = 0;
    double count = 0;
    for (const std::vector<double>& errors : errors_) {
      if (!std::isfinite(errors[n])) continue;
      squares += errors[n] * errors[n];
      ++count;
    }
    if (count < 3) return HUGE_VAL;
    if (format_.is_integer()) return std::sqrt(squares / count);
    const double stored = rounding_deviation(Rounding::rne) * ulp_at(format_, exact);
    // This factor gives a further sample's score a mean square of 1.
    const double rest = std::max(squares / count - stored * stored, 0.0) * count / (count - 2);
    return std::hypot(std::sqrt(rest), yardstick_.allowance * exact);
  }

  const CheckedOutputs& outputs_;
  Format format_;
  const Yardstick& yardstick_;
  Calibration calibration_;
  std::vector<std::vector<double>> errors_;
};

void check_yardstick(const Yardstick& yardstick, const Shape& shape) {
  const auto check = [&](const char* name, const MatrixView& view) {
    check_view(name, view);
    if (view.shape != shape) fail(name, " is ", view.shape, ", but the actual result is ", shape);
  };
  check("the exact result", yardstick.exact);
  check("the expected result", yardstick.expected);
  for (const MatrixView& each : yardstick.errors) check("a sample of errors", each);
  if (yardstick.errors.size() < 3)
    fail("there are ", yardstick.errors.size(), " samples of errors; give at least 3");
  if (!(yardstick.allowance >= 0))
    fail("the allowance is ", yardstick.allowance, "; it must not be negative");
}

}  // namespace
}  // namespace detail

CheckResult check_against(const MatrixView& actual, const Yardstick& yardstick) {
  const detail::FloatEnvironment environment;
  detail::check_view("the actual result", actual);
  detail::check_yardstick(yardstick, actual.shape);
  const detail::GivenResult given(actual, actual.shape, std::nullopt);
  const detail::CheckedOutputs outputs(actual.shape);
  const Execution execution;
  const detail::Submission submission{given, outputs, execution};
  detail::FunctionSubject subject(submission, yardstick);
  const detail::Assessment found = detail::assess(submission, subject);
  if (found.result.verdict != Verdict::wrong) return found.result;
  if (yardstick.chain_allowance > yardstick.allowance) {
    Yardstick wider = yardstick;
    wider.allowance = yardstick.chain_allowance;
    if (!wider.chain_errors.empty()) wider.errors = wider.chain_errors;
    if (check_against(actual, wider).verdict != Verdict::wrong)
      return detail::excused(
          found, {detail::by_errors(Cause::Kind::order, "one long chain of sums").cause,
                  "such a chain errs that much only on equal values; random data would tell more"});
  }
  const detail::Witnesses witnesses(submission, found);
  const detail::Suspects suspects(witnesses);
  return detail::convicted(found, suspects.evident() ? suspects.evident() : suspects.likeliest());
}

}  // namespace tcnum
