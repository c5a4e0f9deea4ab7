// One design's verdict on a result, before any cause is sought.
#pragma once

#include "check/given_result.hpp"
#include "check/verdict/noise.hpp"

namespace tcnum::detail {

/// What is checked, and how. All that takes one needs the default FloatEnvironment.
struct Submission {
  const GivenResult& actual;
  const CheckedOutputs& outputs;
  const Activation& activation;
  const Execution& execution;

  /// The codes that the design stores, after the activation.
  std::vector<Code> expected(const KernelDesign& design) const;
};

struct Assessment {
  CheckResult result;
  std::vector<Expectation> expectations = {};  ///< By number. Empty if the result is exact.
};

Assessment assess(const Submission& submission, const KernelDesign& design);

}  // namespace tcnum::detail
