#include "analysis/bound/bounds.hpp"

#include <cfloat>
#include <cmath>
#include <limits>

#include "analysis/tiles.hpp"
#include "format/float_environment.hpp"
#include "format/text.hpp"
#include "gemm/bind.hpp"
#include "gemm/epilogue.hpp"
#include "gemm/sparse.hpp"

namespace tcnum {
namespace detail {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Makes up for the roundings of the bound's own arithmetic, whose longest sum has K terms.
double rounded_up(double bound) { return std::isnan(bound) ? unbounded : bound * (1 + 0x1p-20); }

/// The error of steps in series, on terms whose magnitudes sum to `mass`.
double grown(const Loss& loss, double mass, double gain = 1) {
  return rounded_up(std::expm1(loss.relative) * mass + std::exp(loss.relative) * loss.absolute * gain);
}

double mass_of(const Magnitudes& terms) { return terms.products + terms.addends; }

/// Bounds 2^tag of every term, and the exact sum of any of them.
double peak_of(const Magnitudes& terms) {
  const double mass = mass_of(terms);
  return std::isfinite(terms.sum) ? std::max((mass + std::fabs(terms.sum)) / 2, terms.largest) : mass;
}

/// How many steps of each kind a plan has.
struct Census {
  double blocks = 0;
  double padding_blocks = 0;
  double longest_chain = 0;  ///< In blocks.
  double chains = 0;
  double longest_split = 0;  ///< In chains.
  double splits = 0;

  explicit Census(const Problem& problem) {
    const Index span = problem.inputs.unit.block_span();
    double in_chain = 0;
    double in_split = 0;
    for (const Segment& segment : problem.plan) {
      const Index count = segment.padded / span;
      blocks += static_cast<double>(count);
      padding_blocks += static_cast<double>(count - divide_up(segment.length, span));
      in_chain += static_cast<double>(count);
      longest_chain = std::max(longest_chain, in_chain);
      if (!segment.ends_chain) continue;
      in_chain = 0;
      ++chains;
      longest_split = std::max(longest_split, ++in_split);
      if (!segment.ends_split) continue;
      in_split = 0;
      ++splits;
    }
  }
};

}  // namespace

Bounds::Bounds(const Problem& problem)
    : inner_range_(unit_range(problem.model())), outer_range_{DBL_MAX}, output_range_{DBL_MAX} {
  const Format& accumulator = problem.model().accumulation.format;
  const Format registers = accumulator.is_integer() || holds(f32, accumulator) ? f32 : f64;
  outer_range_.include(registers);
  register_limit_ = outer_range_.limit;
  if (accumulator.is_integer()) inner_range_.include(s32);
  count_chains(problem, registers);
  count_epilogue(problem, registers);
}

void Bounds::count_chains(const Problem& problem, const Format& registers) {
  const Model& model = problem.model();
  const Schedule& schedule = problem.schedule;
  const Format& accumulator = model.accumulation.format;
  const Census plan(problem);
  const Index products =
      problem.inputs.unit.is_sparse() ? stored_columns(problem.inputs.unit, problem.k) : problem.k;
  // Any order has at most one block and one addition for each product, for C and for the bias.
  const double most = static_cast<double>(products) + 2 + plan.padding_blocks;

  const BlockLoss block = block_loss(model, static_cast<int>(std::min<Index>(products, model.block_size)));
  own_order_ =
      block.products.times(1, plan.blocks) + block.accumulator.times(plan.longest_chain, plan.blocks);
  once_ = block.products.times(1, most);
  repeated_ = block_loss(model, 1).accumulator.times(most);
  if (problem.chain_c && problem.chain_c->view.format != accumulator) {
    own_order_ += rounding_loss(accumulator, Rounding::rz);
    once_ += rounding_loss(accumulator, Rounding::rz);
  }

  if (!accumulator.is_integer() || problem.scales_each_chain) {
    const double across =
        schedule.reduction == Reduction::tree ? std::ceil(std::log2(plan.splits)) : plan.splits - 1;
    own_order_ += rounding_loss(registers).times(plan.longest_split - 1 + across, plan.chains - 1);
    repeated_ += rounding_loss(accumulator.is_integer() ? registers : accumulator).times(most);
  }
  if (problem.scales_each_chain) {
    // The chain and both scales are loaded, and there are two products.
    own_order_ += rounding_loss(registers).times(5, 0);
    once_ += rounding_loss(registers).times(5, 0);
    underflow_ += rounding_loss(registers).absolute * 5 * most;
  }
  if (schedule.partial_format) {
    const Loss partial = rounding_loss(*schedule.partial_format);
    const bool in_place = schedule.reduction == Reduction::in_place;
    own_order_ += partial.times(in_place ? plan.splits : 1, 2 * plan.splits);
    once_ += partial.times(1, most);
    if (in_place) repeated_ += partial.times(most);
    inner_range_.include(*schedule.partial_format);
    scales_partial_sums_ = problem.scales_each_chain;
  }

  const bool untouched = plan.chains == 1 && !problem.scales_each_chain && !problem.has_epilogue();
  const bool whole = accumulator.is_integer() && epilogue_registers(problem).hold_integers();
  const Format last = untouched ? schedule.partial_format.value_or(accumulator) : whole ? s32 : registers;
  const bool fits =
      holds(problem.out, last) && (untouched || !schedule.partial_format || problem.out == last);
  if (!fits) output_ = rounding_loss(problem.out, schedule.out_rounding);
  output_range_.include(problem.out, {schedule.out_rounding, schedule.out_overflow});
}

void Bounds::count_epilogue(const Problem& problem, const Format& registers) {
  if (!problem.has_epilogue()) return;
  const Schedule& schedule = problem.schedule;
  const bool scaled = (problem.a_scale || problem.b_scale) && !problem.scales_each_chain;
  // Each factor and addend is loaded, and takes one operation.
  const int operands = (schedule.alpha != 1 ? 1 : 0) + (scaled ? 2 : 0) + (problem.bias ? 1 : 0) +
                       (!problem.epilogue_c  ? 0
                        : schedule.beta != 1 ? 2
                                             : 1);
  if (!epilogue_registers(problem).hold_integers()) {
    epilogue_.relative = rounding_loss(registers).relative * (2 * operands + 1);
    underflow_ += rounding_loss(registers).absolute * (2 * operands + 1);
  }
  if ((schedule.epilogue == EpilogueOrder::late_c && problem.epilogue_c) ||
      (schedule.epilogue == EpilogueOrder::late_bias && problem.bias)) {
    epilogue_ += rounding_loss(problem.out) + rounding_loss(registers);
    outer_range_.include(problem.out, {Rounding::rne, schedule.out_overflow});
  }
}

ErrorBound Bounds::coefficients(double gain) const {
  const Loss all = own_order_ + epilogue_ + output_ + Loss{0, underflow_};
  return {grown({all.relative, 0}, 1), grown(all, 0, gain)};
}

bool Bounds::may_overflow(const Survey& survey, double inner, double outer) const {
  const double amplified = underflow_ > 0 ? survey.amplitude + survey.gain * inner : 0;
  if (scales_partial_sums_) inner *= survey.gain;
  return !(inner <= inner_range_.limit && outer <= outer_range_.limit && amplified <= register_limit_);
}

double Bounds::of_output(const Survey& survey) const {
  Loss all = own_order_ + epilogue_ + output_;
  all.absolute = all.absolute * survey.gain + underflow_ * survey.amplitude;
  const double bound = grown(all, mass_of(survey.outer));
  const double inner = peak_of(survey.inner) + grown(own_order_, mass_of(survey.inner));
  const bool overflows = may_overflow(survey, inner, peak_of(survey.outer) + bound) ||
                         !(std::fabs(survey.outer.sum) + survey.uncertainty + bound <= output_range_.limit);
  return overflows ? unbounded : rounded_up(bound + survey.conversion);
}

Enclosure Bounds::of_any_order(const Survey& survey) const {
  const auto radius = [&](const Magnitudes& terms, double gain) {
    const double first = grown(once_, mass_of(terms), gain);
    return first + grown(repeated_, peak_of(terms) + first, gain);
  };
  const double inner = peak_of(survey.inner) + radius(survey.inner, 1);
  double error = radius(survey.outer, survey.gain);
  error += grown({epilogue_.relative, epilogue_.absolute + underflow_ * survey.amplitude},
                 mass_of(survey.outer) + error);
  const bool overflows = may_overflow(survey, inner, peak_of(survey.outer) + error);
  const bool clamped = (overflows && (inner_range_.clamps || outer_range_.clamps)) ||
                       (!std::isfinite(survey.outer.sum) && inner_range_.loses_infinities);
  return {survey.outer.sum, clamped ? unbounded : rounded_up(error + survey.uncertainty), overflows};
}

}  // namespace detail

