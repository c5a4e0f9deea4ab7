#include "check/bound/bounds.hpp"

#include <cfloat>
#include <cmath>
#include <limits>

#include "plan/bind.hpp"
#include "plan/tiles.hpp"
#include "support/float_environment.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace detail {
namespace {

constexpr double no_bound = std::numeric_limits<double>::infinity();

/// Makes up for the roundings of the bound's own arithmetic, whose longest sum has K terms.
double rounded_up(double bound) { return std::isnan(bound) ? no_bound : bound * (1 + 0x1p-20); }

/// The error of steps in series, on terms whose magnitudes sum to `mass`.
double grown(const Loss& loss, double mass, double gain = 1) {
  // For a small loss this is a hair above e^x - 1, and much quicker.
  const double growth = std::fabs(loss.relative) < 0x1p-10
                            ? loss.relative * (1 + loss.relative * (0.5 + loss.relative / 4))
                            : std::expm1(loss.relative);
  return rounded_up(growth * mass + (1 + growth) * loss.absolute * gain);
}

double mass_of(const Magnitudes& sizes) { return sizes.products + sizes.addends; }

/// Bounds 2^tag of every term, and the exact sum of any of them.
double peak_of(const Magnitudes& sizes) {
  const double mass = mass_of(sizes);
  return std::isfinite(sizes.sum) ? std::max((mass + std::fabs(sizes.sum)) / 2, sizes.largest) : mass;
}

Loss larger(const Loss& x, const Loss& y) {
  return {std::max(x.relative, y.relative), x.absolute + y.absolute};
}

/// For a block in which at most `products` are not zero.
BlockLoss loss_of_block(const Problem& problem, Index products) {
  if (problem.multiword) return multiword_block_loss(*problem.multiword);
  const Model& model = problem.model();
  const Index stored =
      problem.inputs.unit.is_sparse() ? stored_columns(problem.inputs.unit, products) : products;
  return block_loss(model, static_cast<int>(std::min<Index>(stored, model.block_size)));
}

Loss squared(const Loss& loss) { return {loss.relative * loss.relative, loss.absolute}; }

/// A problem of one output, of which only the shapes and formats may be looked at.
Problem problem_of_length(const Unit& unit, Index k, const Schedule& schedule) {
  const auto multiword = plan_multiword(unit, schedule);
  const Unit& apparent = multiword ? multiword->apparent : unit;
  Operands operands{{}, {nullptr, apparent.model.b, {1, k, 1}, {}}};
  if (schedule.addend != Addend::chain)
    operands.c = {nullptr, apparent.model.accumulation.format, {1, 1, 1}, {}};
  return apply_schedule({apparent, {}, {}}, {1, 1, 1}, operands, schedule, multiword);
}

// No count of blocks overflows below this length.
constexpr Index longest_bounded_k = Index{1} << 62;

}  // namespace

