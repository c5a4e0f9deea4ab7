// cvt between the types of registers. narrow_conversions.cpp has the packed and the narrow formats.
#include "format/arithmetic.hpp"
#include "ptx/instructions/scalar/float_modifiers.hpp"
#include "ptx/instructions/scalar/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

namespace exact = tcnum::detail;

Type take_converted(Decoder& decoder) {
  return decoder.take_type({Type::u8, Type::u16, Type::u32, Type::u64, Type::s8, Type::s16, Type::s32,
                            Type::s64, Type::f16, Type::bf16, Type::f32, Type::f64});
}

std::optional<Rounding> take_integer_rounding(Decoder& decoder) {
  if (decoder.take("rni")) return Rounding::rne;
  if (decoder.take("rzi")) return Rounding::rz;
  if (decoder.take("rmi")) return Rounding::rd;
  if (decoder.take("rpi")) return Rounding::ru;
  return {};
}

/// Exact, and without a branch or a call.
inline float whole(float x, Rounding rounding) {
  const U32 size = F32::magnitude(as_word(x));
  const U32 sign = as_word(x) & F32::sign;
  const float nearest = (as_float(size) + 0x1p23F) - 0x1p23F;
  const bool goes_out = rounding == (sign != 0 ? Rounding::rd : Rounding::ru);
  const bool goes_in = (rounding != Rounding::rne) & !goes_out;
  const int step = int{goes_out & (as_word(nearest) < size)} - int{goes_in & (as_word(nearest) > size)};
  return as_float(
      pick(size < as_word(0x1p23F), as_word(nearest + static_cast<float>(step)) | sign, as_word(x)));
}

/// The card flushes an f32 by adding zero, so a NaN loses its bits.
constexpr auto flushed_single = [](U32 x) { return F32::canonical(F32::flushed(x)); };

/// Fills a word above a number of the type with its sign, or with zeros.
struct Extension {
  explicit Extension(Type type)
      : ones(exact::low_bits(8 * bytes_of(type))), sign(is_signed(type) ? ones - ones / 2 : 0) {}

  template <class Word>
  Word operator()(Word x) const {
    return static_cast<Word>(((x & ones) ^ sign) - sign);
  }

  U64 ones;
  U64 sign;
};

/// One cvt, whose steps go from `source` to `result`.
struct RegisterConversion {
  Decoder& decoder;
  Type to;
  Type from;
  Operand result;
  Operand source;

  /// A step of `f`, which takes and gives bits. The result's register may be wider than its type.
  template <class F>
  void emit_on_words(F f) const {
    with_word(to, [&]<class To>(To) {
      with_word(from, [&]<class From>(From) {
        decoder.emit_lanewise({result, source}, [f, extended = Extension(to)](From x) {
          return extended(static_cast<To>(f(x)));
        });
      });
    });
  }

  void between_integers(bool saturates) const {
    if (saturates) {
      return emit_on_words([out = *format_of(to), in = *format_of(from)](U64 x) {
        return exact::pack_integer(out, exact::unpack(in, x), {});
      });
    }
    emit_on_words([extended = Extension(from)](U64 x) { return extended(x); });
  }

  void integer_to_float(Rounding rounding) const {
    if (to == Type::f32 && from == Type::s32) {
      round_as(decoder.emit_lanewise({result, source}, [](S32 x) { return static_cast<float>(x); }),
               rounding);
    } else if (to == Type::f32 && from == Type::u32 && rounding == Rounding::rne) {
      decoder.emit_lanewise<Width::wide>({result, source}, [](U32 x) { return static_cast<float>(x); });
    } else {
      emit_on_words([out = *format_of(to), in = *format_of(from), rounding](U64 x) {
        return exact::pack(out, exact::unpack(in, x), {rounding});
      });
    }
  }

  /// It saturates.
  void float_to_integer(Rounding rounding) const {
    if (to == Type::s32 && from == Type::f32) {
      decoder.emit_lanewise<Width::wide>({result, source}, [rounding](U32 x) {
        const bool fits = F32::magnitude(x) < as_word(0x1p31F);
        const auto value = static_cast<S32>(whole(as_float(pick<U32>(fits, x, 0)), rounding));
        return pick<U32>(fits | F32::is_nan(x), value, INT32_MAX + (x >> 31));
      });
      return;
    }
    const U64 of_nan = from == Type::f64 || bytes_of(to) == 8 ? U64{1} << (8 * bytes_of(to) - 1) : 0;
    emit_on_words([out = *format_of(to), in = *format_of(from), rounding, of_nan](U64 x) {
      const Number value = exact::unpack(in, x);
      return value.is_nan() ? of_nan : exact::pack_integer(out, value, {rounding});
    });
  }

  /// Where either type is f64, a NaN keeps its sign and its leading bits, and is made quiet.
  void between_any_floats(Rounding rounding, bool makes_whole) const {
    const bool keeps_payload = to == Type::f64 || from == Type::f64;
    emit_on_words([=, out = *format_of(to), in = *format_of(from)](U64 x) {
      const Number value = exact::unpack(in, x);
      if (value.is_nan() && keeps_payload)
        return exact::convert_nan(in, x, out) | U64{1} << (out.fraction_bits - 1);
      return exact::pack(
          out, makes_whole && value.is_finite() ? exact::round_to_multiple(value, 0, {rounding}) : value,
          {rounding});
    });
  }

