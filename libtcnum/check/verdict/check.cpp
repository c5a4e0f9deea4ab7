#include "tcnum/check.hpp"

#include <mutex>
#include <tuple>

#include "check/given_result.hpp"
#include "check/verdict/clusters.hpp"
#include "check/verdict/judge.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "plan/bind.hpp"
#include "plan/tiles.hpp"
#include "support/float_environment.hpp"
#include "support/workers.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum {
namespace detail {
namespace {

/// The judgements so far. Neither their order nor how they are shared out changes the total.
class Judgements {
 public:
  explicit Judgements(const Shape& shape) : shape_(shape) {}

  void add(const Judgement& judgement) {
    const Discrepancy& found = judgement.discrepancy;
    (judgement.wrong ? wrong_ : rounded_).push_back(number_of(found.at));
    loose_ += judgement.loose ? 1 : 0;
    measured_ += found.ulps ? 1 : 0;
    total_ulps_ += found.ulps.value_or(0);
    max_ulps_ = std::max(max_ulps_, found.ulps.value_or(0));
    consider(judgement);
  }

  void merge(const Judgements& other) {
    wrong_.insert(wrong_.end(), other.wrong_.begin(), other.wrong_.end());
    rounded_.insert(rounded_.end(), other.rounded_.begin(), other.rounded_.end());
    loose_ += other.loose_;
    measured_ += other.measured_;
    total_ulps_ += other.total_ulps_;
    max_ulps_ = std::max(max_ulps_, other.max_ulps_);
    if (other.worst_) consider(*other.worst_);
  }

  CheckResult close(const Format& format, Index checked) {
    CheckResult result{Verdict::exact, format, shape_, checked};
    if (!worst_) return result;
    result.verdict = wrong_.empty() ? Verdict::rounding : Verdict::wrong;
    result.differing = std::ssize(wrong_) + std::ssize(rounded_);
    result.wrong = std::ssize(wrong_);
    result.loosely_bounded = loose_;
    result.max_ulps = max_ulps_;
    result.mean_ulps = static_cast<double>(total_ulps_) / static_cast<double>(std::max<Index>(measured_, 1));
    result.worst = worst_->discrepancy;
    std::vector<Index>& bad = wrong_.empty() ? rounded_ : wrong_;
    std::sort(bad.begin(), bad.end());
    result.clusters =
        find_clusters(shape_, bad, static_cast<double>(checked) / static_cast<double>(shape_.size()));
    return result;
  }

 private:
  Index number_of(const Position& at) const {
    return (at.batch * shape_.rows + at.row) * shape_.columns + at.column;
  }

  void consider(const Judgement& judgement) {
    const auto badness = [&](const Judgement& x) {
      return std::tuple(x.wrong, x.share, -number_of(x.discrepancy.at));
    };
    if (!worst_ || badness(judgement) > badness(*worst_)) worst_ = judgement;
  }

  Shape shape_;
  std::vector<Index> wrong_;
  std::vector<Index> rounded_;
  Index loose_ = 0;
  Index measured_ = 0;
  Uint128 total_ulps_ = 0;
  std::uint64_t max_ulps_ = 0;
  std::optional<Judgement> worst_;
};

/// One output from the n-th of equal stretches, so that none is drawn twice and no part is left out.
Position sampled_output(const Shape& shape, const Sample& sample, Index n) {
  const auto start = [&](Index stretch) {
    return static_cast<Index>(Uint128(stretch) * Uint128(shape.size()) / Uint128(sample.size));
  };
  const auto length = static_cast<std::uint64_t>(start(n + 1) - start(n));
  return shape.position(start(n) +
                        static_cast<Index>(mix(sample.seed, static_cast<std::uint64_t>(n)) % length));
}

/// `visit(job, compare)` calls `compare(position, expected)` for each output of a job.
Judgements judge_jobs(const Problem& problem, const GivenResult& actual, Index jobs,
                      const Execution& execution, const auto& visit) {
  Judgements all(problem.shape);
  std::mutex mutex;
  share_jobs(jobs, execution, [&](const auto& next_job) {
    Judgements own(problem.shape);
    Judge judge(problem);
    const auto compare = [&](const Position& at, Code expected) {
      if (const Code code = actual.code(at); code != expected) own.add(judge.judge(at, expected, code));
    };
    for (Index job = next_job(); job >= 0; job = next_job()) visit(job, compare);
    const std::lock_guard lock(mutex);
    all.merge(own);
  });
  return all;
}

}  // namespace
}  // namespace detail

CheckResult check(const MatrixView& actual, const Unit& unit, const Operands& operands,
                  const Schedule& schedule, const Sample& sample, const Execution& execution) {
  if (sample.size < 0)
    detail::fail("the sample's size is ", sample.size, "; it must be positive, or 0 for all");
  if (execution.cuda.device_memory)
    detail::fail("check reads host memory; copy the operands and the result there");
  const detail::FloatEnvironment environment;
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(actual.format);
  const detail::BoundProduct product(unit, operands, storing);
  const detail::Problem& problem = product.problem;
  const detail::GivenResult given(actual, problem.shape, storing.out);

  if (sample.size > 0 && sample.size < problem.shape.size()) {
    const auto visit = [&](Index n, const auto& compare) {
      const Position at = detail::sampled_output(problem.shape, sample, n);
      compare(at, detail::observe_output(problem, at, nullptr));
    };
    return detail::judge_jobs(problem, given, sample.size, execution, visit).close(problem.out, sample.size);
  }
  const Matrix expected = matmul(unit, product.stored.get(), storing, execution);
  const detail::Tiles tiles(problem.shape, detail::TermReader::tile(problem.k));
  const auto visit = [&](Index n, const auto& compare) {
    tiles.for_each_output(n, [&](const Position& at) { compare(at, expected.code(at)); });
  };
  return detail::judge_jobs(problem, given, tiles.count(), execution, visit)
      .close(problem.out, problem.shape.size());
}

}  // namespace tcnum
