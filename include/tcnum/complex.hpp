// Products of complex matrices. docs/reference/schedules.md says how a real unit makes them.
#pragma once

#include "tcnum/complex_operands.hpp"
#include "tcnum/matmul.hpp"

namespace TCNUM_EXPORT tcnum {

/// alpha A B + beta C, on a dense, unscaled unit, in the host's memory. The schedule's formats are those of
/// each part, and its lengths count complex products.
ComplexMatrix matmul(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule = {},
                     const Execution& execution = {});

/// The same into the caller's memory, whose format is the output's. `d` may overlap any operand.
Report matmul_into(const MutableComplexView& d, const Unit& unit, const ComplexOperands& operands,
                   const Schedule& schedule = {}, const Execution& execution = {});

/// Throws if the operands do not fit together.
Shape result_shape(const Unit& unit, const ComplexOperands& operands);

}  // namespace tcnum
