#include "check/diagnosis/witnesses.hpp"

#include <numeric>

#include "format/random.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

bool have_telling_outputs(const Assessment& found) { return count_distinct(found.expectations) >= 16; }

}  // namespace

Witnesses::Witnesses(const Submission& given_submission, const Assessment& assessment, double slack)
    : submission(given_submission), result(assessment.result), are_telling(have_telling_outputs(assessment)) {
  const Index count = std::min<Index>(result.wrong, 24);
  for (Index n = 0; n < count; ++n) {
    // One from each stretch, but not the same one, since faults repeat.
    const Index stretch = result.wrong / count;
    const Index place =
        result.wrong_outputs[n * result.wrong / count + static_cast<Index>(mix(1, n) % stretch)];
    const Position at = result.shape.position(place);
    const Code code = submission.actual.code(at);
    all.push_back({assessment.expectations[submission.outputs.number_at(place)], at, code,
                   to_double(result.format, code)});
    WrongOutput& added = all.back();
    // The bound can condemn an output of which the statistics know nothing.
    if (std::isinf(added.deviation)) added.deviation = 0;
    if (std::isfinite(added.actual))
      added.deviation = std::max(added.deviation, slack * std::fabs(added.actual - added.value));
  }
  own_misfit_ = misfit(each_sum(&WrongOutput::exact));
}

std::vector<double> Witnesses::misfits(std::vector<double> sums, bool activates) const {
  if (activates && submission.activation) submission.activation(sums);
  std::vector<double> found;
  std::vector<double> squares(all.size());
  const auto kept = static_cast<Index>(all.size() - all.size() / 4);
  for (const double* value = sums.data(); value != sums.data() + sums.size();) {
    for (std::size_t n = 0; n < all.size(); ++n, ++value) {
      const WrongOutput& each = all[n];
      const double deviation =
          each.deviation * std::max(1.0, std::fabs(*value) / (each.size + std::fabs(each.value)));
      const double ulp = ulp_at(result.format, each.actual);
      const double square =
          (each.actual - *value) * (each.actual - *value) / std::max(deviation * deviation, ulp * ulp / 12);
      squares[n] = each.actual == *value ? 0 : square < 1e30 ? square : 1e30;
    }
    std::nth_element(squares.begin(), squares.begin() + kept - 1, squares.end());
    found.push_back(
        std::sqrt(std::accumulate(squares.begin(), squares.begin() + kept, 0.0) / static_cast<double>(kept)));
  }
  return found;
}

std::vector<double> Witnesses::each_sum(const std::function<double(const WrongOutput&)>& sum_of) const {
  std::vector<double> found(all.size());
  std::ranges::transform(all, found.begin(), sum_of);
  return found;
}

std::vector<double> Witnesses::sums(const std::function<double(const WrongOutput&)>& sum_of) const {
  std::vector<double> found(all.size(), NAN);
  bool is_hopeful = static_cast<bool>(submission.activation);
  for (std::size_t n = 0; n < all.size() && (is_hopeful || n < 4); ++n) {
    // They are in row-major order, and neighbours are spared alike.
    const std::size_t own = all.size() % 7 == 0 ? n : 7 * n % all.size();
    const WrongOutput& each = all[own];
    found[own] = sum_of(each);
    is_hopeful |= std::fabs(each.actual - found[own]) < std::fabs(each.actual - each.exact) / 2;
  }
  return found;
}

CheckResult excused(const Assessment& found, const Excuse& excuse) {
  CheckResult result = found.result;
  result.verdict = Verdict::rounding;
  result.excused = true;
  result.cause = excuse.cause;
  result.doubt = have_telling_outputs(found)
                     ? excuse.doubt
                     : "the result has so few distinct outputs that the cause may fit "
                       "by chance; random data would tell more";
  result.inconclusive = !result.doubt.empty();
  result.wrong = result.proved = 0;
  result.wrong_outputs.clear();
  result.clusters.clear();
  return result;
}

CheckResult convicted(const Assessment& found, const std::optional<Cause>& slip) {
  CheckResult result = found.result;
  result.cause = slip;
  if (slip && slip->kind != Cause::Kind::unwritten && count_distinct(found.expectations) < 4)
    result.doubt = "the result has so few distinct outputs that other causes may fit too";
  return result;
}

Excuse by_every_bit(Cause::Kind kind, const std::string& options) {
  return {
      {kind, concat(kind == Cause::Kind::order ? "a library's order" : "another conversion of the operands",
                    " gives every bit: ", options)}};
}

Excuse by_errors(Cause::Kind kind, const std::string& options) {
  return {{kind, "the errors are those of a right kernel with " + options}};
}

}  // namespace tcnum::detail
