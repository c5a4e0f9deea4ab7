// Logic, shifts and bit fields.
#include "format/arithmetic.hpp"
#include "ptx/instructions/scalar/rows.hpp"
#include "ptx/instructions/scalar/steps.hpp"

namespace tcnum::ptx::detail {
namespace {

using tcnum::detail::low_bits;

Type take_logical(Decoder& decoder) {
  return decoder.take_type({Type::pred, Type::b16, Type::b32, Type::b64});
}

template <template <class> class Operator>
void decode_logic(Decoder& decoder) {
  const Type type = take_logical(decoder);
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise(take_operands(decoder, type, 2), [](T a, T b) { return Operator<T>()(a, b); });
  });
}

void decode_not(Decoder& decoder) {
  const Type type = take_logical(decoder);
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise(take_operands(decoder, type, 1),
                          [ones = type == Type::pred ? 1 : ~T{0}](T a) -> T { return a ^ ones; });
  });
}

void decode_cnot(Decoder& decoder) {
  const Type type = decoder.take_type({Type::b16, Type::b32, Type::b64});
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise(take_operands(decoder, type, 1),
                          [ones = low_bits(8 * bytes_of(type))](T a) -> T { return (a & ones) == 0; });
  });
}

void decode_lop3(Decoder& decoder) {
  const std::string_view join = decoder.take_one({"and", "or"});
  const Type type = decoder.take_type({Type::b32});
  const auto [result, predicate] = decoder.result_pair(type, Type::pred);
  if (join.empty() == predicate.has_value()) decoder.refuse("has a second result only with .and or .or");
  std::vector operands{predicate ? decoder.temporary(type) : result, decoder.source(type),
                       decoder.source(type), decoder.source(type)};
  decoder.emit_lanewise(operands, [table = static_cast<U32>(decoder.immediate())](U32 a, U32 b, U32 c) {
    const auto by = [](U32 bits, U32 set, U32 clear) { return clear ^ ((set ^ clear) & bits); };
    const auto by_c = [&](int row) { return by(c, 0 - (table >> (row + 1) & 1), 0 - (table >> row & 1)); };
    return by(a, by(b, by_c(6), by_c(4)), by(b, by_c(2), by_c(0)));
  });
  if (!predicate) return;
  const Operand bits = Decoder::as_source(operands[0]);
  decoder.emit_lanewise(
      {*predicate, bits, decoder.source(Type::pred)},
      [is_and = join == "and"](U32 x, bool q) { return is_and ? x != 0 && q : x != 0 || q; });
  emit_copy(decoder, result, bits);
}

/// A count past the width shifts every bit out. But of a constant, ptxas keeps 16 bits for a 16-bit shift.
Operand take_shift_count(Decoder& decoder, Type type) {
  if (bytes_of(type) != 2 || decoder.peek().kind != Term::Kind::integer) return decoder.source(Type::u32);
  return decoder.constant(Type::u32, decoder.immediate() & 0xFFFF);
}

void decode_shl(Decoder& decoder) {
  const Type type = decoder.take_type({Type::b16, Type::b32, Type::b64});
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise<Width::wide>(
        {decoder.result(type), decoder.source(type), take_shift_count(decoder, type)},
        [](T a, U32 count) { return pick<T>(count < bits_in<T>, a << (T{count} % bits_in<T>), 0); });
  });
}

void decode_shr(Decoder& decoder) {
  const Type type = decoder.take_type(
      {Type::b16, Type::b32, Type::b64, Type::u16, Type::u32, Type::u64, Type::s16, Type::s32, Type::s64});
  with_word(type, [&]<class T>(T) {
    const auto ones = static_cast<T>(low_bits(8 * bytes_of(type)));
    const T sign = is_signed(type) ? ones - (ones >> 1) : 0;
    decoder.emit_lanewise<Width::wide>(
        {decoder.result(type), decoder.source(type), take_shift_count(decoder, type)},
        [=](T a, U32 count) -> T {
          const T fill = T{0} - ((a & sign) != 0);
          return pick<T>(count < bits_in<T>, ((a ^ fill) & ones) >> (T{count} % bits_in<T>), 0) ^ fill;
        });
  });
}

/// What .clamp or .wrap makes of a count of bits.
auto take_count_rule(Decoder& decoder) {
  const std::string_view rule = decoder.take_one({"clamp", "wrap"});
  if (rule.empty()) decoder.refuse("needs .clamp or .wrap");
  return [kept = rule == "wrap" ? 31 : ~U32{0}](U32 count) {
    return static_cast<int>(std::min<U32>(count & kept, 32));
  };
}

void decode_funnel_shift(Decoder& decoder, bool goes_left) {
  const auto limited = take_count_rule(decoder);
  decoder.take_type({Type::b32});
  decoder.compute([=](U32 low, U32 high, U32 count) {
    return static_cast<U32>((U64{high} << 32 | low) >> (goes_left ? 32 - limited(count) : limited(count)));
  });
}

void decode_bmsk(Decoder& decoder) {
  const auto limited = take_count_rule(decoder);
  decoder.take_type({Type::b32});
  decoder.compute(
      [=](U32 start, U32 count) { return static_cast<U32>(low_bits(limited(count)) << limited(start)); });
}

/// The low `count` bits, under copies of the highest of them or under zeros.
constexpr U64 extend_field(U64 x, int count, bool has_sign) {
  const bool is_negative = has_sign && count > 0 && (x >> (count - 1) & 1) != 0;
  return is_negative ? x | ~low_bits(count) : x & low_bits(count);
}

void decode_szext(Decoder& decoder) {
  const auto limited = take_count_rule(decoder);
  const bool has_sign = is_signed(decoder.take_type({Type::u32, Type::s32}));
  decoder.compute(
      [=](U32 a, U32 count) { return static_cast<U32>(extend_field(a, limited(count), has_sign)); });
}