  void to_whole_float(Rounding rounding) const {
    if (to != Type::f32 || from != Type::f32) return between_any_floats(rounding, true);
    decoder.emit_lanewise<Width::wide>({result, source},
                                       [rounding](float x) { return F32::code(whole(x, rounding)); });
  }

  void to_flushed_single(Rounding rounding) const {
    if (from != Type::f64) {
      decoder.emit_lanewise({result, is_half(from) ? widened_source(decoder, from, source) : source},
                            flushed_single);
      return;
    }
    const auto narrow = [](double x) {
      return flushed_result<F32>(as_word(static_cast<float>(x)), as_word(static_cast<float>(2 * x)));
    };
    round_as(decoder.emit_lanewise({result, source}, narrow), rounding);
  }

  void between_floats(Rounding rounding) const {
    const auto is = [&](Type out, Type in) { return to == out && from == in; };
    const std::vector operands{result, source};
    if (to == from && is_half(to)) {
      with_packing(to, [&]<class P>(P) {
        emit_on_numbers<P, 1>(decoder, operands, [](auto x) { return P::Element::canonical(x); });
      });
    } else if (to == from) {
      emit_copy(decoder, result, source);
    } else if (is(Type::f32, Type::f16)) {
      decoder.emit_lanewise<Width::wide>(operands, [](U32 x) { return F32::code(F16::value(x)); });
    } else if (is(Type::f32, Type::bf16)) {
      decoder.emit_lanewise(operands, [](U32 x) { return BF16::value(x); });
    } else if (is(Type::f16, Type::f32) && rounding == Rounding::rne) {
      decoder.emit_lanewise<Width::wide>(operands, [](float x) { return F16::code(x); });
    } else if (is(Type::bf16, Type::f32) && rounding == Rounding::rne) {
      decoder.emit_lanewise<Width::wide>(operands, [](float x) { return BF16::code(x); });
    } else if (is(Type::f64, Type::f32)) {
      // The host does to a NaN what the card does.
      decoder.emit_lanewise(operands, [](float x) { return double{x}; });
    } else if (is(Type::f32, Type::f64)) {
      round_as(decoder.emit_lanewise(operands, [](double x) { return static_cast<float>(x); }), rounding);
    } else {
      between_any_floats(rounding, false);
    }
  }
};

void decode_cvt(Decoder& decoder) {
  const std::optional<Rounding> rounding = take_rounding(decoder);
  const std::optional<Rounding> to_whole = rounding ? std::nullopt : take_integer_rounding(decoder);
  const Type to = take_converted(decoder);
  const Type from = take_converted(decoder);
  if (to == Type::bf16 || from == Type::bf16) decoder.require(to == Type::f32 || from == Type::f32 ? 80 : 90);
  const bool may_round = is_float(to) && (!is_float(from) || bytes_of(to) < bytes_of(from));
  if (may_round && !rounding) decoder.refuse("needs one of .rn, .rz, .rm and .rp");
  if (is_float(from) && !is_float(to) && !to_whole) decoder.refuse("needs one of .rni, .rzi, .rmi and .rpi");
  if ((rounding && !is_float(to)) || (to_whole && !is_float(from)))
    decoder.refuse("has a rounding that does not suit its types");

  const bool flushes = (to == Type::f32 || from == Type::f32) && decoder.take("ftz");
  if (flushes && from == Type::bf16) decoder.require(90);
  const bool saturates = decoder.take("sat");
  const Operand result = decoder.result(to);
  Operand source = decoder.source(from);
  // Despite the manual, the card keeps the subnormals that it converts to f16.
  if (flushes && from == Type::f32 && to != Type::f16)
    source = computed(decoder, from, {source}, flushed_single);
  Clamps{.saturates = saturates && is_float(to)}.emit(decoder, to, result, [&](Operand converted) {
    const RegisterConversion conversion{decoder, to, from, converted, source};
    if (!is_float(from))
      return is_float(to) ? conversion.integer_to_float(*rounding) : conversion.between_integers(saturates);
    if (!is_float(to)) return conversion.float_to_integer(*to_whole);
    if (to_whole) return conversion.to_whole_float(*to_whole);
    if (flushes && to == Type::f32) return conversion.to_flushed_single(rounding.value_or(Rounding::rne));
    conversion.between_floats(rounding.value_or(Rounding::rne));
  });
}

/// Saturates two numbers into narrow fields, below what is kept of a third.
void decode_cvt_pack(Decoder& decoder) {
  const std::string_view name = decoder.take_one({"u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"});
  if (name.empty() || !decoder.take("sat")) decoder.refuse("needs .sat and a type of 2 to 16 bits");
  const Format field = parse_format(name);
  std::vector operands = take_operands(decoder, decoder.take_type({Type::s32}), 2);
  operands.push_back(field.bits() == 16 ? decoder.constant(Type::b32, 0)
                                        : decoder.source(decoder.take_type({Type::b32})));
  decoder.emit_lanewise(operands, [bits = field.bits(), least = -static_cast<S32>(field.sign_mask()),
                                   most = static_cast<S32>(field.max_code())](S32 a, S32 b, U32 c) {
    const auto code = [&](S32 x) {
      return static_cast<U32>(std::clamp(x, least, most)) & ((1U << bits) - 1);
    };
    return (c << bits | code(a)) << bits | code(b);
  });
}

}  // namespace

Rows conversion_rows() {
  return {{"cvt", decode_narrow_cvt, is_narrow_cvt}, {"cvt", decode_cvt}, {"cvt.pack", decode_cvt_pack}};
}

}  // namespace tcnum::ptx::detail
