// Floating-point sums, products, signs and extremes.
#include "ptx/instructions/scalar/float_modifiers.hpp"
#include "ptx/instructions/scalar/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

/// a b + c rounded to odd, which a rounding to 16 bits cannot tell from the exact sum.
inline float fma_to_odd(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double share = sum - product;
  const double lost = (product - (sum - share)) + (c - share);
  const auto nearest = static_cast<float>(sum);
  const double error = (sum - nearest) + lost;
  // The error is a NaN or an infinity where the sum is not finite.
  const bool is_inexact = (error != 0) & (F32::magnitude(as_word(nearest)) < F32::infinity);
  const bool is_beyond = (error < 0) != (as_word(nearest) >= F32::sign);
  return as_float(pick(is_inexact, (as_word(nearest) - is_beyond) | 1, as_word(nearest)));
}

// A sum or a product of 16-bit numbers may be rounded to f32 first, which has more than twice their bits.

template <class Sign>
struct FloatSum {
  static constexpr int sources = 2;

  template <class Float, class Bits>
  static Bits of(float scale, Bits a, Bits b) {
    return result_of<Float>(scale * Sign()(Float::value(a), Float::value(b)), b, a);
  }
};

struct FloatProduct {
  static constexpr int sources = 2;

  template <class Float, class Bits>
  static Bits of(float scale, Bits a, Bits b) {
    return result_of<Float>(scale * Float::value(a) * Float::value(b), b, a);
  }
};

struct FusedMultiplyAdd {
  static constexpr int sources = 3;

  template <class Float, class Bits>
  static Bits of(float scale, Bits a, Bits b, Bits c) {
    const auto factor = scale * Float::value(a);
    const auto addend = scale * Float::value(c);
    if constexpr (Float::width >= 32) {
      return result_of<Float>(std::fma(factor, Float::value(b), addend), b, c, a);
    } else {
      return Float::code(fma_to_odd(factor, Float::value(b), addend));
    }
  }
};

/// Of two NaNs in f64, the card passes on one by its place, and ptxas orders the operands as it likes.
void doubt_rival_nans(Decoder& decoder, const std::vector<Operand>& operands) {
  const auto differ = [](U64 a, U64 b) { return F64::is_nan(a) & F64::is_nan(b) & (a != b); };
  doubt_where<Width::wide>(
      decoder, {operands[1], operands[2], operands.back()},
      [differ](U64 a, U64 b, U64 c) -> U32 { return differ(a, b) | differ(a, c) | differ(b, c); },
      "two NaNs meet, and ptxas decides whose bits the result has");
}

bool take_flush(Decoder& decoder, Type type) {
  return type != Type::f64 && !is_bf16(type) && decoder.take("ftz");
}

/// In add.f32.f16 and its like, all sources but the last have 16 bits.
std::vector<Operand> take_mixed_operands(Decoder& decoder, Type type, int sources) {
  const std::optional<Type> narrow =
      type == Type::f32 ? find_type(decoder.take_one({"f16", "bf16"})) : std::nullopt;
  if (!narrow) return take_operands(decoder, type, sources);
  require_unmeasured(decoder, 100);
  std::vector operands(sources + 1, decoder.result(type));
  for (int i = 1; i < sources; ++i) operands[i] = widened_source(decoder, *narrow, decoder.source(*narrow));
  operands[sources] = decoder.source(type);
  return operands;
}

template <class Operator>
void decode_float_arithmetic(Decoder& decoder) {
  constexpr bool is_fused = Operator::sources == 3;
  const Type type = decoder.take_type(
      {Type::f16, Type::f16x2, Type::bf16, Type::bf16x2, Type::f32, Type::f32x2, Type::f64});
  const std::optional<Rounding> named = take_rounding(decoder);
  const Rounding rounding = named.value_or(Rounding::rne);
  const bool flushes = take_flush(decoder, type);
  const Clamps clamps{.saturates = (type == Type::f32 || is_f16(type)) && decoder.take("sat"),
                      .rectifies = is_half(type) && is_fused && decoder.take("relu")};
  if (is_fused && !named) decoder.refuse("needs a rounding");
  if (is_half(type) && rounding != Rounding::rne) decoder.refuse("rounds only to nearest");
  if (is_bf16(type) || clamps.rectifies) decoder.require(is_fused ? 80 : 90);
  if (type == Type::f32x2) require_unmeasured(decoder, 100);

  std::vector operands = take_mixed_operands(decoder, type, Operator::sources);
  if (type == Type::f64) doubt_rival_nans(decoder, operands);
  clamps.emit(decoder, type, operands[0], [&](Operand result) {
    operands[0] = result;
    with_packing(type, [&]<class P>(P) {
      emit_rounded<Operator, P, Width::wide>(decoder, operands, rounding, flushes);
    });
  });
}

Type take_float(Decoder& decoder) {
  const Type type =
      decoder.take_type({Type::f16, Type::f16x2, Type::bf16, Type::bf16x2, Type::f32, Type::f64});
  if (is_bf16(type)) decoder.require(80);
  return type;
}

