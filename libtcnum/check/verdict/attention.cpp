#include "check/bound/attention.hpp"

#include <cmath>
#include <mutex>

#include "check/given_result.hpp"
#include "check/verdict/judgements.hpp"
#include "support/float_environment.hpp"
#include "support/workers.hpp"

namespace tcnum {
namespace detail {
namespace {

Judgement judge_output(const Format& format, const AttentionEnclosure& row, const Position& at, Code expected,
                       Code actual) {
  const double centre = row.centres[at.column];
  const double radius = row.radii[at.column];
  Judgement verdict{{at, expected, actual, ulps_between(format, expected, actual), -HUGE_VAL, HUGE_VAL}};
  verdict.loose = !(radius <= std::max(row.typical[at.column], std::fabs(centre)));
  if (std::isinf(radius)) return verdict;
  // The last rounding is monotonic, so it is applied to the two ends.
  const auto stored = [&](double end) {
    const double rounded = to_double(format, from_double(format, end));
    return std::isnan(rounded) ? std::copysign(HUGE_VAL, end) : rounded;
  };
  Discrepancy& found = verdict.discrepancy;
  found.least = stored(centre - radius);
  found.most = stored(centre + radius);
  const double value = to_double(format, actual);
  verdict.wrong = !(found.least <= value && value <= found.most);
  verdict.loose &= !verdict.wrong;
  const double share = std::fabs(value - centre) / std::max(found.most - centre, centre - found.least);
  verdict.share = !std::isnan(share) ? share : verdict.wrong ? HUGE_VAL : 0;
  return verdict;
}

}  // namespace
}  // namespace detail

CheckResult check_attention(const MatrixView& actual, const Unit& unit, const AttentionOperands& operands,
                            const AttentionSchedule& schedule, const Execution& execution) {
  const detail::FloatEnvironment environment;
  const detail::AttentionProblem problem(unit, operands, schedule);
  const Shape& shape = problem.shape;
  const detail::GivenResult given(actual, shape, actual.format);
  Matrix expected(actual.format, shape);
  attention_into(expected.mutable_view(), {}, unit, operands, schedule, execution);

  const detail::AttentionBounds bounds(problem);
  detail::Judgements all(shape, actual.format);
  std::mutex mutex;
  detail::share_jobs(shape.batches * shape.rows, execution, [&](const auto& next_job) {
    detail::Judgements own(shape, actual.format);
    for (Index job = next_job(); job >= 0; job = next_job()) {
      std::optional<detail::AttentionEnclosure> row;
      for (Position at{job / shape.rows, job % shape.rows, 0}; at.column < shape.columns; ++at.column) {
        if (given.code(at) == expected.code(at)) continue;
        if (!row) row = bounds.of({at.batch, at.row});
        own.add(detail::judge_output(actual.format, *row, at, expected.code(at), given.code(at)));
      }
    }
    const std::lock_guard lock(mutex);
    all.merge(own);
  });
  return all.close(shape.size());
}

}  // namespace tcnum
