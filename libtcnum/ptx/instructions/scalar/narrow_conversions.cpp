// cvt to and from the formats of the matrix instructions.
#include "format/arithmetic.hpp"
#include "ptx/instructions/scalar/float_modifiers.hpp"
#include "ptx/instructions/scalar/rows.hpp"

namespace tcnum::ptx::detail {
namespace {

namespace exact = tcnum::detail;

/// How a register holds numbers of a format.
struct Encoded {
  std::string_view name;
  Format format;
  Type type;  ///< Of the register.
  int count;
  int capability = 0;

  int spacing() const { return 8 * bytes_of(type) / count; }
};

constexpr Encoded encodings[] = {
    {"f32", f32, Type::f32, 1},          {"f16", f16, Type::f16, 1},
    {"bf16", bf16, Type::bf16, 1, 80},   {"tf32", tf32, Type::b32, 1, 80},
    {"f16x2", f16, Type::f16x2, 2, 80},  {"bf16x2", bf16, Type::bf16x2, 2, 80},
    {"e4m3x2", e4m3, Type::b16, 2, 89},  {"e5m2x2", e5m2, Type::b16, 2, 89},
    {"e2m3x2", e2m3, Type::b16, 2, 100}, {"e3m2x2", e3m2, Type::b16, 2, 100},
    {"e2m1x2", e2m1, Type::b8, 2, 100},  {"ue8m0x2", ue8m0, Type::b16, 2, 100},
};

const Encoded* find_encoded(std::string_view name) {
  const Encoded* found = std::ranges::find(encodings, name, &Encoded::name);
  return found == std::end(encodings) ? nullptr : found;
}

/// The result's, and the source's.
std::pair<const Encoded&, const Encoded&> take_encodings(Decoder& decoder) {
  std::vector<const Encoded*> found;
  for (const std::string& modifier : decoder.operation().modifiers) {
    if (found.size() < 2 && find_encoded(modifier) != nullptr && decoder.take(modifier))
      found.push_back(find_encoded(modifier));
  }
  if (found.size() < 2) decoder.refuse("does not name two formats that are supported");
  const int capability = std::max(found[0]->capability, found[1]->capability);
  capability > 90 ? require_unmeasured(decoder, capability) : decoder.require(capability);
  return {*found[0], *found[1]};
}

/// The conversion of one number.
struct Narrowing {
  Format to;
  Format from;
  Rounding rounding;
  bool stays_finite;
  bool rectifies;

  U32 operator()(U32 code) const {
    Number x = exact::unpack(from, code);
    if (to == ue8m0) x.negative = false;
    if (rectifies && x.negative && !x.is_nan()) return 0;
    if (stays_finite && x.is_infinite()) x = exact::finite(x.negative, 1, f64.bias);
    return static_cast<U32>(
        exact::pack(to, x, {rounding, stays_finite ? Overflow::saturate : Overflow::ieee}));
  }

  /// Adds random bits below the last place, and cuts.
  U32 stochastically(U32 code, U32 random) const {
    const int bits = from.fraction_bits - to.fraction_bits;
    const Number x = exact::unpack(from, code);
    if (!x.is_finite() || (rectifies && x.negative)) return (*this)(code);
    const Number noise =
        exact::finite(x.negative, random & exact::low_bits(bits), exact::tag(x, to) - from.fraction_bits);
    return static_cast<U32>(
        exact::pack(to, exact::add(x, noise, Rounding::rz),
                    {Rounding::rz, stays_finite ? Overflow::saturate : Overflow::infinity}));
  }
};

/// To nearest even, from f32 to FP8, FP6 or FP4, which always stay finite. It does not branch.
class QuickNarrowing {
 public:
  explicit QuickNarrowing(const Format& to)
      : dropped_(f32.fraction_bits - to.fraction_bits),
        sign_shift_(32 - to.bits()),
        rebias_((f32.bias - to.bias) << f32.fraction_bits),
        most_(static_cast<U32>(to.max_code())),
        nan_(static_cast<U32>(exact::default_nan(to))) {}

  U32 operator()(U32 x) const {
    const U32 size = F32::magnitude(x);
    // The last place of the anchor is that of the format's subnormals.
    const U32 anchor = rebias_ + ((dropped_ + 1) << f32.fraction_bits);
    const U32 subnormal = as_word(as_float(size) + as_float(anchor)) - anchor;
    const U32 normal = (size - rebias_ + (1U << (dropped_ - 1)) - 1 + (size >> dropped_ & 1)) >> dropped_;
    const U32 rounded =
        pick(size < rebias_ + F32::least_normal, subnormal, pick(normal > most_, most_, normal));
    return pick(size > F32::infinity, nan_, rounded | (x & F32::sign) >> sign_shift_);
  }

