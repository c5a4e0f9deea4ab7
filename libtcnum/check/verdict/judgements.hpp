#pragma once

#include <algorithm>
#include <iterator>
#include <tuple>

#include "check/verdict/clusters.hpp"
#include "check/verdict/judge.hpp"
#include "check/verdict/outputs.hpp"

namespace tcnum::detail {

/// The judgements so far. Neither their order nor how they are shared out changes the total.
class Judgements {
 public:
  Judgements(const Shape& shape, const Format& format) : shape_(shape), format_(format), carrier_(format) {}

  void add(const Judgement& judgement) {
    const Discrepancy& found = judgement.discrepancy;
    (judgement.wrong ? wrong_ : rounded_).push_back(place_of(shape_, found.at));
    loose_ += judgement.loose ? 1 : 0;
    measured_ += found.ulps ? 1 : 0;
    same_value_ += found.ulps == 0U ? 1 : 0;
    total_ulps_ += found.ulps.value_or(0);
    max_ulps_ = std::max(max_ulps_, found.ulps.value_or(0));
    const double expected = carrier_.widen(found.expected);
    if (const double difference = std::fabs(carrier_.widen(found.actual) - expected);
        std::isfinite(difference)) {
      max_absolute_ = std::max(max_absolute_, difference);
      if (expected != 0) max_relative_ = std::max(max_relative_, difference / std::fabs(expected));
    }
    consider(judgement);
  }

  void merge(const Judgements& other) {
    wrong_.insert(wrong_.end(), other.wrong_.begin(), other.wrong_.end());
    rounded_.insert(rounded_.end(), other.rounded_.begin(), other.rounded_.end());
    loose_ += other.loose_;
    measured_ += other.measured_;
    same_value_ += other.same_value_;
    total_ulps_ += other.total_ulps_;
    max_ulps_ = std::max(max_ulps_, other.max_ulps_);
    max_absolute_ = std::max(max_absolute_, other.max_absolute_);
    max_relative_ = std::max(max_relative_, other.max_relative_);
    if (other.worst_) consider(*other.worst_);
  }

  /// `outliers` are the outputs that the statistics call wrong, in row-major order.
  CheckResult close(Index checked, std::span<const Index> outliers = {}) {
    CheckResult result{Verdict::exact, format_, shape_, checked};
    if (!worst_) return result;
    sort(wrong_);
    std::ranges::set_union(wrong_, outliers, std::back_inserter(result.wrong_outputs));
    result.verdict = result.wrong_outputs.empty() ? Verdict::rounding : Verdict::wrong;
    result.differing = std::ssize(wrong_) + std::ssize(rounded_);
    result.wrong = std::ssize(result.wrong_outputs);
    result.proved = std::ssize(wrong_);
    result.max_absolute = max_absolute_;
    result.max_relative = max_relative_;
    result.loosely_bounded = loose_;
    result.same_value = same_value_;
    result.max_ulps = max_ulps_;
    result.mean_ulps = static_cast<double>(total_ulps_) / static_cast<double>(std::max<Index>(measured_, 1));
    result.worst = worst_->discrepancy;
    if (result.wrong == 0) sort(rounded_);
    const std::vector<Index>& bad = result.wrong == 0 ? rounded_ : result.wrong_outputs;
    result.clusters =
        find_clusters(shape_, bad, static_cast<double>(checked) / static_cast<double>(shape_.size()));
    return result;
  }

 private:
  /// Many are quicker to mark and collect than to compare.
  void sort(std::vector<Index>& numbers) const {
    if (std::ssize(numbers) < shape_.size() / 16) return static_cast<void>(std::ranges::sort(numbers));
    std::vector<std::uint8_t> is_listed(shape_.size());
    for (const Index number : numbers) is_listed[number] = 1;
    for (Index number = 0, count = 0; count < std::ssize(numbers); ++number) {
      numbers[count] = number;
      count += is_listed[number];
    }
  }

  void consider(const Judgement& judgement) {
    const auto badness = [&](const Judgement& x) {
      return std::tuple(x.wrong, x.share, -place_of(shape_, x.discrepancy.at));
    };
    if (!worst_ || badness(judgement) > badness(*worst_)) worst_ = judgement;
  }

  Shape shape_;
  Format format_;
  Carrier carrier_;
  std::vector<Index> wrong_;
  std::vector<Index> rounded_;
  Index loose_ = 0;
  Index measured_ = 0;
  Index same_value_ = 0;
  double max_absolute_ = 0;
  double max_relative_ = 0;
  Uint128 total_ulps_ = 0;
  std::uint64_t max_ulps_ = 0;
  std::optional<Judgement> worst_;
};

}  // namespace tcnum::detail
