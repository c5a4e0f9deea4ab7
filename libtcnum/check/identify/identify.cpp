#include "tcnum/identify.hpp"

#include <deque>

#include "check/identify/screening.hpp"
#include "plan/bind.hpp"
#include "plan/sparse.hpp"
#include "plan/tiles.hpp"
#include "support/float_environment.hpp"
#include "support/workers.hpp"

namespace tcnum {
namespace detail {
namespace {

BoundProduct bind_hypothesis(const Hypothesis& hypothesis) {
  return {hypothesis.members.front()->unit, hypothesis.family->operands, hypothesis.schedule};
}

void sort_by_simplicity(std::vector<Hypothesis>& hypotheses) {
  std::vector<std::pair<std::size_t, std::size_t>> ranks;
  for (const Hypothesis& hypothesis : hypotheses) {
    const std::size_t cast = hypothesis.family->needs_cast ? 4 : 0;
    ranks.emplace_back(to_options(hypothesis.schedule).size() + cast, ranks.size());
  }
  std::sort(ranks.begin(), ranks.end());
  std::vector<Hypothesis> sorted;
  for (const auto& [words, place] : ranks) sorted.push_back(std::move(hypotheses[place]));
  hypotheses = std::move(sorted);
}

/// The search for one format of the output.
class Identifier {
 public:
  Identifier(const GivenResult& actual, Index k, const Clues& clues, const Execution& execution)
      : actual_(actual),
        clues_(clues),
        execution_(execution),
        k_(std::max<Index>(k, 1)),
        first_outputs_(actual, k),
        tiles_(actual.shape(), largest_tile) {}

  Identification run(const std::vector<UnitFamily>& families, Orders orders) {
    Screening screened = screen_all(families, orders);
    if (screened.tried == 0) throw Error(screened.refusal);
    Identification found{.outputs = actual_.shape().size(), .tried = screened.tried};
    sort_by_simplicity(screened.passed);
    constexpr Index always_confirmed = 8;
    constexpr Index most_kept = 16;
    Index kept = 0;
    for (const Hypothesis& hypothesis : screened.passed) {
      if (!hypothesis.confirmed && spent_ > clues_.budget && whole_runs_ >= always_confirmed) {
        ++found.unconfirmed;
      } else if (hypothesis.confirmed || confirm(hypothesis)) {
        found.matches.push_back(make_candidate(hypothesis.members, hypothesis.schedule));
      } else if (kept++ < most_kept) {
        screened.rejected.push_back(hypothesis);
      }
    }
    if (found.matches.empty()) found.nearest = nearest_of(std::move(screened.rejected));
    return found;
  }

 private:
  static constexpr Shape largest_tile{1, 128, 128};

  Screening screen_all(const std::vector<UnitFamily>& families, Orders orders) const {
    std::vector<std::pair<const UnitFamily*, Schedule>> jobs;
    for (const UnitFamily& family : families) {
      for (const std::optional<Rounding>& conversion : family.conversions) {
        Schedule& known = jobs.emplace_back(&family, clues_.known).second;
        known.convert = conversion;
        known.out = actual_.format();
      }
    }
    std::vector<Screening> each(jobs.size());
    share_jobs(std::ssize(jobs), execution_, [&](const auto& next_job) {
      for (Index n = next_job(); n >= 0; n = next_job())
        each[n] =
            screen(*jobs[n].first, jobs[n].second, clues_.fixed, orders, actual_, first_outputs_, execution_);
    });
    Screening all;
    for (Screening& one : each) {
      std::move(one.passed.begin(), one.passed.end(), std::back_inserter(all.passed));
      std::move(one.rejected.begin(), one.rejected.end(), std::back_inserter(all.rejected));
      all.tried += one.tried;
      if (all.refusal.empty()) all.refusal = one.refusal;
    }
    return all;
  }

  /// In the tiles from `first` on. If `only_any`, it stops soon after the first.
  Index count_differing(const Problem& problem, Index first, bool only_any) const {
    std::atomic<Index> differing = 0;
    if (first == tiles_.count()) return 0;
    share_jobs(tiles_.count() - first, execution_, [&](const auto& next_job) {
      Trial trial(problem.inputs.unit, actual_, largest_tile, execution_);
      for (Index n = next_job(); n >= 0 && !(only_any && differing > 0); n = next_job())
        differing += trial.compare(problem, tiles_[first + n]).differing;
    });
    return differing;
  }