/// Follows the plan with each value's losses in place of the value. `block` is what one block loses.
Bounds::Losses Bounds::follow(const Problem& problem, const Plan& plan, const BlockLoss& block,
                              bool counts_additions, bool squares) {
  const auto loss_of = [&](const Format& format, Rounding mode) {
    return squares ? squared(rounding_loss(format, mode)) : rounding_loss(format, mode);
  };
  struct Value {
    Loss inner = {};
    Loss outer = {};
    Format format = {};
    bool is_outer = false;  ///< It has met the epilogue.
  };
  std::vector<Value> stack(plan.depth + 1);
  Losses total{{block.products.relative, 0}};
  for (const PlanStep& step : plan.steps) {
    Value& own = stack[step.level];
    const Loss rounding = loss_of(step.format, step.rounding);
    // A term is loaded; then each factor is loaded and multiplies it; then it may be added.
    const auto term = [&](const Scaled& x, int additions) {
      Value value = x.value <= Scaled::Value::above ? stack[step.level_of(x)]
                                                    : Value{.format = problem.addend(x.value).format};
      value.is_outer = value.is_outer || step.in_epilogue;
      if (step.format.is_integer()) return value;
      const int roundings = (holds(step.format, value.format) ? 0 : 1) + 2 * x.factor_count() + additions;
      (value.is_outer ? value.outer : value.inner).relative += roundings * rounding.relative;
      total.underflow += roundings * rounding.absolute;
      return value;
    };
    const auto meet = [](const Value& x, const Value& y) {
      return Value{larger(x.inner, y.inner), larger(x.outer, y.outer), {}, x.is_outer || y.is_outer};
    };
    switch (step.action) {
      case Action::start:
        own = {};
        if (step.x.value == Scaled::Value::c && problem.chain_c->view.format != step.format)
          own.inner = loss_of(step.format, Rounding::rz);
        break;
      case Action::chain: {
        const Index blocks = step.segment.padded / problem.inputs.unit.block_span();
        own.inner +=
            (block.accumulator + Loss{0, block.products.absolute}).times(static_cast<double>(blocks));
        break;
      }
      case Action::add:
        own = meet(own, stack[step.level + 1]);
        if (counts_additions && !step.format.is_integer()) (own.is_outer ? own.outer : own.inner) += rounding;
        break;
      case Action::scale: own = term(step.x, 0); break;
      case Action::multiply_add: own = meet(term(step.x, 1), term(step.y, 1)); break;
      case Action::round:
        own.is_outer = own.is_outer || step.in_epilogue;
        (own.is_outer ? own.outer : own.inner) += rounding;
        (own.is_outer ? outer_range_ : inner_range_).include(step.format, {step.rounding, step.overflow});
        scales_partial_sums_ = scales_partial_sums_ || (!own.is_outer && problem.scales_each_chain());
        break;
      case Action::store:
        if (!holds(step.format, own.format)) total.output = rounding;
        output_range_.include(step.format, {step.rounding, step.overflow});
        break;
    }
    own.format = step.format;
  }
  total.inner += stack.front().inner;
  total.outer = stack.front().outer;
  return total;
}

Bounds::Bounds(const Problem& problem)
    : inner_range_(problem.multiword ? multiword_range(*problem.multiword) : unit_range(problem.model())),
      outer_range_{DBL_MAX},
      output_range_{DBL_MAX} {
  Index summed = 0;
  for (const OrderedSegment& segment : problem.order) summed += segment.length;
  if (summed < problem.k) fail("no bound holds if products are left out by ", OptionName{"--drop-last"});
  const Unit& unit = problem.inputs.unit;
  const Model& model = unit.model;
  const Format& accumulator = model.accumulation.format;
  const Format floats = accumulator.is_integer() ? f32 : accumulator;
  outer_range_.include(register_format(floats));
  register_limit_ = outer_range_.limit;
  if (accumulator.is_integer()) inner_range_.include(s32);

  const Index products = unit.is_sparse() ? stored_columns(unit, problem.k) : problem.k;
  const BlockLoss block = loss_of_block(problem, problem.k);
  own_order_ = follow(problem, problem.plan, block, true);

  // Any order has at most one block and one addition for each product, for C and for the bias.
  Index steps = products + 2;
  for (const Segment& segment : problem.order)
    steps += segment.padded / unit.block_span() - divide_up(segment.length, unit.block_span());
  const auto most = static_cast<double>(steps);
  // Outside the unit it loses what one split does, and for each further split what a third adds to two.
  const auto outside = [&](std::size_t splits) {
    return follow(problem, lower(problem, OrderOfK(splits)), {}, false);
  };
  const Losses one = outside(1);
  const Losses two = outside(2);
  const Losses three = outside(3);
  const Loss further =
      three.inner + three.outer +
      Loss{-two.inner.relative - two.outer.relative, -two.inner.absolute - two.outer.absolute};
  once_ = block.products.times(1, most) + one.inner;
  repeated_ = ((problem.multiword ? block : block_loss(model, 1)).accumulator + further).times(most);
  if (!accumulator.is_integer() || problem.scales_each_chain())
    repeated_ += rounding_loss(floats).times(most);
  epilogue_ = one.outer;
  underflow_ = one.underflow + (three.underflow - two.underflow) * most;
}

ErrorBound Bounds::coefficients(double gain) const {
  const Loss all = own_order_.all() + Loss{0, own_order_.underflow};
  return {grown({all.relative, 0}, 1), grown(all, 0, gain)};
}

double Bounds::sum_of_squares(const Problem& problem) {
  const BlockLoss block = loss_of_block(problem, problem.k);
  return follow(problem, problem.plan, {squared(block.products), squared(block.accumulator)}, true, true)
      .all()
      .relative;
}

