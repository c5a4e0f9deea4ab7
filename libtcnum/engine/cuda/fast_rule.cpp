#include "engine/cuda/fast.hpp"

#include "model/traits.hpp"

namespace tcnum::detail::cuda {
namespace {

// Within these limits every product and sum is a normal double, and tags fit their 16 bits.
constexpr int widest_exponent = 160;
constexpr int widest_floor = 4 * widest_exponent + 8;
// A block's sum is below 2^12 times its largest tag, and must stay within a quarter of the base.
constexpr int most_alignment_bits = 38;
// A product or addend this short leaves room for the nudge below its last bit.
constexpr int most_significant_bits = 50;

bool has_narrow_range(const Format& format) {
  return format.min_exponent() >= -widest_exponent && format.max_exponent() <= widest_exponent;
}

bool multiplies_in_doubles(const Model& model) {
  const int scale_bits = model.scaling ? model.scaling->format.fraction_bits + 1 : 0;
  return !model.multiplication.format && model.multiplication.overflow == ProductOverflow::finite &&
         has_narrow_range(model.a) && has_narrow_range(model.b) &&
         (!model.scaling || has_narrow_range(model.scaling->format)) &&
         model.a.fraction_bits + model.b.fraction_bits + 2 + 2 * scale_bits <= most_significant_bits;
}

bool aligns_in_doubles(const Fused& fused) {
  return fused.alignment_rounding == Rounding::rz && fused.alignment_bits <= most_alignment_bits &&
         fused.exponent_floor.value_or(0) <= widest_floor;
}

bool accumulates_in_doubles(const Accumulation& how) {
  return (how.rounding == Rounding::rz || how.rounding == Rounding::rne) && !acts_at_instructions(how) &&
         how.result_subnormals == Subnormals::keep && has_narrow_range(how.format) &&
         how.format.fraction_bits < most_significant_bits &&
         (!how.rounded_to || holds(how.format, *how.rounded_to));
}

}  // namespace

std::optional<FastRule> fast_rule(const Unit& unit) {
  const Model& model = unit.model;
  const auto& fused = std::get<Fused>(model.summation);
  const Accumulation& how = model.accumulation;
  if (!multiplies_in_doubles(model) || !aligns_in_doubles(fused) || !accumulates_in_doubles(how))
    return std::nullopt;

  const Format rounded = how.rounded_to.value_or(how.format);
  return FastRule{.chunks_per_block = static_cast<int>(divide_up(unit.block_span(), chunk_k)),
                  .base_offset = base_offset(fused.alignment_bits),
                  .exponent_floor = std::max(fused.exponent_floor.value_or(-widest_floor), -widest_floor),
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
}

}  // namespace tcnum::detail::cuda
