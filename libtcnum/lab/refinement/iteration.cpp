#include "lab/refinement/iteration.hpp"

namespace tcnum::detail::lab {
namespace {

/// That of Oettli and Prager, which no scaling of the rows or the columns changes.
double componentwise_backward_error(const LinearSystem& system, const Doubles& x, Doubles excess) {
  for (Index i = 0; i < system.a.n; ++i) {
    double terms = 0;
    for (Index j = 0; j < system.a.n; ++j) terms += std::fabs(system.a(i, j) * x[j]);
    excess[i] = ratio(excess[i], terms + std::fabs(system.b[i]));
  }
  return infinity_norm(excess);
}

}  // namespace

EnumNames enum_names(Solver /*unused*/) {
  static constexpr std::string_view names[] = {"lu", "gmres"};
  return {"solver", names};
}

EnumNames enum_names(Residuals /*unused*/) {
  static constexpr std::string_view names[] = {"f64", "exact"};
  return {"precision of residuals", names};
}

std::vector<Iterate> refine(const LinearSystem& system, const Factors& factors, const Refinement& how,
                            const Execution& execution) {
  // The test by which LAPACK's dsgesv stops. Only exact residuals can bring the forward error down as far.
  const double tolerance = std::sqrt(static_cast<double>(system.a.n)) * 0x1p-53;
  const bool is_exact = how.residuals == Residuals::exact;
  const double norm = system.a.norm();
  const auto preconditioned = [&](const Doubles& y) { return factors.solve(system.a.times(y)); };

  std::vector<Iterate> history;
  Doubles x = factors.solve(system.b);
  for (Iterate now;; ++now.steps) {
    const Doubles excess =
        is_exact ? system.exact_excess(x, execution) : difference_of(system.a.times(x), system.b);
    const double size = norm * infinity_norm(x);
    now.forward_error = infinity_norm(difference_of(x, system.x)) / infinity_norm(system.x);
    now.backward_error = std::isfinite(size) ? infinity_norm(excess) / size : no_figure;
    now.componentwise_backward =
        std::isfinite(size) ? componentwise_backward_error(system, x, excess) : no_figure;
    now.converged = now.backward_error <= tolerance && (!is_exact || now.forward_error <= tolerance);
    history.push_back(now);
    if (now.converged || std::isnan(now.backward_error) || now.steps == how.most_steps) return history;

    GmresResult correction{factors.solve(excess)};
    if (how.solver == Solver::gmres) correction = gmres(preconditioned, correction.x, how.gmres);
    x = difference_of(x, correction.x);
    now.iterations += correction.iterations;
  }
}

}  // namespace tcnum::detail::lab
