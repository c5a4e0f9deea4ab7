#include "lab/premises.hpp"

#include <algorithm>
#include <cmath>

#include "plan/bind.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

Matrix magnitudes_from(const Source& source) {
  Matrix all(source.format, source.view.shape);
  const Code sign = source.format.sign_mask();
  for_each_position(all.shape(), [&](const Position& at) { all.set_code(at, source.code(at) & ~sign); });
  return all;
}

/// The bound on these very operands, with their subnormals and underflows. It is infinite if a sum may
/// overflow.
double componentwise_bound(const Design& design, const Model& model, Operands operands,
                           const Execution& execution) {
  if (model.a.is_integer()) return 0;
  Schedule schedule = design.schedule;
  schedule.alpha = std::fabs(schedule.alpha);
  schedule.beta = std::fabs(schedule.beta);
  const Matrix a = magnitudes_from(make_source(operands.a, model.a, schedule, 0));
  const Matrix b = magnitudes_from(make_source(operands.b, model.b, schedule, 1));
  const Matrix c = operands.c ? magnitudes_from(make_source(*operands.c, f64, {}, 0)) : Matrix();
  operands.a = a;
  operands.b = b;
  if (operands.c) operands.c = c;
  const Matrix bounds = error_bounds(design.unit, operands, schedule);
  const Matrix sums = exact_product(design.unit, operands, schedule, f64, Against::given, execution);
  double most = 0;
  for_each_position(sums.shape(), [&](const Position& at) {
    if (sums.value(at) != 0)
      most = std::max(most, std::isinf(bounds.value(at)) ? HUGE_VAL : bounds.value(at) / sums.value(at));
  });
  return most;
}

/// Those of every step that a unit repeats along k.
std::vector<Rounding> repeated_roundings(const Model& model) {
  std::vector<Rounding> all{model.accumulation.rounding};
  if (model.accumulation.rounded_to) all.push_back(Rounding::rz);
  if (model.multiplication.format) all.push_back(model.multiplication.rounding);
  std::visit(
      [&]<class Way>(const Way& way) {
        if constexpr (requires { way.alignment_rounding; }) all.push_back(way.alignment_rounding);
        if constexpr (requires { way.fused; }) all.push_back(way.fused.alignment_rounding);
        if constexpr (requires { way.pass_rounding; }) all.push_back(way.pass_rounding);
        if constexpr (requires { way.rounding; }) all.push_back(way.rounding);
        if constexpr (requires { way.addend_bits; }) all.push_back(Rounding::rd);
      },
      model.summation);
  return all;
}

/// Rounding to nearest has a bias too, in a sum that grows until it absorbs its terms.
bool has_unbiased_errors(const Setup& setup, const Design& design) {
  const Schedule& steps = design.schedule;
  std::vector<Rounding> roundings = repeated_roundings(design.unit.model);
  if (steps.promote_every > 0 || steps.split_k_size > 0 || steps.split_k_count > 0 || steps.lanes > 1)
    roundings.push_back(Rounding::rne);
  return !steps.multiword && std::ranges::all_of(roundings, [&](Rounding each) {
    return each == Rounding::stochastic ||
           ((each == Rounding::rne || each == Rounding::rna) && setup.has_symmetric_data());
  });
}

}  // namespace

ShownBounds bounds_to_show(const Setup& setup, const Design& design, const Operands& operands,
                           const Execution& execution) {
  if (design.schedule.drop_last > 0) return {};
  const Index k = operands.b.shape.rows;
  const double usual = error_bound(design.unit, k, design.schedule).relative;
  const double likely =
      probabilistic_bound(design.unit, k, design.schedule, setup.real("probability")).relative;
  const Model model = apparent_unit(design.unit, design.schedule).model;
  const bool converts = setup.choice<Against>("against") == Against::given &&
                        (operands.a.format != model.a || operands.b.format != model.b);
  const bool has_extras = operands.bias || (!model.scaling && (operands.a_scale || operands.b_scale));
  if (converts || has_extras || std::isinf(usual)) return {};
  const double own = componentwise_bound(design, model, operands, execution);
  if (std::isinf(own)) return {};
  // Whatever tiny operands add to the worst case may have a bias.
  const double excess = std::max(own - usual, 0.0);
  return {usual + excess, has_unbiased_errors(setup, design) ? likely + excess : no_figure};
}

}  // namespace tcnum::detail::lab