/// The card does these as sums, so a NaN comes out as from a sum, unless ptxas folds them into their users.
void decode_float_sign(Decoder& decoder, bool negates) {
  const Type type = take_float(decoder);
  std::vector operands = take_operands(decoder, type, 1);
  if (take_flush(decoder, type)) {
    operands[1] = flushed_source(decoder, type, operands[1]);
    if (type == Type::f16)
      decoder.remark(Remark::Kind::may_differ, "ptxas 13.0 turns a cvt.rzi of its result into a cvt.rni");
  }
  with_packing(type, [&]<class P>(P) {
    using Float = typename P::Element;
    if (decoder.operation().may_be_folded) {
      const auto has_nan = [lanes = bytes_of(type) == 2 ? U64{0xFFFF} : ~U64{0}](typename P::Word x) {
        return (P::each([](auto y) -> decltype(y) { return Float::is_nan(y); }, x) & lanes) != 0;
      };
      doubt_where(decoder, {operands[1]}, has_nan,
                  "it meets a NaN, whose bits depend on whether ptxas folds it away");
    }
    emit_on_numbers<P, 1>(decoder, operands, [negates](auto x) {
      const auto changed = pick(negates, x ^ Float::sign, Float::magnitude(x));
      if constexpr (Float::width == 64) {
        return F64::code(F64::value(changed), x);
      } else {
        return Float::canonical(changed);
      }
    });
  });
}

void decode_copysign(Decoder& decoder) {
  const Type type = decoder.take_type({Type::f32, Type::f64});
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise(take_operands(decoder, type, 2),
                          [](T a, T b) -> T { return a ^ ((a ^ b) & ~T{0} >> 1); });
  });
}

/// min or max.
struct FloatExtreme {
  bool is_max;
  bool prefers_nan;
  bool drops_signs;
  bool joins_signs;

  template <class Float, class Bits>
  Bits of(Bits a, Bits b) const {
    const Bits sign = pick<Bits>(joins_signs, (a ^ b) & Float::sign, 0);
    a = pick(drops_signs, Float::magnitude(a), a);
    b = pick(drops_signs, Float::magnitude(b), b);
    const bool takes_b =
        Float::is_nan(a) | (!Float::is_nan(b) & ((Float::rank(a) < Float::rank(b)) == is_max));
    const Bits chosen = pick(takes_b, b, a);
    const bool gives_nan = Float::is_nan(chosen) | (prefers_nan & (Float::is_nan(a) | Float::is_nan(b)));
    if constexpr (Float::width == 64) {
      return pick(gives_nan, chosen | F64::quiet, chosen);
    } else {
      return pick(gives_nan, Float::nan, chosen | sign);
    }
  }
};

void decode_float_extreme(Decoder& decoder, bool is_max) {
  const Type type = take_float(decoder);
  const bool has_options = type != Type::f64;
  const FloatExtreme extreme{is_max, has_options && decoder.take("NaN"), has_options && decoder.take("abs"),
                             has_options && decoder.take("xorsign")};
  if (is_half(type) || extreme.prefers_nan) decoder.require(80);
  if (extreme.joins_signs) decoder.require(86);
  std::vector operands = take_operands(decoder, type, 2);
  if (type == Type::f32 && !extreme.joins_signs && decoder.has_operand()) {
    require_unmeasured(decoder, 100);
    operands.push_back(decoder.source(type));
  } else if (extreme.drops_signs != extreme.joins_signs) {
    decoder.refuse("needs both .xorsign and .abs, or neither");
  }
  if (type == Type::f64) doubt_rival_nans(decoder, operands);
  const std::vector<Term>& terms = decoder.operation().operands;
  if (take_flush(decoder, type)) {
    for (Operand& source : std::span(operands).subspan(1)) source = flushed_source(decoder, type, source);
  } else if (terms.size() == 3 && terms[1] == terms[2] && !extreme.drops_signs && !extreme.prefers_nan &&
             type != Type::f16x2 && !is_bf16(type)) {
    // ptxas makes a copy of it, which keeps the bits of a NaN.
    return emit_copy(decoder, operands[0], operands[1]);
  }
  with_packing(type, [&]<class P>(P) {
    using Word = typename P::Word;
    const auto of_two = [extreme](Word a, Word b) {
      return P::each([&](auto x, auto y) { return extreme.of<typename P::Element>(x, y); }, a, b);
    };
    const Operand first = operands.size() == 3
                              ? operands[1]
                              : computed<Width::wide>(decoder, type, {operands[1], operands[2]}, of_two);
    decoder.emit_lanewise<Width::wide>({operands[0], first, operands.back()}, of_two);
  });
}

}  // namespace

Rows float_rows() {
  return {
      {"add", decode_float_arithmetic<FloatSum<std::plus<>>>, is_on_floats},
      {"sub", decode_float_arithmetic<FloatSum<std::minus<>>>, is_on_floats},
      {"mul", decode_float_arithmetic<FloatProduct>, is_on_floats},
      {"fma", decode_float_arithmetic<FusedMultiplyAdd>},
      {"mad", decode_float_arithmetic<FusedMultiplyAdd>, is_on_floats},
      {"abs", [](Decoder& d) { decode_float_sign(d, false); }, is_on_floats},
      {"neg", [](Decoder& d) { decode_float_sign(d, true); }, is_on_floats},
      {"copysign", decode_copysign},
      {"min", [](Decoder& d) { decode_float_extreme(d, false); }, is_on_floats},
      {"max", [](Decoder& d) { decode_float_extreme(d, true); }, is_on_floats},
  };
}

}  // namespace tcnum::ptx::detail