/// How much of a bit field's place or length counts.
template <class T>
constexpr int field_count(U32 count) {
  return static_cast<int>(std::min<U32>(sizeof(T) == 4 ? count & 0xFF : count, bits_in<T>));
}

void decode_bfe(Decoder& decoder) {
  const Type type = decoder.take_type({Type::u32, Type::u64, Type::s32, Type::s64});
  with_word(type, [&]<class T>(T) {
    decoder.compute([has_sign = is_signed(type)](T a, U32 start, U32 length) {
      const T fill = has_sign ? 0 - (a >> (bits_in<T> - 1)) : 0;
      const T shifted =
          field_count<T>(start) < bits_in<T> ? ((a ^ fill) >> field_count<T>(start)) ^ fill : fill;
      return static_cast<T>(extend_field(shifted, field_count<T>(length), has_sign));
    });
  });
}

void decode_bfi(Decoder& decoder) {
  with_word(decoder.take_type({Type::b32, Type::b64}), [&]<class T>(T) {
    decoder.compute([](T field, T base, U32 start, U32 length) {
      const int shift = field_count<T>(start);
      if (shift == bits_in<T>) return base;
      const auto mask = static_cast<T>(low_bits(field_count<T>(length)) << shift);
      return (base & ~mask) | (field << shift & mask);
    });
  });
}

void decode_bfind(Decoder& decoder) {
  const bool counts_from_top = decoder.take("shiftamt");
  const Type type = decoder.take_type({Type::u32, Type::u64, Type::s32, Type::s64});
  with_word(type, [&]<class T>(T) {
    decoder.compute([=, has_sign = is_signed(type)](T a) -> S32 {
      const T bits = has_sign && a >> (bits_in<T> - 1) != 0 ? ~a : a;
      if (bits == 0) return -1;
      return counts_from_top ? std::countl_zero(bits) : bits_in<T> - 1 - std::countl_zero(bits);
    });
  });
}

/// The place of the n-th set bit from `base` on, or down from it if n is negative.
void decode_fns(Decoder& decoder) {
  decoder.take_type({Type::b32});
  decoder.compute([](U32 mask, U32 base, S32 n) {
    if (n == 0) return base < 32 && (mask >> base & 1) != 0 ? base : ~U32{0};
    if (n == INT32_MIN) return U32{0};  // As ptxas's sequence has it.
    S32 left = std::abs(n);
    for (U32 place = base; place<32; place += n> 0 ? 1 : -1) {
      if ((mask >> place & 1) != 0 && --left == 0) return place;
    }
    return ~U32{0};
  });
}

void decode_popc(Decoder& decoder) {
  with_word(decoder.take_type({Type::b32, Type::b64}),
            [&]<class T>(T) { decoder.compute([](T a) -> U32 { return std::popcount(a); }); });
}

void decode_clz(Decoder& decoder) {
  with_word(decoder.take_type({Type::b32, Type::b64}),
            [&]<class T>(T) { decoder.compute([](T a) -> U32 { return std::countl_zero(a); }); });
}

void decode_brev(Decoder& decoder) {
  with_word(decoder.take_type({Type::b32, Type::b64}), [&]<class T>(T) {
    decoder.compute([](T a) {
      T mask = ~T{0};
      for (int span = bits_in<T> / 2; span > 0; span /= 2) {
        mask ^= mask << span;
        a = (a >> span & mask) | (a & mask) << span;
      }
      return a;
    });
  });
}

void decode_prmt(Decoder& decoder) {
  // Each mode has four selectors, of which the operand's last two bits choose one.
  static constexpr std::pair<std::string_view, U64> modes[] = {
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670}, {"rc8", 0x3333'2222'1111'0000},
      {"ecl", 0x3333'3222'3211'3210}, {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  std::vector operands = take_operands(decoder, decoder.take_type({Type::b32}), 3);
  for (const auto& [name, selectors] : modes) {
    if (!decoder.take(name)) continue;
    operands[3] = computed(decoder, Type::b32, {operands[3]},
                           [all = selectors](U32 c) { return static_cast<U32>(all >> 16 * (c & 3)); });
    break;
  }
  decoder.emit_lanewise<Width::wide>(operands, [](U32 a, U32 b, U32 selector) {
    U32 result = 0;
    for (int i = 0; i < 4; ++i) {
      const U32 choice = selector >> 4 * i;
      const U32 byte = pick((choice & 4) != 0, b, a) >> 8 * (choice & 3) & 0xFF;
      result |= pick((choice & 8) != 0, (byte >> 7) * 0xFF, byte) << 8 * i;
    }
    return result;
  });
}

}  // namespace

Rows bit_rows() {
  return {
      {"and", decode_logic<std::bit_and>},
      {"or", decode_logic<std::bit_or>},
      {"xor", decode_logic<std::bit_xor>},
      {"not", decode_not},
      {"cnot", decode_cnot},
      {"lop3", decode_lop3},
      {"shl", decode_shl},
      {"shr", decode_shr},
      {"shf.l", [](Decoder& d) { decode_funnel_shift(d, true); }},
      {"shf.r", [](Decoder& d) { decode_funnel_shift(d, false); }},
      {"bmsk", decode_bmsk},
      {"szext", decode_szext},
      {"bfe", decode_bfe},
      {"bfi", decode_bfi},
      {"bfind", decode_bfind},
      {"fns", decode_fns},
      {"popc", decode_popc},
      {"clz", decode_clz},
      {"brev", decode_brev},
      {"prmt", decode_prmt},
  };
}

}  // namespace tcnum::ptx::detail
