// The modifiers that floating-point instructions have in common.
#pragma once

#include "ptx/instructions/scalar/float_bits.hpp"
#include "tcnum/convert.hpp"

namespace tcnum::ptx::detail {

/// One of .rn, .rz, .rm and .rp.
std::optional<Rounding> take_rounding(Decoder& decoder);
/// Makes the host's arithmetic round so within the step.
void round_as(Step& step, Rounding rounding);

/// The source with zeros for its subnormals.
Operand flushed_source(Decoder& decoder, Type type, Operand source);
/// A 16-bit number of a register as an f32, with its bits if it is a NaN. The upper one has the shift 16.
Operand widened_source(Decoder& decoder, Type type, Operand source, int shift = 0);

/// What an instruction does around its arithmetic.
struct Clamps {
  bool flushes = false;    ///< .ftz
  bool saturates = false;  ///< .sat
  bool rectifies = false;  ///< .relu

  /// Has `arithmetic` add its steps, on operands that stand in for these. The first is the result.
  void emit(Decoder& decoder, Type type, std::vector<Operand> operands,
            const std::function<void(const std::vector<Operand>&)>& arithmetic) const;
};

}  // namespace tcnum::ptx::detail
