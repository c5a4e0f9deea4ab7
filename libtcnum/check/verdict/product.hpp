// A product of matrices, or a convolution, before the judge.
#pragma once

#include "check/verdict/assessment.hpp"
#include "check/verdict/design.hpp"

namespace tcnum::detail {

/// The codes that the design stores, after the activation.
std::vector<Code> stored_codes(const Submission& submission, const KernelDesign& design);

Assessment assess(const Submission& submission, const KernelDesign& design);

}  // namespace tcnum::detail
