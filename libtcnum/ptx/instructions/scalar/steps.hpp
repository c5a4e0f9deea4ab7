// What the scalar instructions build their steps with. A rare form is a few steps around a common one's.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

template <class T>
inline constexpr int bits_in = 8 * sizeof(T);

/// `condition ? yes : no`, which the compiler cannot turn into a branch.
template <class T>
constexpr T pick(bool condition, T yes, T no) {
  return no ^ ((yes ^ no) & (T{0} - condition));
}

/// The result, and then so many sources.
inline std::vector<Operand> take_operands(Decoder& decoder, Type type, int sources) {
  std::vector<Operand> operands{decoder.result(type)};
  for (int i = 0; i < sources; ++i) operands.push_back(decoder.source(type));
  return operands;
}

/// Calls `action` with a zero of the word that holds the type.
void with_word(Type type, const auto& action) { bytes_of(type) == 8 ? action(U64{}) : action(U32{}); }

/// `f` of the sources, in a new register.
template <Width width = Width::plain, class F>
Operand computed(Decoder& decoder, Type type, std::initializer_list<Operand> sources, F f) {
  const Operand result = decoder.temporary(type);
  std::vector operands(sources.size() + 1, result);
  std::ranges::copy(sources, operands.begin() + 1);
  decoder.emit_lanewise<width>(std::move(operands), std::move(f));
  return Decoder::as_source(result);
}

inline void emit_copy(Decoder& decoder, Operand to, Operand from) {
  if (from.slots == 2) return static_cast<void>(decoder.emit_lanewise({to, from}, [](U64 x) { return x; }));
  decoder.emit_lanewise({to, from}, [](U32 x) { return x; });
}

/// For a form that Hopper, which was measured, does not have.
inline void require_unmeasured(Decoder& decoder, int capability) {
  decoder.require(capability);
  decoder.remark(Remark::Kind::assumed, "follows the PTX manual, and has not been compared with a GPU");
}

/// Reports the instruction if `f` holds for the sources in an active lane. `text` is a literal.
template <Width width = Width::plain, class F>
void doubt_where(Decoder& decoder, std::initializer_list<Operand> sources, F f, const char* text) {
  decoder.emit({computed<width>(decoder, Type::pred, sources, std::move(f))},
               [text](Warp& warp, const Step& step) {
                 if ((warp.mask_of(step[0]) & warp.active) != 0) warp.remark(Remark::Kind::may_differ, text);
               });
}

/// Whether an operation names a floating-point type.
inline bool is_on_floats(const Operation& operation) {
  return std::ranges::any_of(operation.modifiers, [](const std::string& modifier) {
    const std::optional<Type> type = find_type(modifier);
    return type && is_float(*type);
  });
}

inline bool is_on_integers(const Operation& operation) { return !is_on_floats(operation); }

}  // namespace tcnum::ptx::detail
