// Comparisons and selections.
#include "ptx/instructions/scalar/float_modifiers.hpp"
#include "ptx/instructions/scalar/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

/// A comparison is the set of relations in which it holds.
enum Relation : std::uint8_t { is_less = 1, is_equal = 2, is_greater = 4, is_unordered = 8 };

U32 take_relations(Decoder& decoder, Type type) {
  // Each stands at the number of its set.
  static constexpr std::string_view names[] = {"",    "lt",  "eq",  "le",  "gt",  "ne",  "ge", "num",
                                               "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
  static constexpr std::string_view unsigned_names[] = {"", "lo", "", "ls", "hi", "", "hs"};
  for (U32 set = 1; set < (is_float(type) ? std::size(names) : std::size(unsigned_names)); ++set) {
    if (decoder.take(names[set]) ||
        (!is_float(type) && !is_signed(type) && decoder.take(unsigned_names[set])))
      return set;
  }
  decoder.refuse("names no comparison that its type has");
}

Type take_compared(Decoder& decoder) {
  return decoder.take_type({Type::b16, Type::b32, Type::b64, Type::u16, Type::u32, Type::u64, Type::s16,
                            Type::s32, Type::s64, Type::f16, Type::f16x2, Type::bf16, Type::bf16x2, Type::f32,
                            Type::f64});
}

constexpr bool is_pair_of_halves(Type type) { return type == Type::f16x2 || type == Type::bf16x2; }

/// What set and setp share. The results come before it is made.
class ScalarComparison {
 public:
  ScalarComparison(Decoder& decoder, Type type)
      : decoder_(decoder),
        type_(type),
        relations_(take_relations(decoder, type)),
        join_(decoder.take_one({"and", "or", "xor"})),
        a_(decoder.source(type)),
        b_(decoder.source(type)) {
    if (is_bf16(type)) decoder.require(90);
    if (!join_.empty()) other_ = decoder.source(Type::pred);
    if (is_float(type) && decoder.take("ftz") && type != Type::f64) {
      a_ = flushed_source(decoder, type, a_);
      b_ = flushed_source(decoder, type, b_);
    }
  }

  /// The second is of the upper halves of a pair, and otherwise of the opposite comparison.
  void emit(Operand to, bool is_second) const {
    const Operand compared = other_ ? decoder_.temporary(Type::pred) : to;
    const bool is_upper = is_second && is_pair_of_halves(type_);
    emit_relation(compared, is_second && !is_upper ? ~relations_ : relations_, is_upper ? 16 : 0);
    if (!other_) return;
    // By how many of the two hold.
    const U32 table = join_ == "and" ? 0b100 : join_ == "or" ? 0b110 : 0b010;
    decoder_.emit_lanewise({to, Decoder::as_source(compared), *other_},
                           [table](U32 p, U32 q) { return table >> ((p & 1) + (q & 1)) & 1; });
  }

  Operand outcome(bool is_second) const {
    const Operand result = decoder_.temporary(Type::pred);
    emit(result, is_second);
    return Decoder::as_source(result);
  }

 private:
  template <class T>
  static U32 holds(U32 relations, T a, T b) {
    U32 relation =
        pick<U32>(a < b, is_less, 0) | pick<U32>(a == b, is_equal, 0) | pick<U32>(a > b, is_greater, 0);
    if constexpr (std::is_floating_point_v<T>) relation = pick<U32>(relation == 0, is_unordered, relation);
    return (relation & relations) != 0;
  }

  void emit_relation(Operand to, U32 relations, int shift) const {
    if (type_ == Type::f64) {
      decoder_.emit_lanewise({to, a_, b_},
                             [relations](double a, double b) { return holds(relations, a, b); });
    } else if (is_float(type_)) {
      const auto single = [&](Operand x) {
        return is_half(type_) ? widened_source(decoder_, type_, x, shift) : x;
      };
      decoder_.emit_lanewise<Width::wide>({to, single(a_), single(b_)},
                                          [relations](float a, float b) { return holds(relations, a, b); });
    } else {
      with_word(type_, [&]<class T>(T) {
        // As signed numbers at the top of their words.
        const int unused = bits_in<T> - 8 * bytes_of(type_);
        const T flip = is_signed(type_) ? 0 : T{1} << (bits_in<T> - 1);
        decoder_.emit_lanewise<Width::wide>({to, a_, b_}, [=](T a, T b) {
          return holds<std::make_signed_t<T>>(relations, (a << unused) ^ flip, (b << unused) ^ flip);
        });
      });
    }
  }

  Decoder& decoder_;
  Type type_;
  U32 relations_;
  std::string_view join_;
  Operand a_;
  Operand b_;
  std::optional<Operand> other_;
};

void decode_setp(Decoder& decoder) {
  const Type type = take_compared(decoder);
  const auto [first, second] = decoder.result_pair(Type::pred, Type::pred);
  const ScalarComparison comparison(decoder, type);
  if (!second) return comparison.emit(first, false);
  // The first result may be a source of the second.
  const Operand held = comparison.outcome(false);
  comparison.emit(*second, true);
  emit_copy(decoder, first, held);
}

void doubt_guard(Decoder& decoder) {
  if (decoder.operation().guard)
    decoder.remark(Remark::Kind::may_differ, "ptxas 13.0 changes its result even where its guard is false");
}

void decode_set(Decoder& decoder) {
  doubt_guard(decoder);
  const Type to = decoder.take_type({Type::u16, Type::u32, Type::s16, Type::s32, Type::f16, Type::f16x2,
                                     Type::bf16, Type::bf16x2, Type::f32});
  if (is_bf16(to)) decoder.require(90);
  const Type from = take_compared(decoder);
  const Operand result = decoder.result(to);
  const ScalarComparison comparison(decoder, from);
  const U32 truth = is_f16(to) ? F16::one : is_bf16(to) ? BF16::one : to == Type::f32 ? F32::one : ~U32{0};
  if (is_pair_of_halves(from)) {
    decoder.emit_lanewise(
        {result, comparison.outcome(false), comparison.outcome(true)},
        [half = truth & 0xFFFF](U32 low, U32 high) { return low * half | high * half << 16; });
  } else {
    decoder.emit_lanewise({result, comparison.outcome(false)}, [truth](U32 holds) { return holds * truth; });
  }
}

Type take_selected(Decoder& decoder) {
  return decoder.take_type({Type::b16, Type::b32, Type::b64, Type::u16, Type::u32, Type::u64, Type::s16,
                            Type::s32, Type::s64, Type::f32, Type::f64});
}

void emit_selection(Decoder& decoder, Type type, const std::vector<Operand>& operands, Operand condition) {
  with_word(type, [&]<class T>(T) {
    decoder.emit_lanewise<Width::wide>({operands[0], operands[1], operands[2], condition},
                                       [](T a, T b, U32 p) { return pick(p != 0, a, b); });
  });
}

void decode_selp(Decoder& decoder) {
  const Type type = take_selected(decoder);
  const std::vector operands = take_operands(decoder, type, 2);
  emit_selection(decoder, type, operands, decoder.source(Type::pred));
}

void decode_slct(Decoder& decoder) {
  const Type type = take_selected(decoder);
  const Type tested = decoder.take_type({Type::s32, Type::f32});
  const std::vector operands = take_operands(decoder, type, 2);
  Operand c = decoder.source(tested);
  if (tested == Type::f32) {
    doubt_where(
        decoder, {c}, [](U32 x) { return F32::is_nan(x); },
        "it tests a NaN, which ptxas takes for positive if a square or a power gave it");
  }
  if (tested == Type::f32 && decoder.take("ftz")) c = flushed_source(decoder, tested, c);
  emit_selection(decoder, type, operands, computed(decoder, Type::pred, {c}, [tested](U32 x) {
                   return tested == Type::f32 ? as_float(x) >= 0 : x < F32::sign;
                 }));
}

template <class Float>
void emit_class_test(Decoder& decoder, Type type) {
  using Bits = typename Float::Bits;
  struct Class {
    std::string_view name;
    Bits least;  ///< Of the magnitudes in it.
    Bits most;
    bool has_zero = false;
  };
  static constexpr Class classes[] = {{"finite", 0, Float::infinity - 1},
                                      {"infinite", Float::infinity, Float::infinity},
                                      {"number", 0, Float::infinity},
                                      {"notanumber", Float::infinity + 1, Float::nan},
                                      {"normal", Float::least_normal, Float::infinity - 1, true},
                                      {"subnormal", 1, Float::least_normal - 1}};
  for (const Class& tested : classes) {
    if (!decoder.take(tested.name)) continue;
    decoder.emit_lanewise({decoder.result(Type::pred), decoder.source(type)}, [&tested](Bits x) {
      const Bits size = Float::magnitude(x);
      return (size >= tested.least && size <= tested.most) || (size == 0 && tested.has_zero);
    });
    return;
  }
  decoder.refuse("names no class of numbers");
}

void decode_testp(Decoder& decoder) {
  doubt_guard(decoder);
  const Type type = decoder.take_type({Type::f32, Type::f64});
  type == Type::f32 ? emit_class_test<F32>(decoder, type) : emit_class_test<F64>(decoder, type);
}

}  // namespace

Rows comparison_rows() {
  return {{"setp", decode_setp},
          {"set", decode_set},
          {"selp", decode_selp},
          {"slct", decode_slct},
          {"testp", decode_testp}};
}

}  // namespace tcnum::ptx::detail
