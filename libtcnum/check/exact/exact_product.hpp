// Whole products with no rounding at all, at a few times the cost of a product of doubles.
#pragma once

#include <functional>

#include "check/real.hpp"
#include "plan/bind.hpp"
#include "tcnum/complex_check.hpp"

namespace tcnum::detail {

enum class WithMagnitudes : bool { no, yes };

/// `magnitude` is the sum of the magnitudes of the output's terms, in double precision; 0 if it was skipped.
using ExactSink = std::function<void(const Position& at, const Real& value, double magnitude)>;

/// Calls `sink` once for each output, from several threads at once and in the default FloatEnvironment.
void for_each_exact_output(const Problem& problem, Against baseline, WithMagnitudes magnitudes,
                           const Execution& execution, const ExactSink& sink);

/// The same for the parts of a complex product, in the order and at the positions of ComplexMatrix::pairs().
void for_each_exact_part(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                         Against baseline, WithMagnitudes magnitudes, const Execution& execution,
                         const ExactSink& sink);

}  // namespace tcnum::detail
