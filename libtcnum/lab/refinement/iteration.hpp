// Iterative refinement of one system with one set of factors.
#pragma once

#include "lab/refinement/factors.hpp"
#include "lab/refinement/gmres.hpp"
#include "lab/refinement/system.hpp"

namespace tcnum::detail::lab {

/// What finds each correction.
enum class Solver : std::uint8_t {
  lu,     ///< The two triangular solves.
  gmres,  ///< GMRES with those as its left preconditioner, as Carson and Higham propose.
};

enum class Residuals : std::uint8_t { in_f64, exact };

EnumNames enum_names(Solver);
EnumNames enum_names(Residuals);

struct Refinement {
  Solver solver;
  Residuals residuals;
  Index most_steps;
  GmresLimits gmres;
};

/// How things stand after some corrections.
struct Iterate {
  Index steps = 0;
  Index iterations = 0;  ///< Of GMRES, in all those steps.
  double forward_error = no_figure;
  double backward_error = no_figure;
  double componentwise_backward = no_figure;
  bool converged = false;
};

/// The first solution, and one after each correction, until one converges or is not finite.
std::vector<Iterate> refine(const LinearSystem& system, const Factors& factors, const Refinement& how,
                            const Execution& execution);

}  // namespace tcnum::detail::lab