ErrorBound error_bound(const Unit& unit, Index k, const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  validate(unit);
  validate(schedule);
  if (k < 0) detail::fail("k is ", k, "; it must not be negative");
  const Format& accumulator = unit.model.accumulation.format;
  detail::Problem problem{{unit, {}, {}},
                          schedule,
                          {},
                          k,
                          detail::make_plan(unit, schedule, k),
                          schedule.out.value_or(accumulator)};
  const bool one_chain =
      schedule.split_k_size == 0 && schedule.split_k_count == 0 && schedule.promote_every == 0;
  const bool c_starts_chain =
      schedule.addend == Addend::chain ||
      (schedule.addend == Addend::automatic && one_chain && schedule.alpha == 1 && schedule.beta == 1);
  if (schedule.beta != 0 && !c_starts_chain) problem.epilogue_c = MatrixView{nullptr, accumulator, {}, {}};

  return detail::Bounds(problem).coefficients(std::max(1.0, std::fabs(schedule.alpha)));
}

Matrix error_bounds(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  const detail::StoredOperands stored(unit, operands, schedule);
  const detail::Problem problem = detail::bind(unit, stored.get(), schedule);
  const detail::Bounds bounds(problem);
  detail::Surveyor surveyor(problem);
  Matrix result(f64, problem.shape);
  const detail::Tiles tiles(problem.shape, detail::Surveyor::tile_side);
  for (Index n = 0; n < tiles.count(); ++n) {
    tiles.for_each_output(n, [&](const Position& at) {
      result.set_code(at, std::bit_cast<Code>(bounds.of_output(surveyor.survey(at))));
    });
  }
  return result;
}

std::string to_string(const ErrorBound& bound) {
  return detail::concat(bound.relative, " * S + ", bound.absolute);
}

}  // namespace tcnum
