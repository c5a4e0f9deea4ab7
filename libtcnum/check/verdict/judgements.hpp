#pragma once

#include <algorithm>
#include <tuple>

#include "check/verdict/clusters.hpp"
#include "check/verdict/judge.hpp"

namespace tcnum::detail {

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

}  // namespace tcnum::detail
