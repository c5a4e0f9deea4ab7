#include "ptx/instructions/scalar/float_modifiers.hpp"

#include "support/float_environment.hpp"

namespace tcnum::ptx::detail {

std::optional<Rounding> take_rounding(Decoder& decoder) {
  if (decoder.take("rn")) return Rounding::rne;
  if (decoder.take("rz")) return Rounding::rz;
  if (decoder.take("rm")) return Rounding::rd;
  if (decoder.take("rp")) return Rounding::ru;
  return {};
}

void round_as(Step& step, Rounding rounding) {
  if (rounding == Rounding::rne) return;
  const int mode = rounding == Rounding::rz   ? FE_TOWARDZERO
                   : rounding == Rounding::rd ? FE_DOWNWARD
                                              : FE_UPWARD;
  step.action = [mode, action = std::move(step.action)](Warp& warp, const Step& own) {
    const tcnum::detail::FloatEnvironment environment(mode);
    action(warp, own);
  };
}

Operand flushed_source(Decoder& decoder, Type type, Operand source) {
  with_packing(type, [&]<class P>(P) {
    source =
        computed(decoder, type, {source}, [](typename P::Word x) { return P::each(P::Element::flushed, x); });
  });
  return source;
}

Operand widened_source(Decoder& decoder, Type type, Operand source, int shift) {
  if (is_bf16(type))
    return computed(decoder, Type::f32, {source}, [shift](U32 x) { return BF16::value(x >> shift); });
  return computed(decoder, Type::f32, {source}, [shift](U32 x) { return F16::value(x >> shift); });
}

void Clamps::emit(Decoder& decoder, Type type, Operand result,
                  const std::function<void(Operand)>& arithmetic) const {
  if (!saturates && !rectifies) return arithmetic(result);
  const Operand free = decoder.temporary(type);
  arithmetic(free);
  with_packing(type, [&]<class P>(P) {
    emit_on_numbers<P, 1>(decoder, {result, Decoder::as_source(free)}, [*this](auto x) {
      return pick(saturates, P::Element::saturated(x), P::Element::rectified(x));
    });
  });
}

}  // namespace tcnum::ptx::detail
