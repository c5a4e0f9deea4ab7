// A product of matrices, or a convolution, before the judge.
#pragma once

#include "check/verdict/assessment.hpp"
#include "check/verdict/design.hpp"
#include "ops/multiword/shifts.hpp"

namespace tcnum::detail {

/// The codes that the design stores, after the activation.
std::vector<Code> stored_codes(const Submission& submission, const KernelDesign& design);

Assessment assess(const Submission& submission, const KernelDesign& design);

/// A verdict of `rounding` means little where the stated kernel's own sums are spoilt.
void doubt_if_spoilt(CheckResult& result, const Unit& unit, const auto& operands, const auto& schedule,
                     const Execution& execution) {
  if (result.verdict != Verdict::rounding || !find_spoilt_sums(unit, operands, schedule, execution).any())
    return;
  result.inconclusive = true;
  result.doubt =
      "ozaki2 itself wraps or loses bits on these operands, so its errors could hide a fault; "
      "ozaki2-accurate would tell more";
}

}  // namespace tcnum::detail
