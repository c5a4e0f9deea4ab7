// check() for a complex result. Part of tcnum::analysis.
#pragma once

#include "tcnum/check.hpp"
#include "tcnum/complex.hpp"

namespace TCNUM_EXPORT tcnum {

/// Judges `actual` against the complex matmul(). An output differs, or is wrong, if either of its parts is,
/// and `worst` has the codes of one part. A sample is a grid of at least that many outputs.
CheckResult check(const ComplexView& actual, const Unit& unit, const ComplexOperands& operands,
                  const Schedule& schedule = {}, const Sample& sample = {}, const Execution& execution = {});

}  // namespace tcnum
