// A problem's losses put together, for its own order or for any. All need the default FloatEnvironment.
#pragma once

#include "check/bound/loss.hpp"
#include "check/bound/terms.hpp"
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
  /// The sum of the squares of the steps' relative losses, along the path where that is largest.
  double sum_of_squares(const Problem& problem);
  double of_output(const Terms& terms) const;

  Enclosure of_any_order(const Terms& terms) const;

 private:
  struct Losses {
    Loss inner = {};  ///< Before the epilogue.
    Loss outer = {};
    Loss output = {};
    double underflow = 0;  ///< Of the kernel's own products, for each unit of Terms::amplitude.

    Loss all() const { return inner + outer + output; }
  };

  Losses follow(const Problem& problem, const Plan& plan, const BlockLoss& block, bool counts_additions,
                bool squares = false);
  bool may_overflow(const Terms& terms, double inner, double outer) const;

  Losses own_order_;
  // The next four hold for any order.
  Loss once_;      ///< Of the steps that a term meets once.
  Loss repeated_;  ///< Of all the steps on partial sums, together.
  Loss epilogue_;
  double underflow_ = 0;
  Range inner_range_;
  Range outer_range_;
  Range output_range_;
  double register_limit_ = 0;
  bool scales_partial_sums_ = false;
};

}  // namespace tcnum::detail
