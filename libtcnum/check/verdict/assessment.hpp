// The verdict on a result of any kind, before any cause is sought.
#pragma once

#include "check/given_result.hpp"
#include "check/verdict/expectation.hpp"
#include "check/verdict/judgements.hpp"

namespace tcnum::detail {

/// What is checked, and how. All that takes one needs the default FloatEnvironment.
struct Submission {
  const GivenResult& actual;
  const CheckedOutputs& outputs;
  const Execution& execution;
  Activation activation = {};

  /// By number.
  std::vector<Code> codes() const;
};

/// The codes of the checked outputs, by number.
struct Comparison {
  std::vector<Code> expected;
  std::vector<Code> actual;
};

/// One that a verdict of `rounding` should rule out.
struct SmallFault {
  /// The error that it would cause at an output, by its number; negative where it could cause none.
  std::function<double(Index)> size_at;
  std::string doubt;  ///< What to say if rounding would hide it.
};

/// What the judge must know of one kind of kernel. It asks in this order.
class Subject {
 public:
  virtual ~Subject() = default;

  /// The codes that the stated kernel stores.
  virtual std::vector<Code> expected() = 0;
  /// Sets each exact value and size, and judges the outputs that differ by the bound for any order.
  virtual Judgements survey(const Comparison& codes, std::span<Expectation> all) = 0;
  /// Sets each value and deviation. It is called again if a quick estimate does not acquit.
  virtual void estimate(std::span<Expectation> all, Effort effort) = 0;
  /// Right kernels' errors, if they should show how far neighbours' errors go together.
  virtual std::span<const std::vector<double>> sample_errors() const { return {}; }

  virtual std::vector<SmallFault> small_faults(std::span<const Expectation> all) const = 0;
  /// Whether kernels rightly give anything at this output.
  virtual bool is_undefined(Index /*n*/) const { return false; }
  /// Gives one output the range of its bound.
  virtual Discrepancy with_range(const Discrepancy& found) const { return found; }
};

struct Assessment {
  CheckResult result;
  std::vector<Expectation> expectations = {};  ///< By number. Empty if the result is exact.
};

Assessment assess(const Submission& submission, Subject& subject);

}  // namespace tcnum::detail
