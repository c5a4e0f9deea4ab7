#include "check/bound/loss.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "format/arithmetic.hpp"

namespace tcnum::detail {
namespace {

/// The most that a rounding moves a value, in steps of its grid.
double steps_lost(Rounding rounding) {
  return rounding == Rounding::rne || rounding == Rounding::rna ? 0.5 : 1;
}

double power_of_two(int exponent) { return std::max(std::ldexp(1.0, exponent), DBL_MIN); }

/// The losses of each way of summing, short of the accumulator's rounding.
class SummationLoss {
 public:
  SummationLoss(const Model& model, int products)
      : model_(model), size_(model.block_size), products_(products) {}

  BlockLoss operator()(const Fused& s) const { return {{}, fused(s, products_)}; }

  BlockLoss operator()(const Grouped& s) const {
    return {{}, fused(s.fused, std::min(products_, size_ / s.run))};
  }

  BlockLoss operator()(const Interleaved& s) const {
    const Loss pass = fused(s.fused, size_ / 2) + rounding_loss(model_.accumulation.format, s.pass_rounding);
    return {pass.times(2), {}};
  }

  BlockLoss operator()(const Staged& s) const {
    const int groups = size_ / s.group_size;
    Loss meeting = cut(s.sum_bits) + cut(std::min(s.addend_bits, s.addend_cutoff.value_or(s.addend_bits)));
    if (s.normalised_bits) meeting += cut(*s.normalised_bits);
    return {cut(s.product_bits, s.product_rounding).times(s.group_size, size_) +
                cut(s.merge_bits).times(2 * groups - 1),
            meeting};
  }

  BlockLoss operator()(const Windowed& s) const {
    const int terms = std::min(products_, size_ / s.group_size) + 1;
    return {cut(s.product_bits).times(s.group_size, size_),
            cut(std::min(s.product_bits, s.addend_bits)).times(terms)};
  }

  BlockLoss operator()(const Complemented& s) const {
    return {{}, cut(std::min(s.product_bits, s.addend_bits)).times(size_ + 1)};
  }

  BlockLoss operator()(const Pairwise& s) const {
    const Loss addition = rounding_loss(s.format, s.rounding, s.subnormals);
    const int run = s.run.value_or(size_);
    const int with_c = s.run ? std::min(products_ + 1, size_ / run) : 0;
    return {addition.times(std::countr_zero(static_cast<unsigned>(run)), size_), addition.times(with_c)};
  }

  BlockLoss operator()(const Sequential& s) const {
    const int depth = size_ / s.chains + s.chains - 1;
    const Loss chains = rounding_loss(s.format, s.rounding, s.subnormals).times(depth, size_ + s.chains - 1);
    return s.from_addend ? BlockLoss{{}, chains} : BlockLoss{chains, {}};
  }

  BlockLoss operator()(const Exact& /*unused*/) const { return {}; }

 private:
  /// Of one term that is cut `bits` below a tag. A tag exceeds every magnitude only at a floor.
  Loss cut(int bits, Rounding rounding = Rounding::rd, int floor = no_exponent) const {
    floor = std::max(floor, model_.accumulation.format.min_exponent());
    if (const auto& format = model_.multiplication.format) floor = std::max(floor, format->min_exponent());
    return Loss{power_of_two(-bits), power_of_two(floor - bits)}.times(steps_lost(rounding));
  }

  Loss fused(const Fused& s, int terms) const {
    return cut(s.alignment_bits, s.alignment_rounding, s.exponent_floor.value_or(no_exponent))
        .times(terms + 1);
  }

  const Model& model_;
  int size_;
  int products_;
};

}  // namespace

Loss rounding_loss(const Format& format, Rounding rounding, Subnormals subnormals) {
  const double steps = steps_lost(rounding);
  if (format.is_integer()) return {0, steps};
  const bool gradual = subnormals == Subnormals::keep && format.encoding != Encoding::power_of_two;
  return {steps * power_of_two(-format.fraction_bits),
          gradual ? steps * power_of_two(format.min_exponent() - format.fraction_bits)
                  : power_of_two(format.min_exponent())};
}

BlockLoss block_loss(const Model& model, int products) {
  const Accumulation& result = model.accumulation;
  if (result.format.is_integer()) return {};
  BlockLoss loss = std::visit(SummationLoss(model, std::min(products, model.block_size)), model.summation);
  if (const Multiplication& how = model.multiplication; how.format)
    loss.products +=
        rounding_loss(*how.format, how.rounding, how.product_subnormals).times(1, model.block_size);

  const Format rounded_to = result.rounded_to.value_or(result.format);
  loss.accumulator += rounding_loss(rounded_to, result.rounding, result.result_subnormals);
  if (!holds(result.format, rounded_to)) loss.accumulator += rounding_loss(result.format, Rounding::rz);
  for (const auto& registers : {result.addend_format, result.result_format}) {
    if (registers) loss.accumulator += rounding_loss(*registers);
  }
  if (result.addend_subnormals != Subnormals::keep)
    loss.accumulator.absolute += power_of_two(result.format.min_exponent());
  return loss;
}

double least_magnitude(const Model& model, const Format& operand) {
  if (operand.is_integer() || std::holds_alternative<Grouped>(model.summation)) return 1;
  const auto* interleaved = std::get_if<Interleaved>(&model.summation);
  return std::ldexp(1.0, (interleaved != nullptr ? interleaved->widened : operand).min_exponent());
}

void Range::include(const Format& format, const Conversion& how) {
  limit = std::min(limit, format.is_signed ? to_double(format, format.max_code()) : 0);
  loses_infinities = loses_infinities || !format.has_infinity();
  for (const bool negative : {false, true})
    clamps = clamps || unpack(format, pack(format, finite(negative, 1, 4096), how)).is_finite();
}

Range unit_range(const Model& model) {
  Range range{DBL_MAX};
  const Accumulation& result = model.accumulation;
  range.include(result.rounded_to.value_or(result.format), {result.rounding, result.overflow});
  if (result.rounded_to) range.include(result.format, {Rounding::rz, result.overflow});
  for (const auto& registers : {result.addend_format, result.result_format}) {
    if (registers) range.include(*registers);
  }
  if (const Multiplication& how = model.multiplication; how.format)
    range.include(*how.format, {how.rounding});
  if (const auto* tree = std::get_if<Pairwise>(&model.summation))
    range.include(tree->format, {tree->rounding, tree->overflow});
  if (const auto* chain = std::get_if<Sequential>(&model.summation))
    range.include(chain->format, {chain->rounding});
  if (std::holds_alternative<Interleaved>(model.summation)) range.include(result.format);
  return range;
}

}  // namespace tcnum::detail