  bool confirm(const Hypothesis& hypothesis) {
    const BoundProduct bound = bind_hypothesis(hypothesis);
    const Problem& problem = bound.problem;
    // The budget counts a product on the reference as the fast ones that would take as long.
    constexpr Index slowness = 200;
    const Index price = k_ * (Trial::is_fast(problem.inputs.unit, execution_) ? 1 : slowness);
    Trial trial(problem.inputs.unit, actual_, largest_tile, execution_);

    // An output that refuted one candidate lies near a rounding's boundary, and tends to refute the next.
    for (const Position& at : counterexamples_) {
      spent_ += k_ * slowness;
      if (trial.compare(problem, {at}).differing > 0) return false;
    }
    spent_ += price * tiles_[0].shape.size();
    if (const std::optional<Position> counterexample = trial.compare(problem, tiles_[0]).first) {
      counterexamples_.push_front(*counterexample);
      if (counterexamples_.size() > 16) counterexamples_.pop_back();
      return false;
    }
    spent_ += price * (actual_.shape().size() - tiles_[0].shape.size());
    ++whole_runs_;
    return count_differing(problem, 1, true) == 0;
  }

  std::vector<Candidate> nearest_of(std::vector<Hypothesis> hypotheses) const {
    sort_by_simplicity(hypotheses);
    std::vector<std::tuple<Index, double, Index>> ranks(hypotheses.size());
    share_jobs(std::ssize(hypotheses), execution_, [&](const auto& next_job) {
      for (Index n = next_job(); n >= 0; n = next_job()) {
        const BoundProduct bound = bind_hypothesis(hypotheses[n]);
        const Distance distance =
            Trial(bound.problem.inputs.unit, actual_, first_outputs_.window.shape, execution_)
                .compare(bound.problem, first_outputs_.window);
        ranks[n] = {distance.differing, distance.error, n};
      }
    });
    std::sort(ranks.begin(), ranks.end());
    ranks.resize(std::min<std::size_t>(ranks.size(), 3));
    std::vector<Candidate> nearest;
    for (const auto& [differing, error, n] : ranks) {
      nearest.push_back(make_candidate(hypotheses[n].members, hypotheses[n].schedule));
      nearest.back().differing = count_differing(bind_hypothesis(hypotheses[n]).problem, 0, false);
    }
    std::stable_sort(nearest.begin(), nearest.end(),
                     [](const Candidate& x, const Candidate& y) { return x.differing < y.differing; });
    return nearest;
  }

  const GivenResult& actual_;
  const Clues& clues_;
  const Execution& execution_;
  Index k_;
  FirstOutputs first_outputs_;
  Tiles tiles_;
  std::deque<Position> counterexamples_;
  Index spent_ = 0;
  Index whole_runs_ = 0;
};

/// The result's own format, and then any narrower one that it may have been saved from.
std::vector<Format> output_formats(const MatrixView& actual, const Schedule& known) {
  if (known.out) return {*known.out};
  std::vector<Format> formats{actual.format};
  for (const Format& narrow : {f32, f16, bf16}) {
    if (!actual.format.is_integer() && narrow.bits() < actual.format.bits() && fits(actual, narrow))
      formats.push_back(narrow);
  }
  return formats;
}

}  // namespace
}  // namespace detail

Identification identify(const MatrixView& actual, const Operands& operands, const Clues& clues,
                        const Execution& execution) {
  if (execution.cuda.device_memory)
    detail::fail("identify reads host memory; copy the operands and the result there");
  const detail::FloatEnvironment environment;
  const ProgressScope scope(execution.progress);
  validate(clues.known);
  // Shapes depend on the unit only through its sparsity.
  Unit any(Model{}, 32, operands.a_index ? Sparsity::two_of_four : Sparsity::dense);
  for (const Sparsity sparsity : {Sparsity::one_of_two, Sparsity::four_of_eight}) {
    const Unit other(Model{}, 32, sparsity);
    if (operands.a_index && operands.a.shape.columns == detail::stored_columns(other, operands.b.shape.rows))
      any = other;
  }
  const Shape shape = result_shape(any, operands);
  if (detail::GivenResult(actual, shape, {}).shape().size() == 0)
    detail::fail("the result is ", shape, ", and so empty: there is nothing to identify");

  Identification best;
  Index tried = 0;
  for (const detail::Orders orders : {detail::Orders::usual, detail::Orders::rarer}) {
    // Any GPU has CUDA cores or the like, which the baseline fma stands for.
    const bool on_cores = orders == detail::Orders::rarer || clues.a == f32 || clues.a == f64;
    const auto families = detail::find_families(operands, clues, clues.gpus.empty() || on_cores);
    for (const Format& out : detail::output_formats(actual, clues.known)) {
      const detail::GivenResult given(actual, shape, out);
      Identification found =
          detail::Identifier(given, operands.b.shape.rows, clues, execution).run(families, orders);
      found.tried = tried += found.tried;
      if (!found.matches.empty() || found.unconfirmed > 0) return found;
      if (!found.nearest.empty() &&
          (best.nearest.empty() || found.nearest.front().differing < best.nearest.front().differing))
        best = std::move(found);
    }
  }
  best.tried = tried;
  return best;
}

}  // namespace tcnum
