#include "check/identify/screening.hpp"

#include <algorithm>
#include <cmath>

#include "check/identify/schedules.hpp"
#include "plan/bind.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

class Screener {
 public:
  Screener(const UnitFamily& family, const Schedule& known, const GivenResult& actual,
           const FirstOutputs& first_outputs, const Execution& execution)
      : family_(family),
        first_outputs_(first_outputs),
        shortest_(std::min_element(family.members.begin(), family.members.end(),
                                   [](const NamedUnit& x, const NamedUnit& y) { return x.unit.k < y.unit.k; })
                      ->unit),
        stored_(shortest_, family.operands, known),
        plain_(bind(shortest_, stored_.get(), known)),
        trial_(shortest_, actual, first_outputs.window.shape, execution),
        uses_window_(Trial::is_fast(shortest_, execution)) {}

  Screening run(const Schedule& known, std::span<const std::string> fixed, Orders orders) {
    for (const Field& field : fields(known)) {
      const auto names_it = [&](const std::string& name) { return keyword_of(name) == field.name; };
      if (std::ranges::any_of(fixed, names_it)) fixed_.push_back(field);
    }
    const bool is_baseline = family_.members.front().row == nullptr;
    // Unlikely units are many: those that need a cast, and those with a narrower accumulator than the output.
    const Format& accumulator = shortest_.model.accumulation.format;
    const bool likely = !family_.needs_cast && accumulator.bits() >= std::min(plain_.out.bits(), 32);
    std::vector<Schedule> tried{known};
    if (orders == Orders::usual && !is_baseline) tried = orders_of_k(known, shortest_, plain_.k, likely);
    // Only NVIDIA's library is known this well.
    const NamedUnit& first = family_.members.front();
    if (orders == Orders::rarer && likely &&
        (is_baseline ? first.unit.k == 1
                     : find_architecture(first.row->architecture).vendor == Vendor::nvidia))
      tried = library_orders(known, shortest_, plain_.k);
    for (const Schedule& order : tried) {
      trial_.forget();
      try_order(order, order == known);
    }
    std::stable_sort(near_misses_.begin(), near_misses_.end(),
                     [](const auto& x, const auto& y) { return x.first > y.first; });
    near_misses_.resize(std::min<std::size_t>(near_misses_.size(), 4));
    for (auto& [agreeing, hypothesis] : near_misses_) result_.rejected.push_back(std::move(hypothesis));
    return std::move(result_);
  }

 private:
  /// Members whose k gives them the same order.
  struct EqualOrders {
    Problem problem;
    std::vector<int> lengths;
  };

  std::vector<EqualOrders> groups_under(const Schedule& order) const {
    std::vector<EqualOrders> groups;
    std::vector<int> seen;
    for (const NamedUnit& member : family_.members) {
      if (std::count(seen.begin(), seen.end(), member.unit.k) > 0) continue;
      seen.push_back(member.unit.k);
      try {
        Problem problem = bind(member.unit, stored_.get(), order);
        const auto same = std::find_if(groups.begin(), groups.end(), [&](const EqualOrders& group) {
          return group.problem.order == problem.order;
        });
        (same != groups.end() ? *same : groups.emplace_back(EqualOrders{std::move(problem), {}}))
            .lengths.push_back(member.unit.k);
      } catch (const Cancelled&) {
        throw;
      } catch (const Error&) {
        continue;  // The order cuts through a sparse group or a scale's block.
      }
    }
    return groups;
  }

  bool keeps_fixed_fields(const Schedule& schedule) const {
    const std::vector<Field> own = fixed_.empty() ? fixed_ : fields(schedule);
    return std::ranges::all_of(fixed_,
                               [&](const Field& field) { return std::ranges::count(own, field) > 0; });
  }

  void try_order(const Schedule& order, bool is_plain) {
    if (!keeps_fixed_fields(order)) return;
    for (const EqualOrders& group : groups_under(order)) {
      std::vector<std::vector<PlanStep>> tried;
      for (const Schedule& schedule : finishes(group.problem, order)) {
        if (!keeps_fixed_fields(schedule)) continue;
        Problem problem = apply_schedule(group.problem.inputs, group.problem.shape, stored_.get(), schedule);
        if (std::ranges::find(tried, problem.plan.steps) != tried.end()) continue;
        try_problem(problem, group, schedule, is_plain && schedule == order);
        tried.push_back(std::move(problem.plan.steps));
      }
    }
  }

  void try_problem(const Problem& problem, const EqualOrders& group, const Schedule& schedule,
                   bool is_plain) {
    ++result_.tried;
    const auto passes = [&](const Window& window) { return trial_.compare(problem, window).differing == 0; };
    const auto failed = std::find_if_not(first_outputs_.probes.begin(), first_outputs_.probes.end(), passes);
    const Index agreeing = failed - first_outputs_.probes.begin();
    if (agreeing == 0 && !is_plain) return;

    Hypothesis hypothesis{
        &family_, {}, schedule, uses_window_ && first_outputs_.window.shape == problem.shape};
    for (const NamedUnit& member : family_.members) {
      if (std::count(group.lengths.begin(), group.lengths.end(), member.unit.k) > 0)
        hypothesis.members.push_back(&member);
    }
    if (failed == first_outputs_.probes.end() && (!uses_window_ || passes(first_outputs_.window))) {
      result_.passed.push_back(std::move(hypothesis));
    } else if (is_plain) {
      result_.rejected.push_back(std::move(hypothesis));
    } else {
      near_misses_.emplace_back(agreeing, std::move(hypothesis));
    }
  }

  const UnitFamily& family_;
  const FirstOutputs& first_outputs_;
  const Unit& shortest_;
  StoredOperands stored_;
  Problem plain_;
  Trial trial_;
  bool uses_window_;
  std::vector<Field> fixed_;
  Screening result_;
  std::vector<std::pair<Index, Hypothesis>> near_misses_;
};

}  // namespace

FirstOutputs::FirstOutputs(const GivenResult& actual, Index k) {
  // The smallest outputs have cancelled the most, so their last bits tell the most of the order.
  const Shape& shape = actual.shape();
  const Index step = shape.size() / 65536 | 1;
  std::vector<std::pair<double, Index>> sizes;
  for (Index n = 0; n < shape.size(); n += step) {
    const double size = std::fabs(to_double(actual.format(), actual.code(shape.position(n))));
    sizes.emplace_back(size > 0 ? size : HUGE_VAL, n);
  }
  const Index count = std::min<Index>(3, std::ssize(sizes));
  std::partial_sort(sizes.begin(), sizes.begin() + count, sizes.end());
  for (Index i = 0; i < count; ++i) probes.push_back({shape.position(sizes[i].second)});

  const Index columns = std::min<Index>(shape.columns, 32);
  const Index rows =
      std::min(shape.rows, std::clamp<Index>((1 << 20) / columns / std::max<Index>(k, 1), 4, 32));
  const Position& first = probes.front().origin;
  window = {
      {first.batch, std::min(first.row, shape.rows - rows), std::min(first.column, shape.columns - columns)},
      {1, rows, columns}};
}

Screening screen(const UnitFamily& family, const Schedule& known, std::span<const std::string> fixed,
                 Orders orders, const GivenResult& actual, const FirstOutputs& first_outputs,
                 const Execution& execution) {
  std::optional<Screener> screener;
  try {
    screener.emplace(family, known, actual, first_outputs, execution);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    return {{}, {}, 0, error.what()};
  }
  return screener->run(known, fixed, orders);
}

}  // namespace tcnum::detail
