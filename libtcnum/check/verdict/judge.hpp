#pragma once

#include "check/bound/bounds.hpp"
#include "tcnum/check.hpp"

namespace tcnum::detail {

struct Judgement {
  Discrepancy discrepancy;
  bool wrong = false;
  bool loose = false;  ///< The bound is too wide to mean much.
  double share = 0;    ///< The distance from the exact value, over the bound.
};

/// One thread's means of judging outputs that differ. Needs the default FloatEnvironment.
/// The steps from one code to the other; unset if only one of them is a NaN.
std::optional<std::uint64_t> ulps_between(const Format& format, Code x, Code y);

class Judge {
 public:
  explicit Judge(const Problem& problem) : problem_(problem), bounds_(problem), reader_(problem) {}

  Judgement judge(const Position& at, Code expected, Code actual);

 private:
  double stored(double value, Rounding stochastic_limit) const;
  bool has_one_answer(const Enclosure& enclosure) const;

  const Problem& problem_;
  Bounds bounds_;
  TermReader reader_;
};

}  // namespace tcnum::detail
