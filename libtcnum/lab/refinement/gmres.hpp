#pragma once

#include "lab/refinement/dense.hpp"

namespace tcnum::detail::lab {

struct GmresLimits {
  double tolerance;  ///< On the residual's 2-norm, as a fraction of the right side's.
  Index iterations;
};

struct GmresResult {
  Doubles x;
  Index iterations = 0;
};

/// Saad and Schultz's GMRES in f64: from zero, with modified Gram-Schmidt, and with no restart.
GmresResult gmres(const LinearMap& a, const Doubles& b, const GmresLimits& limits);

}  // namespace tcnum::detail::lab
