#include <cmath>

#include "engine/cuda/fast.hpp"
#include "model/traits.hpp"

namespace tcnum::detail::cuda {
namespace {

// Within these limits every product and sum is a normal double, and tags fit their 16 bits.
constexpr int widest_exponent = 160;
constexpr int widest_floor = 4 * widest_exponent + 8;

bool has_range_within(const Format& format, int exponent) {
  return format.min_exponent() >= -exponent && format.max_exponent() <= exponent;
}

/// The bits that the scales add to a product's significand.
int bits_of_scales(const Model& model) {
  const int fraction_bits = model.scaling ? model.scaling->format.fraction_bits : 0;
  return fraction_bits > 0 ? 2 * (fraction_bits + 1) : 0;
}

int bits_of_products(const Model& model) {
  return model.a.fraction_bits + model.b.fraction_bits + 2 + bits_of_scales(model);
}

/// A product is below 2 to this power, in units of the last of `alignment_bits`.
int width_of_terms(const Model& model, int alignment_bits) {
  return alignment_bits + (bits_of_scales(model) > 0 ? 4 : 2);
}

/// What every method needs.
bool is_plain(const Model& model) {
  const Accumulation& how = model.accumulation;
  return !model.multiplication.format && has_range_within(model.a, widest_exponent) &&
         has_range_within(model.b, widest_exponent) &&
         (!model.scaling || has_range_within(model.scaling->format, widest_exponent)) &&
         (how.rounding == Rounding::rz || how.rounding == Rounding::rne) && !acts_at_instructions(how) &&
         how.result_subnormals == Subnormals::keep && has_range_within(how.format, widest_exponent) &&
         (!how.rounded_to || holds(how.format, *how.rounded_to));
}

bool is_plain(const Model& model, const Fused& fused) {
  return model.multiplication.overflow == ProductOverflow::finite &&
         fused.alignment_rounding == Rounding::rz && fused.exponent_floor.value_or(0) <= 64;
}

/// A float is rounded to fewer bits by adding a power of two, which must neither overflow nor be too near.
bool accumulates_in_floats(const Accumulation& how) {
  const Format rounded = how.rounded_to.value_or(how.format);
  return holds(f32, how.format) &&
         (rounded == f32 ||
          (rounded.fraction_bits >= 4 && rounded.fraction_bits <= 21 && rounded.min_exponent() <= 0));
}

bool fits_doubles(const Model& model, const Fused& fused) {
  // A block's sum is below 2^12 times its largest tag, and must stay within a quarter of the base. A product
  // or an addend must leave room for the nudge below its last bit.
  return fused.alignment_bits <= 38 && bits_of_products(model) <= 50 &&
         model.accumulation.format.fraction_bits < 50;
}

bool fits_floats(const Unit& unit, const Fused& fused) {
  const Model& model = unit.model;
  // A result must leave room for the nudge, and must not be cut to -0.
  const Format rounded = model.accumulation.rounded_to.value_or(model.accumulation.format);
  const bool has_short_results = rounded != f32 && (rounded.min_exponent() > f32.min_exponent() ||
                                                    fused.alignment_bits <= rounded.fraction_bits);
  return has_short_results && accumulates_in_floats(model.accumulation) && !model.scaling &&
         has_range_within(model.a, 32) && has_range_within(model.b, 32) && bits_of_products(model) <= 21 &&
         fused.alignment_bits >= 1 && fused.alignment_bits <= 19 &&
         (model.block_size + 1) << width_of_terms(model, fused.alignment_bits) < 1 << 22;
}

bool fits_integers(const Model& model, int alignment_bits) {
  return accumulates_in_floats(model.accumulation) && bits_of_products(model) <= 24 &&
         width_of_terms(model, alignment_bits) <= 29;
}

bool fits_staged(const Unit& unit, const Staged& staged) {
  const Model& model = unit.model;
  const bool has_whole_groups =
      !unit.is_sparse() || (!staged.strided_groups && 2 * staged.group_size % unit.sparse_group() == 0);
  return fits_integers(model, staged.merge_bits) && has_whole_groups && model.accumulation.format == f32 &&
         staged.product_rounding == Rounding::rz && staged.product_bits <= staged.merge_bits &&
         Index{model.block_size} << width_of_terms(model, staged.merge_bits) <= Index{1} << 31 &&
         staged.merge_bits - staged.product_bits < 31 && staged.addend_bits <= 29 && staged.sum_bits <= 34 &&
         staged.sum_bits >= std::max(staged.merge_bits, staged.addend_bits);
}

bool takes(FastMethod method, const Unit& unit) {
  const Model& model = unit.model;
  if (!is_plain(model)) return false;
  if (const auto* staged = std::get_if<Staged>(&model.summation))
    return method == FastMethod::staged && fits_staged(unit, *staged);
  const auto* fused = std::get_if<Fused>(&model.summation);
  if (fused == nullptr || !is_plain(model, *fused)) return false;
  switch (method) {
    case FastMethod::doubles: return fits_doubles(model, *fused);
    case FastMethod::floats: return fits_floats(unit, *fused);
    case FastMethod::integers: return fits_integers(model, fused->alignment_bits);
    default: return false;
  }
}

}  // namespace

std::optional<FastRule> fast_rule(const Unit& unit, FastMethod method) {
  if (!takes(method, unit)) return std::nullopt;
  const Model& model = unit.model;
  const Accumulation& how = model.accumulation;
  const Format rounded = how.rounded_to.value_or(how.format);
  FastRule rule{.method = method,
                .least_addend_tag = how.format.min_exponent(),
                .truncates = how.rounding == Rounding::rz,
                .fraction_bits = rounded.fraction_bits,
                .least_exponent = rounded.min_exponent(),
                .greatest_exponent = rounded.max_exponent(),
                .largest = to_double(rounded, rounded.max_code()),
                .knows_zeros = how.zero_sign == ZeroSign::positive,
                // A zero that a sparse A does not store must not meet an infinity.
                .knows_specials = !unit.is_sparse() && model.nans.rule == NanRule::fixed &&
                                  how.format.has_infinity() && rounded.has_infinity() &&
                                  overflows_to_infinity({how.rounding, how.overflow}, false),
                .nan = to_double(how.format, model.nans.invalid.value_or(default_nan(how.format)))};
  if (method != FastMethod::doubles) rule.largest_float = static_cast<float>(rule.largest);
  if (const auto* fused = std::get_if<Fused>(&model.summation)) {
    rule.alignment_bits = fused->alignment_bits;
    // No term of the method on floats has a tag below that of a subnormal float.
    const int least = method == FastMethod::floats ? f32.min_exponent() : -widest_floor;
    rule.exponent_floor = std::max(fused->exponent_floor.value_or(least), least);
    const double most = std::ldexp(model.block_size + 0.5, width_of_terms(model, fused->alignment_bits));
    if (most < 0x1.2p31) rule.least_wrapped = static_cast<float>(std::min(0x1.FFFp31 - most, 0x1.8p31));
  } else {
    rule.staged = std::get<Staged>(model.summation);
    rule.alignment_bits = rule.staged.product_bits;
    rule.groups = model.block_size / rule.staged.group_size;
  }
  rule.group_span = unit.block_span() / rule.groups;
  rule.chunks_per_group =
      static_cast<int>(round_up(divide_up(rule.group_span, chunk_k), chunks_per_stage(method)));
  return rule;
}

std::optional<FloatDecoder> float_decoder(const Model& model, const Source& operand) {
  const Format& format = operand.format;
  const int exponent_place = format.fraction_bits + format.padding_bits;
  if (operand.conversion || model.scaling || model.multiplication.operand_subnormals != Subnormals::keep ||
      !holds(f32, format) || !format.is_signed || format.encoding == Encoding::power_of_two ||
      exponent_place > f32.fraction_bits || format.bias < 0 || format.bias > f32.bias ||
      format.max_exponent() + format.bias > 2 * f32.bias)
    return std::nullopt;
  const auto word = [](Code code) { return static_cast<std::uint32_t>(code); };
  return FloatDecoder{.sign = word(format.sign_mask()),
                      .magnitude = word(format.sign_mask() - 1 - low_bits(format.padding_bits)),
                      .largest = word(format.max_code()),
                      .infinity = format.has_infinity() ? word(infinity_code(format, false)) : ~0U,
                      .sign_lift = 1U << (32 - format.bits()),
                      .magnitude_lift = 1U << (f32.fraction_bits - exponent_place),
                      .rebias = std::ldexp(1.0F, f32.bias - format.bias),
                      .exponent_place = exponent_place,
                      .half_tag_of_field_0 = half_tag(-format.bias),
                      .negative_zero_is_nan = format.encoding == Encoding::fnuz};
}

}  // namespace tcnum::detail::cuda
