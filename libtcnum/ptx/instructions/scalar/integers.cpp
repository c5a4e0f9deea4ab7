// Integer arithmetic.
#include "format/arithmetic.hpp"
#include "ptx/instructions/scalar/rows.hpp"
#include "ptx/instructions/scalar/steps.hpp"

namespace tcnum::ptx::detail {
namespace {

using tcnum::detail::Int128;

Type take_integer(Decoder& decoder) {
  return decoder.take_type({Type::u16, Type::u32, Type::u64, Type::s16, Type::s32, Type::s64});
}

/// Calls `action` with a zero of the type.
void with_integer(Type type, const auto& action) {
  if (bytes_of(type) == 2) return is_signed(type) ? action(std::int16_t{}) : action(U16{});
  if (bytes_of(type) == 4) return is_signed(type) ? action(S32{}) : action(U32{});
  is_signed(type) ? action(S64{}) : action(U64{});
}

/// Holds the product of two.
template <class T>
using Twice = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, S32, std::conditional_t<sizeof(T) == 4, S64, Int128>>,
    std::conditional_t<sizeof(T) == 2, U32, std::conditional_t<sizeof(T) == 4, U64, Uint128>>>;

constexpr S32 saturated_s32(S64 x) { return static_cast<S32>(std::clamp<S64>(x, INT32_MIN, INT32_MAX)); }

/// The low `bits` of a word as a number.
constexpr S64 extended(U32 word, int bits, bool has_sign) {
  const U32 top = word << (32 - bits);
  return has_sign ? S64{static_cast<S32>(top) >> (32 - bits)} : S64{top >> (32 - bits)};
}

/// Takes .u16x2 or .s16x2, and applies `f` to the halves. Returns false if the instruction has neither.
bool decode_on_halves(Decoder& decoder, S64 (*f)(S64, S64), S64 least = INT64_MIN) {
  const std::string_view type = decoder.take_one({"u16x2", "s16x2"});
  if (type.empty()) return false;
  decoder.require(90);
  decoder.compute([=, has_sign = type == "s16x2"](U32 a, U32 b) {
    const auto half = [&](int shift) {
      const S64 value = f(extended(a >> shift, 16, has_sign), extended(b >> shift, 16, has_sign));
      return static_cast<U32>(std::max(value, least) & 0xFFFF) << shift;
    };
    return half(0) | half(16);
  });
  return true;
}

enum class Sign : std::uint8_t { plus, minus };

/// As on the card, a difference is a + ~b + 1, so the flag that it leaves is set where nothing was borrowed.
void emit_carrying_sum(Decoder& decoder, Type type, const std::vector<Operand>& operands, Sign sign,
                       bool reads_carry, bool writes_carry) {
  const bool subtracts = sign == Sign::minus;
  const Operand carry =
      reads_carry ? Decoder::as_source(decoder.carry()) : decoder.constant(Type::pred, subtracts);
  with_word(type, [&]<class T>(T) {
    const T flip = subtracts ? ~T{0} : 0;
    const Operand sum = computed(decoder, type, {operands[1], operands[2], carry},
                                 [flip](T a, T b, U32 c) -> T { return a + (b ^ flip) + c; });
    if (writes_carry) {
      decoder.emit_lanewise({decoder.carry(), sum, operands[1], carry},
                            [](T total, T a, U32 c) { return c != 0 ? total <= a : total < a; });
    }
    emit_copy(decoder, operands[0], sum);
  });
}

/// With whichever of .cc and .sat the instruction has.
void emit_integer_sum(Decoder& decoder, Type type, const std::vector<Operand>& operands, Sign sign,
                      bool reads_carry) {
  const bool writes_carry = bytes_of(type) >= 4 && decoder.take("cc");
  if (reads_carry || writes_carry)
    return emit_carrying_sum(decoder, type, operands, sign, reads_carry, writes_carry);
  if (type == Type::s32 && decoder.take("sat")) {
    decoder.emit_lanewise(operands, [sign](S32 a, S32 b) {
      return saturated_s32(sign == Sign::plus ? S64{a} + b : S64{a} - b);
    });
    return;
  }
  with_word(type, [&]<class T>(T) {
    if (sign == Sign::plus) {
      decoder.emit_lanewise(operands, [](T a, T b) -> T { return a + b; });
    } else {
      decoder.emit_lanewise(operands, [](T a, T b) -> T { return a - b; });
    }
  });
}

void decode_integer_sum(Decoder& decoder, Sign sign, bool reads_carry) {
  const Type type =
      reads_carry ? decoder.take_type({Type::u32, Type::u64, Type::s32, Type::s64}) : take_integer(decoder);
  emit_integer_sum(decoder, type, take_operands(decoder, type, 2), sign, reads_carry);
}

void decode_integer_add(Decoder& decoder) {
  if (!decode_on_halves(decoder, [](S64 a, S64 b) { return a + b; }))
    decode_integer_sum(decoder, Sign::plus, false);
}

/// Which bits of a product an instruction keeps.
struct IntegerProduct {
  explicit IntegerProduct(Decoder& decoder)
      : part(decoder.take_one({"lo", "hi", "wide"})), factor(take_integer(decoder)), result(factor) {
    if (part.empty()) decoder.refuse("needs .lo, .hi or .wide");
    if (part != "wide") return;
    if (bytes_of(factor) == 8) decoder.refuse("would have a product of more than 64 bits");
    result = static_cast<Type>(static_cast<int>(factor) + 1);
  }

