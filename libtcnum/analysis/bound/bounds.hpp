// A problem's losses put together, for its own order or for any. All need the default FloatEnvironment.
#pragma once

#include "analysis/bound/loss.hpp"
#include "analysis/bound/survey.hpp"
#include "tcnum/bound.hpp"

namespace tcnum::detail {

/// Where the value that is rounded to the output lies, in any order.
struct Enclosure {
  double centre = 0;  ///< The exact value of the converted operands, nearly.
  double radius = 0;  ///< Holds if nothing overflows, and may be infinite.
  bool may_overflow = false;
};

class Bounds {
 public:
  explicit Bounds(const Problem& problem);

  /// For the problem's own order, with the output's rounding.
  ErrorBound coefficients(double gain) const;
  double of_output(const Survey& survey) const;

  Enclosure of_any_order(const Survey& survey) const;

 private:
  void count_chains(const Problem& problem, const Format& registers);
  void count_epilogue(const Problem& problem, const Format& registers);
  bool may_overflow(const Survey& survey, double inner, double outer) const;

  Loss own_order_;  ///< Up to the epilogue.
  Loss once_;       ///< In any order: of the steps that a term meets once.
  Loss repeated_;   ///< In any order: of all the steps on partial sums, together.
  Loss epilogue_;
  Loss output_;
  double underflow_ = 0;  ///< Of the kernel's own products, for each unit of Survey::amplitude.
  Range inner_range_;
  Range outer_range_;
  Range output_range_;
  double register_limit_ = 0;
  bool scales_partial_sums_ = false;
};

}  // namespace tcnum::detail
