#include "analysis/identify/screening.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/identify/schedules.hpp"
#include "gemm/bind.hpp"
#include "gemm/sparse.hpp"

namespace tcnum::detail {
namespace {

bool same_plan(const Plan& x, const Plan& y) {
  return std::equal(x.begin(), x.end(), y.begin(), y.end(), [](const Segment& p, const Segment& q) {
    return p.begin == q.begin && p.length == q.length && p.padded == q.padded;
  });
}

class Screener {
 public:
  Screener(const SuspectFamily& family, const Schedule& known, const GivenResult& actual,
           const Hurdles& hurdles, const Execution& execution)
      : family_(family),
        hurdles_(hurdles),
        shortest_(std::min_element(family.members.begin(), family.members.end(),
                                   [](const Suspect& x, const Suspect& y) { return x.unit.k < y.unit.k; })
                      ->unit),
        stored_(shortest_, family.operands, known),
        plain_(bind(shortest_, stored_.get(), known)),
        trial_(plain_.inputs, actual, hurdles.window.shape, execution),
        uses_window_(Trial::is_fast(shortest_, execution)) {}

  Screening run(const Schedule& known) {
    const bool is_baseline = family_.members.front().row == nullptr;
    // Unlikely units are many: those that need a cast, and those with a narrower accumulator than the output.
    const Format& accumulator = shortest_.model.accumulation.format;
    const bool likely = !family_.needs_cast && accumulator.bits() >= std::min(plain_.out.bits(), 32);
    for (const Schedule& order :
         is_baseline ? std::vector{known} : orders_of_k(known, shortest_, plain_.k, likely)) {
      trial_.forget();
      try_order(order, order == known);
    }
    std::stable_sort(near_misses_.begin(), near_misses_.end(),
                     [](const auto& x, const auto& y) { return x.first > y.first; });
    near_misses_.resize(std::min<std::size_t>(near_misses_.size(), 4));
    for (auto& [passed, lead] : near_misses_) result_.fallen.push_back(std::move(lead));
    return std::move(result_);
  }

 private:
  /// Members whose k gives them the same plan.
  struct Party {
    Problem problem;
    std::vector<int> lengths;
  };

  std::vector<Party> parties_under(const Schedule& order) const {
    std::vector<Party> parties;
    std::vector<int> seen;
    for (const Suspect& member : family_.members) {
      if (std::count(seen.begin(), seen.end(), member.unit.k) > 0) continue;
      seen.push_back(member.unit.k);
      try {
        Problem problem = bind(member.unit, stored_.get(), order);
        const auto same = std::find_if(parties.begin(), parties.end(), [&](const Party& party) {
          return same_plan(party.problem.plan, problem.plan);
        });
        (same != parties.end() ? *same : parties.emplace_back(Party{std::move(problem), {}}))
            .lengths.push_back(member.unit.k);
      } catch (const Error&) {
        continue;  // The order cuts through a sparse group or a scale's block.
      }
    }
    return parties;
  }

  void try_order(const Schedule& order, bool is_plain) {
    for (const Party& party : parties_under(order)) {
      for (const Schedule& placed : places_of_c(party.problem, order)) {
        Problem problem =
            placed == order ? party.problem : bind(party.problem.inputs.unit, stored_.get(), placed);
        const Index promote_every = problem.schedule.promote_every;
        for (const Schedule& schedule : finishes(problem, placed)) {
          problem.schedule = schedule;
          problem.schedule.promote_every = promote_every;
          try_problem(problem, party, schedule, is_plain && schedule == order);
        }
      }
    }
  }

  void try_problem(const Problem& problem, const Party& party, const Schedule& schedule, bool is_plain) {
    ++result_.tried;
    const auto passes = [&](const Window& window) { return trial_.compare(problem, window).differing == 0; };
    const auto failed = std::find_if_not(hurdles_.probes.begin(), hurdles_.probes.end(), passes);
    const Index passed = failed - hurdles_.probes.begin();
    if (passed == 0 && !is_plain) return;

    Lead lead{&family_, {}, schedule, uses_window_ && hurdles_.window.shape == problem.shape};
    for (const Suspect& member : family_.members) {
      if (std::count(party.lengths.begin(), party.lengths.end(), member.unit.k) > 0)
        lead.members.push_back(&member);
    }
    if (failed == hurdles_.probes.end() && (!uses_window_ || passes(hurdles_.window))) {
      result_.standing.push_back(std::move(lead));
    } else if (is_plain) {
      result_.fallen.push_back(std::move(lead));
    } else {
      near_misses_.emplace_back(passed, std::move(lead));
    }
  }

  const SuspectFamily& family_;
  const Hurdles& hurdles_;
  const Unit& shortest_;
  StoredOperands stored_;
  Problem plain_;
  Trial trial_;
  bool uses_window_;
  Screening result_;
  std::vector<std::pair<Index, Lead>> near_misses_;
};

}  // namespace

Hurdles::Hurdles(const GivenResult& actual, Index k) {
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

Screening screen(const SuspectFamily& family, const Schedule& known, const GivenResult& actual,
                 const Hurdles& hurdles, const Execution& execution) {
  std::optional<Screener> screener;
  try {
    screener.emplace(family, known, actual, hurdles, execution);
  } catch (const Error& error) {
    return {{}, {}, 0, error.what()};
  }
  return screener->run(known);
}

}  // namespace tcnum::detail