 private:
  U32 dropped_;
  U32 sign_shift_;
  U32 rebias_;
  U32 most_;
  U32 nan_;
};

/// ptxas adds half of the last place to the bits, so a NaN is only cut, and may become an infinity.
void emit_tf32_away(Decoder& decoder, bool stays_finite) {
  decoder.compute([stays_finite](U32 x) {
    constexpr U32 last_place = 1U << tf32.padding_bits;
    const U32 rounded =
        (x + pick<U32>(F32::magnitude(x) < F32::infinity, last_place / 2, 0)) & (0 - last_place);
    return rounded - pick<U32>(stays_finite & (F32::magnitude(rounded) >= F32::infinity), last_place, 0);
  });
}

/// The first source goes to the upper half.
void emit_pair_of_singles(Decoder& decoder, const Narrowing& narrow, int spacing,
                          const std::vector<Operand>& operands) {
  const bool is_usual = narrow.rounding == Rounding::rne && !narrow.rectifies;
  if (is_usual && narrow.to == f16 && !narrow.stays_finite) {
    decoder.emit_lanewise<Width::wide>(operands,
                                       [](float a, float b) { return F16::code(a) << 16 | F16::code(b); });
  } else if (is_usual && narrow.to == bf16 && !narrow.stays_finite) {
    decoder.emit_lanewise<Width::wide>(operands,
                                       [](float a, float b) { return BF16::code(a) << 16 | BF16::code(b); });
  } else if (is_usual && narrow.to.bits() <= 8 && narrow.stays_finite && narrow.to.is_signed) {
    decoder.emit_lanewise<Width::wide>(operands, [spacing, quick = QuickNarrowing(narrow.to)](U32 a, U32 b) {
      return quick(a) << spacing | quick(b);
    });
  } else {
    decoder.emit_lanewise(operands, [=](U32 a, U32 b) { return narrow(a) << spacing | narrow(b); });
  }
}

/// From a pair of at most 8 bits each, through a table.
void emit_widened_pair(Decoder& decoder, const Narrowing& widen, int spacing,
                       const std::vector<Operand>& operands) {
  const U32 ones = (1U << spacing) - 1;
  std::vector<U32> table;
  for (U32 code = 0; code <= ones; ++code) table.push_back(widen(code));
  decoder.emit_lanewise(operands, [=](U32 x) { return table[x >> spacing & ones] << 16 | table[x & ones]; });
}

}  // namespace

bool is_narrow_cvt(const Operation& operation) {
  return std::ranges::any_of(operation.modifiers, [](const std::string& modifier) {
    return modifier == "relu" || modifier == "satfinite" || modifier == "tf32" || modifier.ends_with("x2");
  });
}

void decode_narrow_cvt(Decoder& decoder) {
  const auto [to, from] = take_encodings(decoder);
  const bool is_stochastic = to.spacing() == 16 && to.count == 2 && from.format == f32 && decoder.take("rs");
  const bool ties_away = to.format == tf32 && decoder.take("rna");
  const std::optional<Rounding> rounding = is_stochastic || ties_away ? Rounding::rz : take_rounding(decoder);
  if (!rounding) decoder.refuse("needs a rounding");
  if (from.format != f32 &&
      (from.count != 2 || to.count != 2 || (from.spacing() == 16) == (to.spacing() == 16)))
    decoder.refuse("is not supported");
  if (ties_away) return emit_tf32_away(decoder, decoder.take("satfinite"));

  const Narrowing narrow{to.format, from.format, *rounding, decoder.take("satfinite"), decoder.take("relu")};
  if (narrow.rectifies) decoder.require(80);
  if (to.format == tf32) narrow.stays_finite ? require_unmeasured(decoder, 100) : decoder.require(90);
  std::vector operands{decoder.result(to.type), decoder.source(from.type)};
  if (to.count == 1) {
    decoder.emit_lanewise(operands, [narrow](U32 x) { return narrow(x); });
  } else if (from.spacing() <= 8) {
    emit_widened_pair(decoder, narrow, from.spacing(), operands);
  } else if (from.count == 2) {
    Narrowing of_singles = narrow;
    of_singles.from = f32;
    const auto single = [&, type = from.type](int shift) {
      return widened_source(decoder, type, operands[1], shift);
    };
    emit_pair_of_singles(decoder, of_singles, to.spacing(), {operands[0], single(16), single(0)});
  } else {
    operands.push_back(decoder.source(from.type));
    if (!is_stochastic) return emit_pair_of_singles(decoder, narrow, to.spacing(), operands);
    if (decoder.card.capability >= 120) decoder.refuse("needs sm_100a or sm_103a");
    require_unmeasured(decoder, 100);
    operands.push_back(decoder.source(Type::b32));
    decoder.emit_lanewise(operands, [narrow](U32 a, U32 b, U32 random) {
      return narrow.stochastically(a, random >> 16) << 16 | narrow.stochastically(b, random);
    });
  }
}

}  // namespace tcnum::ptx::detail
