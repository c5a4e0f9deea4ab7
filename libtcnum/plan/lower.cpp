// Every rule of docs/reference/schedules.md, stated once.
#include <algorithm>
#include <utility>

#include "plan/problem.hpp"
#include "plan/reduction.hpp"

namespace tcnum::detail {
namespace {

using Split = std::span<const OrderedSegment>;
using Value = Scaled::Value;
using Constant = Scaled::Constant;

/// The segments, cut after each that has the mark.
std::vector<Split> cut_at(Split segments, bool OrderedSegment::*mark) {
  std::vector<Split> parts;
  for (auto first = segments.begin(), segment = first; segment != segments.end(); ++segment) {
    if ((*segment).*mark) parts.emplace_back(std::exchange(first, segment + 1), segment + 1);
  }
  return parts;
}

/// Whether rounding to `to` leaves every value of `from` as it is, the special ones included.
bool keeps_all(const Format& to, const Format& from) {
  return to == from || (to.encoding == from.encoding && holds(to, from));
}

Index lines_of(const std::optional<BlockScales>& scales) { return scales ? scales->layout.lines : 0; }

class Lowering {
 public:
  Lowering(const Problem& problem, const OrderOfK& order)
      : problem_(problem),
        order_(order),
        accumulator_(problem.model().accumulation.format),
        // Scales make an integer unit's sums fractional.
        registers_(
            register_format(problem.scales_each_chain() && accumulator_.is_integer() ? f32 : accumulator_)) {}

  Plan take() {
    plan_.steps.reserve(3 * order_.size() + 4);
    const std::vector<Split> splits = cut_at(order_, &OrderedSegment::ends_split);
    is_serial_ = problem_.partials.reduction == Reduction::serial && splits.size() > 1;
    if ((is_serial_ || splits.size() == 1) && adds_to_zero()) {
      start(false);
      is_serial_ = true;
    }
    is_serial_ ? reduce_serially(splits) : reduce(splits);
    if (problem_.epilogue.order == EpilogueOrder::late_bias) add_bias();
    store();
    return std::move(plan_);
  }

 private:
  /// In place of a C that it does not read, cuBLAS's emulation adds +0.
  bool adds_to_zero() const {
    return problem_.multiword && problem_.multiword->scheme == MultiwordScheme::cublas_fp64 &&
           !problem_.chain_c && !problem_.epilogue.c && !problem_.epilogue.bias;
  }

  void reduce(const std::vector<Split>& splits) {
    const Partials& partials = problem_.partials;
    const auto push = [&](Index split) {
      sum_split(splits[split]);
      if (partials.format) round(*partials.format);
    };
    const auto add = [&] {
      combine({Action::add, registers_});
      if (partials.format && partials.reduction == Reduction::in_place) round(*partials.format);
    };
    add_up(partials.reduction, std::ssize(splits), push, add, partials.planned);
    add_addends();
  }

  /// As CUTLASS does: a later split's epilogue takes the stored total as its C, with a beta of 1.
  void reduce_serially(const std::vector<Split>& splits) {
    const Format format = problem_.partials.format.value_or(problem_.out);
    for (const Split& split : splits) {
      sum_split(split);
      stack_.size() == 1 ? add_addends() : add_to_total(apply_vector_scales());
      if (format != problem_.out)
        round(format);
      else if (&split != &splits.back())
        round(format, problem_.out_conversion, false, split.front().begin);
    }
  }

  void add_to_total(Scaled sum) {
    sum.value = Value::above;
    if (sum.factor_count() == 0 && epilogue_registers() == registers_)
      return combine({Action::add, registers_});
    combine({.action = Action::multiply_add, .format = epilogue_registers(), .x = sum, .in_epilogue = true});
  }

  void sum_split(Split split) {
    const std::vector<Split> lanes = cut_at(split, &OrderedSegment::ends_lane);
    const auto push = [&](Index lane) { sum_lane(lanes[lane]); };
    add_up(problem_.partials.of_lanes, std::ssize(lanes), push, [&] { combine({Action::add, registers_}); });
  }

  /// Pushes the sum of a lane's chains.
  void sum_lane(Split lane) {
    const std::size_t below = stack_.size();
    if (problem_.scales_each_chain()) start(false);
    for (auto segment = lane.begin(); segment != lane.end();) {
      const Index k = std::min(segment->begin, problem_.k - 1);
      start(problem_.chain_c && &*segment == order_.data());
      do {
        emit({.action = Action::chain, .format = accumulator_, .segment = *segment});
      } while (!(segment++)->ends_chain);
      if (problem_.scales_each_chain()) {
        promote_scaled(k);
      } else if (stack_.size() > below + 1) {
        combine({Action::add, registers_});
      }
    }
  }

  void promote_scaled(Index k) {
    Scaled chain{Value::above, Constant::one, problem_.a_scale.has_value(), problem_.b_scale.has_value()};
    // No two outputs share both scales, so cuBLAS does not form their product.
    if (lines_of(problem_.a_scale) == 1 && lines_of(problem_.b_scale) == 1) {
      emit({Action::scale, registers_, {.a_scale = true}, {}, {k}});
      chain.a_scale = false;
    }
    combine({Action::multiply_add, registers_, chain, {}, {k}});
  }

