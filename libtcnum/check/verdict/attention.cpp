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
    noises_.resize(all.size());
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
      calibrate(all, values_of(attend_in(f64, unit, problem_, schedule, submission_.execution)));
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
      std::vector<double> normalised_first(all.size());
      std::ranges::transform(noises_, normalised_first.begin(), &AttentionNoise::normalised_first);
      calibrate(all, std::move(normalised_first));
    }
    calibration_.apply(all, effort);
    allow_for_store(all, format_);
  }

  std::vector<SmallFault> small_faults(std::span<const Expectation> /*all*/) const override {
    return {{[this](Index n) { return noises_[n].of_missing_keys; },
             "rounding here would hide 32 missing keys; fewer keys, or random values of both signs, would "
             "tell more"},
            {[this](Index n) { return noises_[n].of_another_scale; },
             "rounding here would hide a scale that is 10% off; scaled scores that vary by about 1 would "
             "tell more"}};
  }
  bool is_undefined(Index n) const override { return noises_[n].is_undefined; }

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
    const Carrier out(format_);
    for (Position at{query.head, query.row, 0}; at.column < problem_.shape.columns; ++at.column) {
      const Index n = place_of(problem_.shape, at);
      const double exact = row.centres[at.column];
      noises_[n] = noises[at.column];
      // A kernel may multiply a key that it does not see by zero, and so spread its NaN.
      const bool may_be_spread =
          !terms_->is_finite(softmax.key_head, at.column) && !std::isfinite(out.widen(codes.actual[n]));
      all[n] = {exact, may_be_spread ? HUGE_VAL : noises_[n].deviation / ratio_, exact};
      if (codes.actual[n] == codes.expected[n]) continue;
      Judgement judgement = may_be_spread || noises_[n].is_undefined
                                ? unbounded(format_, at, codes.expected[n], codes.actual[n])
                                : judge_output(format_, row, at, codes.expected[n], codes.actual[n]);
      judgement.loose =
          !judgement.wrong && !(row.radii[at.column] <= std::max(noises_[n].spread, std::fabs(exact)));
      found.add(judgement);
    }
  }

  /// A NaN that such a kernel spreads says nothing of its rounding.
  void calibrate(std::span<const Expectation> all, std::vector<double> results) {
    submission_.outputs.for_each([&](Index n, const Position& at) {
      if (!std::isfinite(results[n]) &&
          !terms_->is_finite(problem_.batch_of(problem_.k, at.batch), at.column))
        results[n] = all[n].exact;
    });
    calibration_.add(all, results);
  }

  const Submission& submission_;
  Format format_;
  const AttentionProblem& problem_;
  double ratio_;  ///< Of an error to its output's size.
  Calibration calibration_;
  std::optional<AttentionTerms> terms_;
  std::optional<AttentionBounds> bounds_;
  std::vector<AttentionNoise> noises_;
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
