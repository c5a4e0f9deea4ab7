#pragma once

#include <cmath>

#include "check/bound/bounds.hpp"
#include "tcnum/check.hpp"

namespace tcnum::detail {

inline bool alike(double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); }

struct Judgement {
  Discrepancy discrepancy;
  bool wrong = false;
  bool loose = false;  ///< The bound is too wide to mean much.
  double share = 0;    ///< The distance from the exact value, over the bound.
};

/// The steps from one code to the other; unset if only one of them is a NaN.
std::optional<std::uint64_t> ulps_between(const Format& format, Code x, Code y);

/// Of an output that has no bound.
inline Judgement unbounded(const Format& format, const Position& at, Code expected, Code actual) {
  return {{at, expected, actual, ulps_between(format, expected, actual), -HUGE_VAL, HUGE_VAL}};
}

/// Judges a product's outputs that differ by the bound for any order. Needs the default FloatEnvironment.
class Judge {
 public:
  explicit Judge(const Problem& problem);

  Judgement judge(const Position& at, const Terms& terms, Code expected, Code actual) const;

 private:
  double stored(double value, Rounding stochastic_limit) const;
  bool has_one_answer(const Terms& terms, const Enclosure& enclosure) const;

  const Problem& problem_;
  Bounds bounds_;
  Carrier out_;
  bool is_whole_;       ///< Every step is on integers.
  double exact_steps_;  ///< No step rounds a sum of up to this many grains.
  double least_grain_;
};

}  // namespace tcnum::detail