  /// On the next two operands.
  void emit(Decoder& decoder, Operand to) const {
    const std::vector operands{to, decoder.source(factor), decoder.source(factor)};
    if (part == "lo") {
      return with_word(factor, [&]<class T>(T) {
        decoder.emit_lanewise<Width::wide>(operands, [](T a, T b) -> T { return a * b; });
      });
    }
    with_integer(factor, [&]<class T>(T) {
      if (part == "hi") {
        decoder.emit_lanewise(operands,
                              [](T a, T b) { return static_cast<T>(Twice<T>{a} * b >> bits_in<T>); });
      } else if constexpr (sizeof(T) < 8) {
        decoder.emit_lanewise<sizeof(T) == 4 ? Width::wide : Width::plain>(
            operands, [](T a, T b) { return Twice<T>{a} * b; });
      }
    });
  }

  std::string_view part;
  Type factor;
  Type result;
};

void decode_integer_mul(Decoder& decoder) {
  const IntegerProduct product(decoder);
  product.emit(decoder, decoder.result(product.result));
}

void decode_integer_mad(Decoder& decoder, bool reads_carry) {
  const IntegerProduct product(decoder);
  const bool is_plain = !reads_carry && !decoder.operation().has("cc") && !decoder.operation().has("sat");
  if (is_plain && product.part == "lo" && bytes_of(product.result) <= 4) {
    decoder.emit_lanewise<Width::wide>(take_operands(decoder, product.result, 3),
                                       [](U32 a, U32 b, U32 c) { return a * b + c; });
    return;
  }
  if (product.part != "hi" && decoder.operation().has("sat")) decoder.refuse("saturates only with .hi");
  const Operand result = decoder.result(product.result);
  const Operand term = decoder.temporary(product.result);
  product.emit(decoder, term);
  emit_integer_sum(decoder, product.result,
                   {result, Decoder::as_source(term), decoder.source(product.result)}, Sign::plus,
                   reads_carry);
}

void decode_product_of_24(Decoder& decoder, bool adds) {
  const std::string_view part = decoder.take_one({"lo", "hi"});
  if (part.empty()) decoder.refuse("needs .lo or .hi");
  const Type type = decoder.take_type({Type::u32, Type::s32});
  const Operand result = decoder.result(type);
  const Operand product =
      computed(decoder, type, {decoder.source(type), decoder.source(type)},
               [shift = part == "hi" ? 16 : 0, has_sign = is_signed(type)](U32 a, U32 b) {
                 return static_cast<U32>(extended(a, 24, has_sign) * extended(b, 24, has_sign) >> shift);
               });
  if (!adds) return emit_copy(decoder, result, product);
  emit_integer_sum(decoder, type, {result, product, decoder.source(type)}, Sign::plus, false);
}

void decode_sad(Decoder& decoder) {
  with_integer(take_integer(decoder), [&]<class T>(T) {
    using Unsigned = std::make_unsigned_t<T>;
    decoder.compute([](T a, T b, T c) {
      return static_cast<T>(static_cast<Unsigned>(std::max(a, b)) - static_cast<Unsigned>(std::min(a, b)) +
                            static_cast<Unsigned>(c));
    });
  });
}

/// A divisor of zero sets every bit, of the quotient and of the remainder.
void decode_integer_division(Decoder& decoder, bool keeps_remainder) {
  with_integer(take_integer(decoder), [&]<class T>(T) {
    decoder.compute([keeps_remainder](T a, T b) {
      if (b == 0) return static_cast<T>(-1);
      // The host would trap on the least number over -1.
      if (std::is_signed_v<T> && b == static_cast<T>(-1))
        return static_cast<T>(keeps_remainder ? 0 : 0 - static_cast<U64>(a));
      return static_cast<T>(keeps_remainder ? a % b : a / b);
    });
  });
}

void decode_integer_sign(Decoder& decoder, bool negates_all) {
  const Type type = decoder.take_type({Type::s16, Type::s32, Type::s64});
  const std::vector operands = take_operands(decoder, type, 1);
  if (type == Type::s16) {
    doubt_where(
        decoder, {operands[1]}, [](U16 a) { return a == 0x8000; },
        "of -32768, ptxas may pass on +32768 to the next instruction");
  }
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise(operands, [negates_all, top = 8 * bytes_of(type) - 1](T a) {
      return pick<T>(((a >> top | T{negates_all}) & 1) != 0, 0 - a, a);
    });
  });
}

