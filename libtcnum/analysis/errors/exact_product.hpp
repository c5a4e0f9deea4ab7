// Whole products with no rounding at all, at a few times the cost of a product of doubles.
#pragma once

#include <functional>

#include "analysis/real.hpp"
#include "gemm/sparse.hpp"
#include "reference/problem.hpp"
#include "tcnum/accuracy.hpp"

namespace tcnum::detail::lab {

/// The arguments of matmul(), checked. It refers to the unit and to the operands' memory.
class BoundProduct {
 public:
  BoundProduct(const Unit& unit, const Operands& operands, const Schedule& schedule);

  const Problem& problem() const { return problem_; }

 private:
  StoredOperands stored_;
  Problem problem_;
};

/// Stands in where no unit is meant: it is dense, unscaled and takes every value as it is.
const Unit& neutral_unit();

enum class Magnitudes : bool { skip, sum };

/// `magnitude` is the sum of the magnitudes of the output's terms, in double precision; 0 if it was skipped.
using ExactSink = std::function<void(const Position& at, const Real& value, double magnitude)>;

/// Calls `sink` once for each output, from several threads at once and in the default FloatEnvironment.
void for_each_exact_output(const Problem& problem, Baseline baseline, Magnitudes magnitudes,
                           const Execution& execution, const ExactSink& sink);

}  // namespace tcnum::detail::lab
