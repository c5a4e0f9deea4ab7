#include "check/verdict/attention.hpp"

#include <mutex>

#include "check/verdict/attention_noise.hpp"
#include "support/workers.hpp"

namespace tcnum::detail {
namespace {

Matrix attend_in(const Format& format, const Unit& unit, const AttentionOperands& operands,
                 const AttentionSchedule& schedule, const Execution& execution) {
  Matrix o(format, attention_shape(operands));
  attention_into(o.mutable_view(), {}, unit, operands, schedule, execution);
  return o;
}

Judgement judge_output(const Format& format, const AttentionEnclosure& row, const Position& at, Code expected,
                       Code actual) {
  const double centre = row.centres[at.column];
  const double radius = row.radii[at.column];
  Judgement verdict = unbounded(format, at, expected, actual);
  if (std::isinf(radius)) return verdict;
  // The last rounding is monotonic, so it is applied to the two ends.
  const Carrier out(format);
  const auto stored = [&](double end) {
    const double rounded = out.widen(out.narrow(end));
    return std::isnan(rounded) ? std::copysign(HUGE_VAL, end) : rounded;
  };
  Discrepancy& found = verdict.discrepancy;
  found.least = stored(centre - radius);
  found.most = stored(centre + radius);
  const double value = out.widen(actual);
  verdict.wrong = !(found.least <= value && value <= found.most);
  const double share = std::fabs(value - centre) / std::max(found.most - centre, centre - found.least);
  verdict.share = !std::isnan(share) ? share : verdict.wrong ? HUGE_VAL : 0;
  return verdict;
}

/// One chain through all the keys, which rescales and rounds its weights otherwise than any library's.
AttentionSchedule longest_chain(const AttentionSchedule& stated) {
  return {.key_tile = 32,
          .descending = !stated.descending,
          .fused_exponent = true,
          .weight_sum = WeightSum::running,
          .three_products = stated.three_products};
}

class AttentionSubject final : public Subject {
 public:
  AttentionSubject(const Submission& submission, const AttentionProblem& problem)
      : submission_(submission),
        format_(submission.actual.format()),
        problem_(problem),
        ratio_(weight_deviation(problem)),
        calibration_(submission.outputs, ratio_) {}

  std::vector<Code> expected() override {
    return stored_codes(submission_, problem_.unit, problem_, problem_.schedule);
  }

  Judgements survey(const Comparison& codes, std::span<Expectation> all) override {
    const Shape& shape = problem_.shape;
    terms_.emplace(problem_);
    bounds_.emplace(problem_, *terms_);
    faults_.resize(all.size());
    normalised_first_.resize(all.size());
    Judgements found(shape, format_);
    std::mutex mutex;
    share_jobs(shape.batches * shape.rows, submission_.execution, [&](const auto& next_job) {
      Judgements own(shape, format_);
      for (Index job = next_job(); job >= 0; job = next_job())
        survey_query({job / shape.rows, job % shape.rows}, codes, all, own);
      const std::lock_guard lock(mutex);
      found.merge(own);
    });
    return found;
  }

  void estimate(std::span<Expectation> all, Effort effort) override {
    for (Expectation& each : all) each.deviation = std::isinf(each.size) ? HUGE_VAL : 0;
    const auto add = [&](const Unit& unit, const AttentionSchedule& schedule) {
      calibration_.add(all, values_of(attend_in(f64, unit, problem_, schedule, submission_.execution)));
    };
    if (effort == Effort::quick) {
      add(problem_.unit, longest_chain(problem_.schedule));
    } else {
      // A mask's finite score is no rounding error.
      AttentionSchedule stated = problem_.schedule;
      stated.masked_score = -HUGE_VAL;
      add(problem_.unit, stated);
      const Format received = received_format(problem_);
      add(fma_chain(received, holds(f32, received) ? f32 : f64), {.key_tile = 4096});
      calibration_.add(all, normalised_first_);
    }
    calibration_.apply(all, effort);
    allow_for_store(all, format_);
  }

  double small_fault(Index n, const Expectation& /*expectation*/) const override { return faults_[n]; }
  std::string hidden_fault() const override {
    return "rounding here would hide 32 missing keys; fewer keys, or random values of both signs, would tell "
           "more";
  }

  Discrepancy with_range(const Discrepancy& found) const override {
    const AttentionEnclosure row = bounds_->of(Softmax(problem_, *terms_, {found.at.batch, found.at.row}));
    return judge_output(format_, row, found.at, found.expected, found.actual).discrepancy;
  }

 private:
  void survey_query(const QueryRow& query, const Comparison& codes, std::span<Expectation> all,
                    Judgements& found) {
    const Softmax softmax(problem_, *terms_, query);
    const AttentionEnclosure row = bounds_->of(softmax);
    const std::vector<AttentionNoise> noises = attention_noise(problem_, *terms_, softmax, row.centres);
    const double missing = std::sqrt(32 / static_cast<double>(softmax.seen.size()));
    for (Position at{query.head, query.row, 0}; at.column < problem_.shape.columns; ++at.column) {
      const Index n = place_of(problem_.shape, at);
      const double exact = row.centres[at.column];
      const AttentionNoise& noise = noises[at.column];
      all[n] = {exact, noise.deviation / ratio_, exact};
      faults_[n] = softmax.seen.empty() || noise.deviation == 0 ? -1 : std::min(missing, 1.0) * noise.spread;
      normalised_first_[n] = noise.normalised_first;
      if (codes.actual[n] == codes.expected[n]) continue;
      Judgement judgement = judge_output(format_, row, at, codes.expected[n], codes.actual[n]);
      judgement.loose =
          !judgement.wrong && !(row.radii[at.column] <= std::max(noise.spread, std::fabs(exact)));
      found.add(judgement);
    }
  }

  const Submission& submission_;
  Format format_;
  const AttentionProblem& problem_;
  double ratio_;  ///< Of an error to its output's size.
  Calibration calibration_;
  std::optional<AttentionTerms> terms_;
  std::optional<AttentionBounds> bounds_;
  std::vector<double> faults_;
  std::vector<double> normalised_first_;
};

}  // namespace

std::vector<Code> stored_codes(const Submission& submission, const Unit& unit,
                               const AttentionOperands& operands, const AttentionSchedule& schedule) {
  return codes_of(attend_in(submission.actual.format(), unit, operands, schedule, submission.execution));
}

Assessment assess(const Submission& submission, const AttentionProblem& problem) {
  AttentionSubject subject(submission, problem);
  return assess(submission, subject);
}

}  // namespace tcnum::detail
