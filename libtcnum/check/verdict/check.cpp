#include "tcnum/check.hpp"

#include <mutex>

#include "check/given_result.hpp"
#include "check/verdict/judgements.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "plan/bind.hpp"
#include "plan/tiles.hpp"
#include "support/float_environment.hpp"
#include "support/workers.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum {
namespace detail {
namespace {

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
