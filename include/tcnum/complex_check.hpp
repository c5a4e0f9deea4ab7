// check(), the exact product and the errors, for a complex result. Part of tcnum::analysis.
#pragma once

#include "tcnum/accuracy.hpp"
#include "tcnum/check.hpp"
#include "tcnum/complex.hpp"

namespace TCNUM_EXPORT tcnum {

/// Judges `actual` against the complex matmul(). An output differs, or is wrong, if either of its parts is,
/// and `worst` has the codes of one part. A sample is a grid of at least that many outputs.
CheckResult check(const ComplexView& actual, const Unit& unit, const ComplexOperands& operands,
                  const Schedule& schedule = {}, const Sample& sample = {}, const Execution& execution = {});

// The functions of <tcnum/accuracy.hpp>.

/// Each part is rounded once.
ComplexMatrix exact_product(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule = {},
                            const Format& out = f64, Against baseline = Against::given,
                            const Execution& execution = {});
/// Each output's real part, and then its imaginary one.
std::vector<ExactNumber> exact_values(const Unit& unit, const ComplexOperands& operands,
                                      const Schedule& schedule = {}, Against baseline = Against::given,
                                      const Execution& execution = {});
/// Each part counts as an output, but `worst` is the place of a complex one.
Errors measure_errors(const ComplexView& d, const Unit& unit, const ComplexOperands& operands,
                      const Schedule& schedule = {}, Against baseline = Against::given,
                      const Execution& execution = {});

}  // namespace tcnum
