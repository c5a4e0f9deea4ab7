#include "check/verdict/assessment.hpp"

#include <mutex>

#include "check/verdict/judgements.hpp"
#include "check/verdict/outliers.hpp"

namespace tcnum::detail {
namespace {

/// Fills in what the terms say of each expectation, and judges the outputs that differ by the bound.
Judgements judge_by_bound(const Submission& submission, const Problem& problem,
                          std::span<const Code> expected, std::span<const Code> actual,
                          std::span<Expectation> expectations) {
  const Judge judge(problem);
  const TermNoise noise(problem);
  Judgements all(problem.shape, problem.out);
  std::mutex mutex;
  submission.outputs.for_each_window(
      problem, [&](Index first, const Window& window, std::span<const Terms> terms) {
        Judgements own(problem.shape, problem.out);
        for_each_position(window.shape, [&](const Position& offset) {
          const Index n = first + offset.row * problem.shape.columns + offset.column;
          const Position at = window.position(offset);
          const Terms& each = terms[offset.row * window.shape.columns + offset.column];
          expectations[n] = noise.of(each);
          if (actual[n] == expected[n]) return;
          // No bound is known for an arbitrary function.
          own.add(submission.activation
                      ? Judgement{{at, expected[n], actual[n],
                                   ulps_between(problem.out, expected[n], actual[n]), -HUGE_VAL, HUGE_VAL}}
                      : judge.judge(at, each, expected[n], actual[n]));
        });
        const std::lock_guard lock(mutex);
        all.merge(own);
      });
  return all;
}

/// Whether the statistics would notice if 32 products were missing from every output.
bool could_show_a_fault(std::span<const Expectation> expectations, Index k) {
  const double share = std::min(1.0, 32 / static_cast<double>(k));
  double squares = 0;
  double count = 0;
  for (const Expectation& each : expectations) {
    if (each.size == 0) continue;
    const double coherent = std::fabs(each.exact);
    const double score =
        std::hypot(share * coherent, std::sqrt(share) * std::max(each.size - coherent, 0.0)) / each.deviation;
    squares += std::isnan(score) ? 0 : std::min(score * score, 400.0);
    ++count;
  }
  return count == 0 || std::sqrt(squares / count) > limit_for(count);
}

}  // namespace

std::vector<Code> Submission::expected(const KernelDesign& design) const {
  if (!activation) return outputs.emulate(design);
  KernelDesign wide = design;
  wide.schedule.out = f64;
  std::vector<Code> codes = outputs.emulate(wide);
  std::vector<double> values(codes.size());
  std::ranges::transform(codes, values.begin(), [](Code code) { return std::bit_cast<double>(code); });
  activation(values);
  const Carrier out(actual.format());
  const Conversion how{design.schedule.out_rounding, design.schedule.out_overflow};
  std::ranges::transform(values, codes.begin(), [&](double value) { return out.narrow(value, how); });
  return codes;
}

Assessment assess(const Submission& submission, const KernelDesign& design) {
  const CheckedOutputs& outputs = submission.outputs;
  const BoundProduct product = design.bound();
  const Problem& problem = product.problem;
  const std::vector<Code> expected = submission.expected(design);
  std::vector<Code> actual(expected.size());
  outputs.for_each([&](Index n, const Position& at) { actual[n] = submission.actual.code(at); });
  if (actual == expected) return {{Verdict::exact, problem.out, problem.shape, outputs.size()}};

  std::vector<Expectation> expectations(expected.size());
  Judgements judgements = judge_by_bound(submission, problem, expected, actual, expectations);
  calibrate(expectations, design, outputs, submission.activation);
  const Carrier out(problem.out);
  std::vector<float> scores(expected.size());
  for (std::size_t n = 0; n < scores.size(); ++n) {
    const double value = out.widen(actual[n]);
    const double score = std::fabs(value - expectations[n].value) / expectations[n].deviation;
    // What the design itself gives is never too far, whatever the sign of a zero or the bits of a NaN.
    const double most = alike(value, out.widen(expected[n])) ? 1.5 : 1e9;
    scores[n] = std::isinf(expectations[n].deviation) ? -1 : static_cast<float>(score < most ? score : most);
  }
  Outliers outliers = find_outliers(outputs, scores);

  std::vector<Index> places(outliers.numbers.size());
  std::ranges::transform(outliers.numbers, places.begin(), [&](Index n) { return outputs.place(n); });
  CheckResult result = judgements.close(outputs.size(), places);
  result.error_ratio = outliers.ratio;
  result.margin = outliers.margin;
  result.heat_map = std::move(outliers.heat_map);
  result.inconclusive = result.verdict == Verdict::rounding &&
                        (result.margin > 0.8 || !could_show_a_fault(expectations, problem.k));
  const Index worst = std::ranges::max_element(scores) - scores.begin();
  if (result.proved == 0 && (result.wrong > 0 || submission.activation) && actual[worst] != expected[worst]) {
    const Position at = problem.shape.position(outputs.place(worst));
    result.worst = {
        at,        expected[worst], actual[worst], ulps_between(problem.out, expected[worst], actual[worst]),
        -HUGE_VAL, HUGE_VAL};
    if (!submission.activation)
      result.worst = Judge(problem)
                         .judge(at, TermReader(problem).terms_of(at), expected[worst], actual[worst])
                         .discrepancy;
  }
  return {std::move(result), std::move(expectations)};
}

}  // namespace tcnum::detail
