#include "engine/simd/recipe.hpp"

#include <algorithm>
#include <numeric>

namespace tcnum::detail::simd {
namespace {

/// A sum of 128 terms with this many bits below their largest tag stays within a quarter of a double's
/// significand.
constexpr int max_lane_bits = 38;

constexpr const char* too_many_bits = "it keeps more than 38 bits in alignment";
constexpr const char* random_rounding = "it rounds stochastically";
constexpr const char* wide_format = "a format has more precision or range than f32";
constexpr const char* many_groups = "a block has more than 4 groups";

bool fits_lanes(const Format& format) {
  return format.fraction_bits <= f32.fraction_bits && format.max_exponent() <= max_operand_tag &&
         format.min_exponent() >= -max_operand_tag && format.min_exponent() <= 0;
}

int precision_of_products(const Model& model) {
  return model.a.fraction_bits + model.b.fraction_bits + 2 +
         (model.scaling ? 2 * model.scaling->format.fraction_bits + 2 : 0);
}

const char* way_obstacle(const Fused& fused, const Unit& /*unused*/) {
  if (fused.alignment_rounding == Rounding::stochastic) return random_rounding;
  if (fused.exponent_floor.value_or(0) > 2 * max_operand_tag)
    return "its exponent floor is above every product";
  return fused.alignment_bits > max_lane_bits ? too_many_bits : nullptr;
}

const char* way_obstacle(const Grouped& grouped, const Unit& unit) {
  const Model& model = unit.model;
  const int range =
      model.a.max_exponent() - model.a.min_exponent() + model.b.max_exponent() - model.b.min_exponent();
  const int top = std::max(0, model.a.max_exponent() + model.b.max_exponent());
  if (range + precision_of_products(model) > 46 || top + grouped.fused.alignment_bits > 41)
    return "a run's sum does not fit a double";
  return way_obstacle(grouped.fused, unit);
}

const char* way_obstacle(const Interleaved& interleaved, const Unit& unit) {
  if (interleaved.pass_rounding == Rounding::stochastic) return random_rounding;
  if (interleaved.fused.alignment_rounding != Rounding::rz || unit.block_span() % 4 != 0) {
    return "its passes do not truncate an even number of products";
  }
  if (unit.sparsity == Sparsity::two_of_four && interleaved.run % 2 != 0)
    return "its runs split a sparse group";
  // Then an operand is subnormal in it only where it is so in its own format, and no tag falls below the
  // lanes' range.
  const Model& model = unit.model;
  const int least = interleaved.widened.min_exponent();
  if (least > std::min(model.a.min_exponent(), model.b.min_exponent()) ||
      (model.scaling && least + model.scaling->format.min_exponent() < -max_operand_tag)) {
    return "its widened format moves the operands' tags too far";
  }
  return fits_lanes(interleaved.widened) ? way_obstacle(interleaved.fused, unit) : wide_format;
}

const char* way_obstacle(const Staged& staged, const Unit& unit) {
  if (staged.product_rounding != Rounding::rz && staged.product_rounding != Rounding::rd) {
    return "its products are cut neither toward zero nor down";
  }
  if (unit.model.block_size > max_groups * staged.group_size) return many_groups;
  const int widest = std::max({staged.product_bits, staged.merge_bits, staged.sum_bits, staged.addend_bits,
                               staged.normalised_bits.value_or(0)});
  return widest > max_lane_bits ? too_many_bits : nullptr;
}

const char* way_obstacle(const Windowed& windowed, const Unit& unit) {
  if (unit.model.block_size > max_groups * windowed.group_size) return many_groups;
  return std::max(windowed.product_bits, windowed.addend_bits) > max_lane_bits ? too_many_bits : nullptr;
}

const char* way_obstacle(const Complemented& complemented, const Unit& /*unused*/) {
  return std::max(complemented.product_bits, complemented.addend_bits) > max_lane_bits ? too_many_bits
                                                                                       : nullptr;
}

/// Pairwise and Sequential.
const char* stepwise_obstacle(const Format& format, Rounding rounding, const Unit& unit) {
  if (rounding == Rounding::stochastic) return random_rounding;
  if (rounding == Rounding::rd && unit.model.accumulation.zero_sign == ZeroSign::ieee)
    return "it rounds down to -0 inside a block";
  return fits_lanes(format) ? nullptr : wide_format;
}

const char* way_obstacle(const Pairwise& tree, const Unit& unit) {
  return stepwise_obstacle(tree.format, tree.rounding, unit);
}
const char* way_obstacle(const Sequential& chain, const Unit& unit) {
  return stepwise_obstacle(chain.format, chain.rounding, unit);
}
const char* way_obstacle(const Exact& /*unused*/, const Unit& /*unused*/) { return nullptr; }

const char* scaling_obstacle(const Unit& unit) {
  const Model& model = unit.model;
  const auto& [format, block] = *model.scaling;
  for (const Format& operand : {model.a, model.b}) {
    if (operand.max_exponent() + format.max_exponent() > max_operand_tag ||
        operand.min_exponent() + format.min_exponent() < -max_operand_tag) {
      return "its scaled operands have more range than the lanes";
    }
  }
  const auto* staged = std::get_if<Staged>(&model.summation);
  const bool permuted =
      std::holds_alternative<Interleaved>(model.summation) || (staged != nullptr && staged->strided_groups);
  if (block % 8 != 0 || (permuted && block % model.block_size != 0))
    return "its scales change within a vector or a block";
  return model.multiplication.overflow != ProductOverflow::finite ? "its scaled products can overflow"
                                                                  : nullptr;
}

template <class... Ways>
bool sums_as(const Model& model) {
  return (std::holds_alternative<Ways>(model.summation) || ...);
}

/// Packs runs of k as if they were dealt to each of the block's groups in turn.
void deal_slots(Recipe& recipe, int run) {
  const int groups = recipe.span / recipe.group;
  for (int k = 0; k < recipe.depth; ++k) {
    const int turn = k % recipe.span / run;
    recipe.slot[k] = static_cast<std::uint8_t>(k - k % recipe.span + turn % groups * recipe.group +
                                               turn / groups * run + k % run);
  }
  recipe.permuted = groups > 1;
}

void adopt(Recipe& recipe, const Fused& fused) {
  recipe.nudged = fused.alignment_rounding == Rounding::rz && recipe.group % 2 == 0;
  recipe.method = recipe.nudged ? Method::truncating : Method::fused;
  recipe.tag_floor = std::max(empty_tag, fused.exponent_floor.value_or(empty_tag));
}

void adopt(Recipe& recipe, const Grouped& grouped) {
  adopt(recipe, grouped.fused);
  recipe.method = Method::grouped;
  recipe.nudged = false;
}

void adopt(Recipe& recipe, const Interleaved& interleaved) {
  recipe.group = recipe.span / 2;
  adopt(recipe, interleaved.fused);
  recipe.method = Method::interleaved;
  deal_slots(recipe, interleaved.run * recipe.span / recipe.model.block_size);
}

void adopt(Recipe& recipe, const Staged& staged) {
  recipe.method = Method::staged;
  recipe.group = staged.group_size;
  recipe.nudged = staged.product_rounding == Rounding::rz;
  if (staged.strided_groups) deal_slots(recipe, 1);
}

void adopt(Recipe& recipe, const Windowed& windowed) {
  recipe.method = Method::windowed;
  recipe.group = windowed.group_size;
}

void adopt(Recipe& recipe, const Complemented& /*unused*/) {
  recipe.method = Method::complemented;
  recipe.nudged = true;
}

void adopt(Recipe& recipe, const Pairwise& /*unused*/) { recipe.method = Method::pairwise; }
void adopt(Recipe& recipe, const Sequential& /*unused*/) { recipe.method = Method::sequential; }
void adopt(Recipe& recipe, const Exact& /*unused*/) {
  recipe.method = recipe.model.a.is_integer() ? Method::integer : Method::exact;
}

}  // namespace

const char* obstacle(const Unit& unit) {
  const Model& model = unit.model;
  const Accumulation& accumulation = model.accumulation;
  if (unit.k > max_depth) return "its instruction is longer than 256";
  if (model.a.is_integer())
    return model.a.bits() + model.b.bits() > 40 ? "its products do not fit a double" : nullptr;

  const Multiplication& multiplication = model.multiplication;
  for (const Format& format : {model.a, model.b, accumulation.format, accumulation.rounded_to.value_or(f32),
                               multiplication.format.value_or(f32)}) {
    if (!fits_lanes(format)) return wide_format;
  }
  if (precision_of_products(model) > 48) return "its products do not fit a double";
  if (accumulation.rounding == Rounding::stochastic ||
      (multiplication.format && multiplication.rounding == Rounding::stochastic)) {
    return random_rounding;
  }
  if (multiplication.format && !sums_as<Pairwise, Sequential>(model))
    return "it rounds its products before aligning them";
  if (unit.is_sparse() && !sums_as<Fused, Interleaved>(model)) return "it is sparse, and not fused";
  if (const char* reason = model.scaling ? scaling_obstacle(unit) : nullptr) return reason;
  return std::visit([&](const auto& way) { return way_obstacle(way, unit); }, model.summation);
}

Recipe::Recipe(const Unit& unit)
    : model(unit.model), span(unit.block_span()), group(span), k(unit.k), depth(max_depth / unit.k * unit.k) {
  std::iota(slot.begin(), slot.end(), std::uint8_t{0});
  std::visit([this](const auto& way) { adopt(*this, way); }, model.summation);
}

int Recipe::product_precision() const { return precision_of_products(model); }

}  // namespace tcnum::detail::simd