  /// Applies the scales of rows and columns to the sum, and gives it with the factors that are left.
  Scaled apply_vector_scales() {
    Scaled sum{Value::own, problem_.epilogue.alpha != 1 ? Constant::alpha : Constant::one};
    if (problem_.scales_each_chain()) return sum;
    if (lines_of(problem_.a_scale) + lines_of(problem_.b_scale) == 0)
      return {sum.value, sum.constant, problem_.a_scale.has_value(), problem_.b_scale.has_value()};
    if (problem_.b_scale) scale({.b_scale = true});
    if (problem_.a_scale) scale({.a_scale = true});
    return sum;
  }

  void add_addends() {
    add_c();
    if (problem_.epilogue.order != EpilogueOrder::late_bias) add_bias();
  }

  void add_c() {
    const Epilogue& epilogue = problem_.epilogue;
    const Scaled sum = apply_vector_scales();
    const Scaled c{Value::c, epilogue.beta != 1 ? Constant::beta : Constant::one};
    if (!epilogue.c) {
      if (sum.factor_count() > 0) scale(sum);
    } else if (epilogue.order == EpilogueOrder::fused_beta && sum.factor_count() + c.factor_count() > 0) {
      multiply_add(c, sum);
    } else if (epilogue.order == EpilogueOrder::late_c) {
      store_and_reload(sum);
      multiply_add({}, c);
    } else {
      multiply_add(sum, c);
    }
  }

  void add_bias() {
    if (!problem_.epilogue.bias) return;
    if (problem_.epilogue.order == EpilogueOrder::late_bias) store_and_reload({});
    multiply_add({}, {Value::bias});
  }

  void store_and_reload(const Scaled& sum) {
    if (sum.factor_count() > 0 || !keeps_all(epilogue_registers(), stack_.back())) scale(sum);
    round(problem_.out, {Rounding::rne, problem_.out_conversion.overflow}, true);
  }

  void store() {
    const Model& model = problem_.model();
    const auto is_chain = [](const PlanStep& step) { return step.action <= Action::chain; };
    const bool untouched = std::all_of(plan_.steps.begin(), plan_.steps.end(), is_chain) &&
                           !problem_.partials.format && problem_.out == accumulator_;
    const Conversion& how = problem_.out_conversion;
    plan_.constants = {
        problem_.epilogue.alpha, problem_.epilogue.beta, how.seed, {}, problem_.inputs.keys.origin};
    if (!untouched) {
      plan_.constants.nan = model.nans.invalid ? convert(accumulator_, *model.nans.invalid, problem_.out)
                                               : default_nan(problem_.out);
    }
    emit({.action = Action::store,
          .format = problem_.out,
          .rounding = keeps_all(problem_.out, stack_.back()) ? Rounding::rne : how.rounding,
          .overflow = how.overflow});
  }

  /// An integer sum stays one only if nothing fractional can meet it.
  Format epilogue_registers() const {
    const Epilogue& epilogue = problem_.epilogue;
    const auto whole = [](const std::optional<MatrixView>& view) {
      return !view || view->format.is_integer();
    };
    const bool integers = epilogue.alpha == 1 && (epilogue.beta == 1 || !epilogue.c) &&
                          !problem_.has_scales() && whole(epilogue.c) && whole(epilogue.bias) &&
                          (!is_serial_ || problem_.partials.format.value_or(problem_.out).is_integer());
    return accumulator_.is_integer() && !integers ? f32 : registers_;
  }

  void start(bool from_c) {
    stack_.emplace_back();
    plan_.depth = std::max(plan_.depth, static_cast<int>(stack_.size()));
    emit({Action::start, accumulator_, {from_c ? Value::c : Value::own}});
  }

  void scale(const Scaled& x) {
    emit({.action = Action::scale, .format = epilogue_registers(), .x = x, .in_epilogue = true});
  }

  void multiply_add(const Scaled& x, const Scaled& y) {
    emit({.action = Action::multiply_add,
          .format = epilogue_registers(),
          .x = x,
          .y = y,
          .in_epilogue = true});
  }

  void round(const Format& format, const Conversion& how = {}, bool in_epilogue = false, Index k = 0) {
    if (keeps_all(format, stack_.back()) && how.overflow != Overflow::saturate) return;
    emit({Action::round, format, {}, {}, {k}, how.rounding, how.overflow, in_epilogue});
  }

  /// Emits a step that joins the top value into the one below.
  void combine(const PlanStep& step) {
    stack_.pop_back();
    emit(step);
  }

  void emit(PlanStep step) {
    step.level = static_cast<std::uint8_t>(stack_.size() - 1);
    stack_.back() = step.format;
    plan_.steps.push_back(step);
  }

  const Problem& problem_;
  const OrderOfK& order_;
  Format accumulator_;
  Format registers_;
  std::vector<Format> stack_;  ///< The format of each value.
  bool is_serial_ = false;
  Plan plan_;
};

}  // namespace

Plan lower(const Problem& problem, const OrderOfK& order) { return Lowering(problem, order).take(); }

}  // namespace tcnum::detail
