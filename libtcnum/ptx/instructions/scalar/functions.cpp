// Quotients, roots and the functions of the special unit.
#include "ptx/instructions/scalar/float_modifiers.hpp"
#include "ptx/instructions/scalar/rows.hpp"
#include "ptx/instructions/scalar/special_unit.hpp"
#include "scalar/device_math.hpp"

namespace tcnum::ptx::detail {
namespace {

namespace device = tcnum::detail::device;
namespace sfu = tcnum::detail::sfu;
using tcnum::detail::flushed;

struct FloatQuotient {
  static constexpr int sources = 2;

  template <class Float, class Bits>
  static Bits of(float scale, Bits a, Bits b) {
    return result_of<Float>(scale * Float::value(a) / Float::value(b), a, b);
  }
};

struct FloatReciprocal {
  static constexpr int sources = 1;

  template <class Float, class Bits>
  static Bits of(float scale, Bits a) {
    return result_of<Float>(scale / Float::value(a), a);
  }
};

struct FloatRoot {
  static constexpr int sources = 1;

  template <class Float, class Bits>
  static Bits of(float scale, Bits a) {
    return result_of<Float>(scale * std::sqrt(Float::value(a)), a);
  }
};

template <class Operator>
void decode_rounded(Decoder& decoder) {
  const std::optional<Rounding> rounding = take_rounding(decoder);
  if (!rounding) decoder.refuse("needs a rounding, or .approx");
  const Type type = decoder.take_type({Type::f32, Type::f64});
  const bool flushes = decoder.take("ftz");
  const std::vector operands = take_operands(decoder, type, Operator::sources);
  if (type == Type::f64)
    return emit_rounded<Operator, Packing<F64, U64>, Width::plain>(decoder, operands, *rounding, false);
  emit_rounded<Operator, Packing<F32, U32>, Width::plain>(decoder, operands, *rounding, flushes);
}

inline float flushed_product(float a, float b) {
  return as_float(flushed_result<F32>(as_word(a * b), as_word(2 * a * b)));
}

/// The unit itself flushes subnormals. Without .ftz, ptxas scales them around it.
template <float (*with_flush)(float), float (*without_flush)(float) = with_flush>
void decode_approximation(Decoder& decoder) {
  decoder.take_type({Type::f32});
  if (decoder.take("ftz")) {
    decoder.compute<Width::wide>([](float x) { return as_float(F32::code(with_flush(x))); });
  } else {
    decoder.compute<Width::wide>([](float x) { return as_float(F32::code(without_flush(x))); });
  }
}

inline float reciprocal_of_any(float x) { return device::divide_approximately(1, x); }

inline float root_of_any(float x) {
  const bool is_tiny = F32::magnitude(as_word(x)) < F32::least_normal;
  return sfu::sqrt(x * (is_tiny ? 0x1p24F : 1)) * (is_tiny ? 0x1p-12F : 1);
}

/// A product with the divisor's reciprocal. div.full first scales a divisor whose reciprocal would be
/// subnormal.
void decode_approximate_division(Decoder& decoder, bool is_full) {
  decoder.take_type({Type::f32});
  if (decoder.take("ftz")) {
    decoder.compute([is_full](float a, float b) {
      const float scale = is_full && std::fabs(b) > 0x1p126F ? 0.25F : 1;
      return as_float(F32::code(flushed_product(flushed_product(flushed(a), scale), sfu::rcp(b * scale))));
    });
  } else {
    decoder.compute<Width::wide>([is_full](float a, float b) {
      const U32 size = F32::magnitude(as_word(b));
      const U32 if_not_tiny = pick(is_full & (size > as_word(0x1p126F)), as_word(0.25F), F32::one);
      const float scale = as_float(pick(size < F32::least_normal, as_word(0x1p24F), if_not_tiny));
      return as_float(F32::code(a * scale * sfu::rcp(b * scale)));
    });
  }
}

/// Takes a 16-bit type if the instruction has one, and then applies the unit's function for it.
bool decode_half_approximation(Decoder& decoder, U32 (*of_f16)(U32), U32 (*of_bf16)(U32), bool bf16_flushes) {
  const std::optional<Type> type = find_type(decoder.take_one({"f16", "f16x2", "bf16", "bf16x2"}));
  if (!type) return false;
  if (is_bf16(*type)) {
    decoder.require(90);
    if (bf16_flushes && !decoder.take("ftz")) decoder.refuse("needs .ftz");
  }
  decoder.emit_lanewise(take_operands(decoder, *type, 1),
                        [f = is_f16(*type) ? of_f16 : of_bf16, is_pair = bytes_of(*type) == 4](U32 x) {
                          return f(x & 0xFFFF) | (is_pair ? f(x >> 16) << 16 : 0);
                        });
  return true;
}

void decode_approximate_rcp(Decoder& decoder) {
  if (!decoder.take("f64")) return decode_approximation<sfu::rcp, reciprocal_of_any>(decoder);
  if (!decoder.take("ftz")) decoder.refuse("needs .ftz");
  decoder.compute([](double x) { return coarse_rcp(x); });
}

/// One step of a third-order iteration from the unit's estimate.
double refined_rsqrt(double x) {
  const U64 bits = std::bit_cast<U64>(x);
  if (F64::is_nan(bits)) return F64::value(bits | F64::quiet);
  if (x < 0) return F64::value(F64::invalid);
  if (x == 0 || bits == F64::infinity) return 1 / x;
  const bool is_tiny = bits < F64::least_normal;
  const double normal = is_tiny ? x * 0x1p54 : x;
  const double estimate = coarse_rsqrt(normal);
  const double error = std::fma(normal, -(estimate * estimate), 1);
  return std::fma(std::fma(error, 0.375, 0.5), estimate * error, estimate) * (is_tiny ? 0x1p27 : 1);
}

void decode_rsqrt(Decoder& decoder) {
  if (!decoder.take("f64")) return decode_approximation<sfu::rsqrt, device::rsqrt>(decoder);
  decoder.compute([f = decoder.take("ftz") ? coarse_rsqrt : refined_rsqrt](double x) { return f(x); });
}

void decode_ex2(Decoder& decoder) {
  if (!decode_half_approximation(decoder, ex2_of_f16, ex2_of_bf16, true))
    decode_approximation<sfu::ex2, device::exp2>(decoder);
}

void decode_tanh(Decoder& decoder) {
  if (decoder.operation().has("ftz")) decoder.refuse("has no .ftz");
  if (!decode_half_approximation(decoder, tanh_of_f16, tanh_of_bf16, false))
    decode_approximation<sfu::tanh>(decoder);
}

/// Rows match the first modifiers, and these may stand anywhere.
template <void (*decode)(Decoder&)>
void approximate_only(Decoder& decoder) {
  if (!decoder.take("approx")) decoder.refuse("needs .approx");
  decode(decoder);
}

void decode_float_div(Decoder& decoder) {
  const std::string_view kind = decoder.take_one({"approx", "full"});
  kind.empty() ? decode_rounded<FloatQuotient>(decoder)
               : decode_approximate_division(decoder, kind == "full");
}

void decode_rcp(Decoder& decoder) {
  decoder.take("approx") ? decode_approximate_rcp(decoder) : decode_rounded<FloatReciprocal>(decoder);
}

void decode_sqrt(Decoder& decoder) {
  if (decoder.take("approx")) return decode_approximation<sfu::sqrt, root_of_any>(decoder);
  decode_rounded<FloatRoot>(decoder);
}

}  // namespace

Rows function_rows() {
  return {
      {"div", decode_float_div, is_on_floats},
      {"rcp", decode_rcp},
      {"sqrt", decode_sqrt},
      {"rsqrt", approximate_only<decode_rsqrt>},
      {"sin", approximate_only<decode_approximation<sfu::sin>>},
      {"cos", approximate_only<decode_approximation<sfu::cos>>},
      {"lg2", approximate_only<decode_approximation<sfu::lg2, device::fast_log2>>},
      {"ex2", approximate_only<decode_ex2>},
      {"tanh", approximate_only<decode_tanh>},
  };
}

}  // namespace tcnum::ptx::detail
