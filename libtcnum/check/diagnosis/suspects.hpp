// The slips that might explain a wrong result. Those that any kernel can make are tried here.
#pragma once

#include "check/diagnosis/witnesses.hpp"

namespace tcnum::detail {

class Suspects {
 public:
  explicit Suspects(const Witnesses& witnesses);

  /// A slip that shows in the values themselves, so that no other need be tried.
  const std::optional<Cause>& evident() const { return evident_; }

  /// Slips come simplest first, so a later one must fit clearly better.
  void consider(double misfit, Cause cause);
  void consider(std::vector<double> sums, Cause cause) {
    consider(witnesses_.misfit(std::move(sums)), std::move(cause));
  }
  /// Whether one of those fits as well as a right kernel fits its own result.
  bool is_settled() const { return best_ && best_misfit_ < 1; }

  /// The one of those that fits best, or else a factor or a rounding, if any fits.
  std::optional<Cause> likeliest() const;

 private:
  std::optional<Cause> factor() const;

  const Witnesses& witnesses_;
  std::optional<Cause> rounded_;
  std::optional<Cause> evident_;
  std::optional<Cause> best_;
  double best_misfit_ = 0;
};

}  // namespace tcnum::detail
