#include "check/verdict/assessment.hpp"

#include "check/verdict/outliers.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

float score_of(double error, const Expectation& each, double most) {
  const double score = std::fabs(error) / each.deviation;
  return std::isinf(each.deviation) ? -1 : static_cast<float>(score < most ? score : most);
}

std::vector<float> scores_of(const Comparison& codes, std::span<const Expectation> all,
                             const Format& format) {
  const Carrier out(format);
  const double least_normal = format.bits() == 16 ? std::ldexp(1, format.min_exponent()) : 0;
  std::vector<float> scores(all.size());
  for (std::size_t n = 0; n < scores.size(); ++n) {
    const double value = out.widen(codes.actual[n]);
    const double error = value == all[n].value ? 0 : value - all[n].value;
    // Neither what the stated kernel gives nor the nearest value is too far, even where all lie near a tie.
    const bool is_near =
        alike(value, out.widen(codes.expected[n])) || std::fabs(error) < 0.6 * ulp_at(format, all[n].value);
    // Terms that underflowed on the way can move a few tiny outputs further.
    const bool is_tiny = std::fabs(all[n].value) < least_normal && std::fabs(error) < 32 * ulp_at(format, 0);
    scores[n] = score_of(error, all[n], is_near ? 1.5 : is_tiny ? 4 : 1e9);
  }
  return scores;
}

std::vector<std::vector<float>> sample_scores(const Subject& subject, std::span<const Expectation> all) {
  std::vector<std::vector<float>> scores;
  for (const std::vector<double>& errors : subject.sample_errors()) {
    std::vector<float>& own = scores.emplace_back(all.size());
    for (std::size_t n = 0; n < all.size(); ++n) own[n] = score_of(errors[n], all[n], limit_for(1));
  }
  return scores;
}

/// Whether the statistics would notice the fault in every output.
bool could_show(const SmallFault& small, std::span<const Expectation> all) {
  double squares = 0;
  double count = 0;
  for (Index n = 0; n < std::ssize(all); ++n) {
    const double fault = small.size_at(n);
    if (fault < 0 || std::isinf(all[n].deviation)) continue;
    const double score = fault / all[n].deviation;
    squares += std::isnan(score) ? 0 : std::min(score * score, 400.0);
    ++count;
  }
  return count == 0 || std::sqrt(squares / count) > limit_for(static_cast<double>(count_distinct(all)));
}

/// Why a verdict of `rounding` is inconclusive; empty if it is not.
std::string doubt_of(const Subject& subject, const Comparison& codes, const Assessment& found) {
  if (found.result.margin > 0.8) return "the errors come close to the limit";
  const Carrier out(found.result.format);
  Index unweighed = 0;
  for (Index n = 0; n < found.result.checked; ++n) {
    if (std::isinf(found.expectations[n].deviation) && !subject.is_undefined(n))
      unweighed += alike(out.widen(codes.actual[n]), out.widen(codes.expected[n])) ? 0 : 1;
  }
  if (unweighed > 0)
    return concat("at ", unweighed,
                  " of the differing outputs a value is not finite, or is near an overflow, so their errors "
                  "cannot be weighed");
  for (const SmallFault& each : subject.small_faults(found.expectations)) {
    if (!could_show(each, found.expectations)) return each.doubt;
  }
  return "";
}

}  // namespace

std::vector<Code> Submission::codes() const {
  std::vector<Code> all(outputs.size());
  outputs.for_each([&](Index n, const Position& at) { all[n] = actual.code(at); });
  return all;
}

Assessment assess(const Submission& submission, Subject& subject) {
  const CheckedOutputs& outputs = submission.outputs;
  const Format& format = submission.actual.format();
  const Comparison codes{subject.expected(), submission.codes()};
  if (codes.actual == codes.expected) return {{Verdict::exact, format, outputs.shape(), outputs.size()}};

  Assessment found{{}, std::vector<Expectation>(outputs.size())};
  Judgements judgements = subject.survey(codes, found.expectations);
  std::vector<float> scores;
  Outliers outliers;
  for (const Effort effort : {Effort::quick, Effort::thorough}) {
    subject.estimate(found.expectations, effort);
    scores = scores_of(codes, found.expectations, format);
    outliers = find_outliers(outputs, scores, sample_scores(subject, found.expectations));
    if (outliers.margin <= 0.8) break;
  }

  std::vector<Index> places(outliers.numbers.size());
  std::ranges::transform(outliers.numbers, places.begin(), [&](Index n) { return outputs.place(n); });
  CheckResult& result = found.result = judgements.close(outputs.size(), places);
  result.error_ratio = outliers.ratio;
  result.margin = outliers.margin;
  result.heat_map = std::move(outliers.heat_map);
  if (result.verdict == Verdict::rounding) result.doubt = doubt_of(subject, codes, found);
  result.inconclusive = !result.doubt.empty();

  // Unless the bound has found the worst output, the statistics do.
  const Index worst = std::ranges::max_element(scores) - scores.begin();
  const Code expected = codes.expected[worst];
  if (result.proved == 0 && (result.wrong > 0 || std::isinf(result.worst->most)) &&
      codes.actual[worst] != expected)
    result.worst = subject.with_range(
        unbounded(format, outputs.position(worst), expected, codes.actual[worst]).discrepancy);
  return found;
}

}  // namespace tcnum::detail