void decode_integer_extreme(Decoder& decoder, bool is_max) {
  const bool has_relu =
      (decoder.operation().has("s32") || decoder.operation().has("s16x2")) && decoder.take("relu");
  if (has_relu) decoder.require(90);
  const auto on_halves =
      is_max ? +[](S64 a, S64 b) { return std::max(a, b); } : +[](S64 a, S64 b) { return std::min(a, b); };
  if (decode_on_halves(decoder, on_halves, has_relu ? 0 : INT64_MIN)) return;
  with_integer(take_integer(decoder), [&]<class T>(T) {
    decoder.compute([is_max, least = has_relu ? T{0} : std::numeric_limits<T>::min()](T a, T b) -> T {
      return std::max((a < b) == is_max ? b : a, least);
    });
  });
}

/// dp4a has four terms, and dp2a two, whose first factors have 16 bits.
template <int terms>
void decode_integer_dot(Decoder& decoder) {
  const std::string_view half = terms == 2 ? decoder.take_one({"lo", "hi"}) : "lo";
  if (half.empty()) decoder.refuse("needs .lo or .hi");
  const bool a_has_sign = is_signed(decoder.take_type({Type::u32, Type::s32}));
  const bool b_has_sign = is_signed(decoder.take_type({Type::u32, Type::s32}));
  decoder.compute<Width::wide>([=, skipped = half == "hi" ? 16 : 0](U32 a, U32 b, U32 sum) {
    constexpr int bits = 32 / terms;
    for (int i = 0; i < terms; ++i)
      sum += static_cast<U32>(extended(a >> bits * i, bits, a_has_sign)) *
             static_cast<U32>(extended(b >> (skipped + 8 * i), 8, b_has_sign));
    return sum;
  });
}

}  // namespace

Rows integer_rows() {
  return {
      {"add", decode_integer_add, is_on_integers},
      {"sub", [](Decoder& d) { decode_integer_sum(d, Sign::minus, false); }, is_on_integers},
      {"addc", [](Decoder& d) { decode_integer_sum(d, Sign::plus, true); }},
      {"subc", [](Decoder& d) { decode_integer_sum(d, Sign::minus, true); }},
      {"mul", decode_integer_mul, is_on_integers},
      {"mad", [](Decoder& d) { decode_integer_mad(d, false); }, is_on_integers},
      {"madc", [](Decoder& d) { decode_integer_mad(d, true); }},
      {"mul24", [](Decoder& d) { decode_product_of_24(d, false); }},
      {"mad24", [](Decoder& d) { decode_product_of_24(d, true); }},
      {"sad", decode_sad},
      {"div", [](Decoder& d) { decode_integer_division(d, false); }, is_on_integers},
      {"rem", [](Decoder& d) { decode_integer_division(d, true); }},
      {"abs", [](Decoder& d) { decode_integer_sign(d, false); }, is_on_integers},
      {"neg", [](Decoder& d) { decode_integer_sign(d, true); }, is_on_integers},
      {"min", [](Decoder& d) { decode_integer_extreme(d, false); }, is_on_integers},
      {"max", [](Decoder& d) { decode_integer_extreme(d, true); }, is_on_integers},
      {"dp4a", decode_integer_dot<4>},
      {"dp2a", decode_integer_dot<2>},
  };
}

}  // namespace tcnum::ptx::detail
