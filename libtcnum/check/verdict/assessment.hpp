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

  /// The error that a small fault would cause at this output; negative if there could be none.
  virtual double small_fault(Index n, const Expectation& expectation) const = 0;
  /// What to say if rounding would hide that fault.
  virtual std::string hidden_fault() const = 0;
  /// Gives one output the range of its bound.
  virtual Discrepancy with_range(const Discrepancy& found) const { return found; }
};

struct Assessment {
  CheckResult result;
  std::vector<Expectation> expectations = {};  ///< By number. Empty if the result is exact.
};

Assessment assess(const Submission& submission, Subject& subject);

}  // namespace tcnum::detail
