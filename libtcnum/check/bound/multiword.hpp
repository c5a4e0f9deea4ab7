// What a multiword scheme can lose. docs/contributors/bounds.md derives each term.
#pragma once

#include <cfloat>
#include <cmath>

#include "check/bound/loss.hpp"
#include "plan/problem.hpp"

namespace tcnum::detail {

/// Bounds |x * y| although the product may underflow.
inline double product_bound(double x, double y) { return x == 0 || y == 0 ? 0 : std::fabs(x * y) + DBL_MIN; }

/// Of one block of the apparent unit.
BlockLoss multiword_block_loss(const MultiwordPlan& plan);

/// Of the apparent unit's sums, such that no sum of words overflows.
Range multiword_range(const MultiwordPlan& plan);

/// What the operands' own sizes add to those losses.
class WordLimits {
 public:
  /// What is known of one output's products, over a run of k.
  struct Products {
    double row_peak = 0;  ///< The largest magnitude in A.
    double column_peak = 0;
    Index count = 0;
    double sum = 0;
    double magnitudes = 0;  ///< The sum of their magnitudes.
  };

  explicit WordLimits(const Problem& problem);

  /// What they can lose as their operands are cut into words.
  double loss(const Products& products) const;

  /// The least that a non-zero element of A or B counts for.
  double least_a = 0;
  double least_b = 0;

 private:
  void limit_digits();
  void limit_floats();
  double loss_of_residues(const Products& products) const;

  const MultiwordPlan& plan_;
  Index k_;
  bool is_one_run_;
  double largest_ = HUGE_VAL;  ///< A word of a larger element may overflow.
  /// What each product can lose, over the largest magnitudes of its row and its column.
  double of_peaks_ = 0;
};

}  // namespace tcnum::detail