bool Bounds::may_overflow(const Terms& terms, double inner, double outer) const {
  const double amplified = underflow_ > 0 ? terms.amplitude + terms.gain * inner : 0;
  if (scales_partial_sums_) inner *= terms.gain;
  return !(inner <= inner_range_.limit && outer <= outer_range_.limit && amplified <= register_limit_);
}

double Bounds::of_output(const Terms& terms) const {
  Loss all = own_order_.all();
  all.absolute = all.absolute * terms.gain + own_order_.underflow * terms.amplitude;
  const double bound = grown(all, mass_of(terms.outer));
  const double inner = peak_of(terms.inner) + grown(own_order_.inner, mass_of(terms.inner));
  const bool overflows = may_overflow(terms, inner, peak_of(terms.outer) + bound) ||
                         !(std::fabs(terms.outer.sum) + terms.uncertainty + bound <= output_range_.limit);
  return overflows ? no_bound : rounded_up(bound + terms.conversion);
}

Enclosure Bounds::of_any_order(const Terms& terms) const {
  const auto radius = [&](const Magnitudes& sizes, double gain) {
    const double first = grown(once_, mass_of(sizes), gain);
    return first + grown(repeated_, peak_of(sizes) + first, gain);
  };
  const double inner = peak_of(terms.inner) + radius(terms.inner, 1);
  double error = radius(terms.outer, terms.gain);
  error += grown({epilogue_.relative, epilogue_.absolute + underflow_ * terms.amplitude},
                 mass_of(terms.outer) + error);
  const bool overflows = may_overflow(terms, inner, peak_of(terms.outer) + error);
  const bool clamped = (overflows && (inner_range_.clamps || outer_range_.clamps)) ||
                       (!std::isfinite(terms.outer.sum) && inner_range_.loses_infinities);
  return {terms.outer.sum, clamped ? no_bound : rounded_up(error + terms.uncertainty), overflows};
}

}  // namespace detail

ErrorBound error_bound(const Unit& unit, Index k, const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  validate(unit);
  validate(schedule);
  if (k < 0) detail::fail("k is ", k, "; it must not be negative");
  if (k > detail::longest_bounded_k)
    return error_bound(unit, detail::longest_bounded_k, schedule).relative == 0
               ? ErrorBound{}
               : ErrorBound{HUGE_VAL, HUGE_VAL};
  const detail::Problem problem = detail::problem_of_length(unit, k, schedule);
  if (problem.multiword && problem.multiword->kind != detail::MultiwordPlan::Kind::floats)
    return {HUGE_VAL, HUGE_VAL};
  return detail::Bounds(problem).coefficients(std::max(1.0, std::fabs(schedule.alpha)));
}

ErrorBound probabilistic_bound(const Unit& unit, Index k, const Schedule& schedule, double probability) {
  const detail::FloatEnvironment environment;
  if (!(probability > 0 && probability < 1))
    detail::fail("the probability is ", probability, "; it must lie between 0 and 1");
  const ErrorBound worst = error_bound(unit, k, schedule);
  if (k > detail::longest_bounded_k || std::isinf(worst.absolute)) return worst;
  const detail::Problem problem = detail::problem_of_length(unit, k, schedule);
  const double squares = detail::Bounds(problem).sum_of_squares(problem);
  if (squares >= 1) return worst;
  // Azuma and Hoeffding's inequality, for each of the k products and for C.
  const double deviations = std::sqrt(2 * std::log(2 * (static_cast<double>(k) + 1) / (1 - probability)));
  const double exponent = deviations * std::sqrt(squares) + squares / (1 - std::sqrt(squares));
  return {std::min(std::expm1(exponent), worst.relative), worst.absolute};
}

Matrix error_bounds(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  const detail::FloatEnvironment environment;
  const detail::BoundProduct product(unit, operands, schedule);
  const detail::Problem& problem = product.problem;
  const detail::Bounds bounds(problem);
  detail::TermReader reader(problem, /*with_conversion=*/true);
  Matrix result(f64, problem.shape);
  const detail::Tiles tiles(problem.shape, detail::TermReader::tile);
  detail::Steps steps(tiles.count());
  for (Index n = 0; n < tiles.count(); ++n) {
    steps.begin(n);
    const detail::Terms* terms = reader.terms_of(tiles[n]).data();
    tiles.for_each_output(
        n, [&](const Position& at) { result.set_code(at, std::bit_cast<Code>(bounds.of_output(*terms++))); });
  }
  return result;
}

}  // namespace tcnum
