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

/// What an instruction does after its arithmetic.
struct Clamps {
  bool saturates = false;  ///< .sat
  bool rectifies = false;  ///< .relu

  /// Has `arithmetic` add its steps, which write the operand that it is given.
  void emit(Decoder& decoder, Type type, Operand result,
            const std::function<void(Operand)>& arithmetic) const;
};

/// A step of `f` on the bits of each number that the sources hold.
template <class P, int sources, Width width = Width::plain, class F>
Step& emit_on_numbers(Decoder& decoder, const std::vector<Operand>& operands, F f) {
  using Word = typename P::Word;
  if constexpr (sources == 1) {
    return decoder.emit_lanewise<width>(operands, [f](Word a) { return P::each(f, a); });
  } else if constexpr (sources == 2) {
    return decoder.emit_lanewise<width>(operands, [f](Word a, Word b) { return P::each(f, a, b); });
  } else {
    return decoder.emit_lanewise<width>(operands,
                                        [f](Word a, Word b, Word c) { return P::each(f, a, b, c); });
  }
}

/// With .ftz, a result is zero if it would be subnormal after a rounding to the whole precision. Twice the
/// result is rounded so.
template <class Float, class Bits>
constexpr Bits flushed_result(Bits result, Bits twice) {
  // Large operands overflow when they are doubled, so `twice` is asked only at the boundary.
  const bool was_rounded_up =
      (Float::magnitude(result) == Float::least_normal) & (Float::magnitude(twice) < 2 * Float::least_normal);
  return pick(was_rounded_up, result & Float::sign, Float::flushed(result));
}

/// An IEEE operation, whose `of<Float>(scale, sources...)` gives the bits of its result times `scale`.
template <class Operator, class P, Width width>
void emit_rounded(Decoder& decoder, const std::vector<Operand>& operands, Rounding rounding, bool flushes) {
  using Float = typename P::Element;
  const auto emit = [&](auto f) {
    round_as(emit_on_numbers<P, Operator::sources, width>(decoder, operands, f), rounding);
  };
  if (!flushes) return emit([](auto... x) { return Operator::template of<Float>(1, x...); });
  if constexpr (std::is_same_v<Float, F32> || std::is_same_v<Float, F16>) {
    emit([](auto... x) {
      return flushed_result<Float>(Operator::template of<Float>(1, Float::flushed(x)...),
                                   Operator::template of<Float>(2, Float::flushed(x)...));
    });
  }
}

}  // namespace tcnum::ptx::detail
