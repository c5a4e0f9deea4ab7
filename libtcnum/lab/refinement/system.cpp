#include "lab/refinement/system.hpp"

#include "format/random.hpp"
#include "lab/refinement/factors.hpp"
#include "lab/setup.hpp"

namespace tcnum::detail::lab {
namespace {

/// In row-major order. Throws if one is not finite.
Doubles finite_values(const MatrixView& matrix, std::string_view name) {
  Doubles values;
  for_each_position(matrix.shape, [&](const Position& at) {
    values.push_back(matrix.value(at));
    if (!std::isfinite(values.back()))
      fail(name, " is not finite: it has ", values.back(), " in row ", at.row, " and column ", at.column,
           ", counted from 0");
  });
  return values;
}

Doubles normal_vector(Index n, std::uint64_t key) {
  return finite_values(draw({}, f64, {1, 1, n}, key), "a random vector");
}

/// Applies the reflection that takes `v` to the first axis, to the trailing block's columns or rows.
void reflect(SquareMatrix& a, Index first, Doubles v, Index along, Index across) {
  checkpoint(a.n * a.n);
  v[0] += std::copysign(std::sqrt(dot_product(v, v)), v[0]);
  const double factor = 2 / dot_product(v, v);
  for (Index line = first; line < a.n; ++line) {
    double* const start = &a.values[first * along + line * across];
    double share = 0;
    for (Index i = 0; i < a.n - first; ++i) share += v[i] * start[i * along];
    for (Index i = 0; i < a.n - first; ++i) start[i * along] -= factor * share * v[i];
  }
}

Doubles exact_excess_of(const SquareMatrix& a, const Doubles& y, const Doubles& b,
                        const Execution& execution) {
  const Doubles minus_b = divided_by(b, -1);
  const Matrix excess =
      exact_product({view(a.values.data(), a.n, a.n), view(y.data(), a.n, 1), view(minus_b.data(), a.n, 1)},
                    f64, execution);
  Doubles values(a.n);
  for (Index i = 0; i < a.n; ++i) values[i] = excess.value({0, i, 0});
  return values;
}

/// By the power method, and so from below.
double estimate_two_norm(Index n, const LinearMap& map, const LinearMap& transposed) {
  constexpr int iterations = 60;
  Doubles x = normal_vector(n, 0);
  for (int k = 0; k < iterations; ++k) x = (k % 2 == 0 ? map : transposed)(divided_by(x, two_norm(x)));
  const double norm = two_norm(x);
  return std::isnan(norm) ? HUGE_VAL : norm;
}

/// LU in f64 of the equilibrated matrix, and refinement with exact residuals.
class PreciseSolver {
 public:
  /// Throws if the matrix is singular to f64's precision.
  PreciseSolver(const SquareMatrix& a, const Execution& execution)
      : a_(a),
        execution_(execution),
        factors_(a, equilibrate(a, Equilibration::two_sided, 1),
                 resolve({.baseline = "fma", .a = f64, .execution = execution}), {64, f64}) {
    if (factors_.breakdown() == Breakdown::overflow) fail("the matrix's LU factors overflow even in f64");
    // Rounding can hide a zero pivot, and the caller's b may be in the range. A random one is not.
    if (factors_.breakdown() ||
        !refine(elementwise(normal_vector(a.n, 1), std::multiplies{}, factors_.scaling().rows)))
      fail(
          "the matrix is singular, or too nearly so for f64 to find the solution that errors are measured "
          "against");
  }

  Doubles solve(const Doubles& b) const {
    const std::optional<Doubles> x = refine(b);
    if (!x) fail("the solution is beyond the range or the precision of f64");
    return *x;
  }

  double condition() const {
    return estimate_two_norm(a_.n, std::bind_front(&SquareMatrix::times, &a_),
                             std::bind_front(&SquareMatrix::transposed_times, &a_)) *
           estimate_two_norm(a_.n, std::bind_front(&Factors::solve, &factors_),
                             std::bind_front(&Factors::solve_transposed, &factors_));
  }

 private:
  /// Corrects for as long as the corrections halve. Nothing if the last is larger than a rounding error.
  std::optional<Doubles> refine(const Doubles& b) const {
    const auto scaled_norm = [&](const Doubles& y) {
      return infinity_norm(elementwise(y, std::multiplies{}, factors_.scaling().columns));
    };
    Doubles x = factors_.solve(b);
    for (double previous = HUGE_VAL; std::isfinite(infinity_norm(x));) {
      const Doubles correction = factors_.solve(exact_excess_of(a_, x, b, execution_));
      x = difference_of(x, correction);
      const double size = scaled_norm(correction) / scaled_norm(x);
      if (!(size < previous / 2)) return size <= 0x1p-51 ? std::optional(x) : std::nullopt;
      previous = size;
    }
    return std::nullopt;
  }

  const SquareMatrix& a_;
  const Execution& execution_;
  Factors factors_;
};

}  // namespace

EnumNames enum_names(SingularValues /*unused*/) {
  static constexpr std::string_view names[] = {"geometric", "arithmetic", "one-small", "one-large"};
  return {"pattern of singular values", names};
}

Doubles LinearSystem::exact_excess(const Doubles& y, const Execution& execution) const {
  return exact_excess_of(a, y, b, execution);
}

LinearSystem random_system(Index n, double condition, SingularValues pattern, std::uint64_t seed) {
  LinearSystem system{.a = SquareMatrix(n), .x = normal_vector(n, mix(seed, 0)), .condition = condition};
  for (Index i = 0; i < n; ++i) {
    const double place = static_cast<double>(i) / static_cast<double>(n - 1);
    const double values[] = {std::pow(condition, -place), std::lerp(1.0, 1 / condition, place),
                             i + 1 < n ? 1 : 1 / condition, i == 0 ? 1 : 1 / condition};
    system.a(i, i) = values[static_cast<int>(pattern)];
  }
  // Stewart's method: reflections of growing length make an orthogonal matrix that favours no direction.
  for (Index first = n - 1; first-- > 0;) {
    reflect(system.a, first, normal_vector(n - first, mix(mix(seed, 1), first)), n, 1);
    reflect(system.a, first, normal_vector(n - first, mix(mix(seed, 2), first)), 1, n);
  }
  system.b = system.a.times(system.x);
  return system;
}

LinearSystem given_system(const MatrixView& matrix, const std::optional<MatrixView>& right_side,
                          std::uint64_t seed, const Execution& execution) {
  const Index n = matrix.shape.rows;
  if (right_side && right_side->shape != Shape{1, n, 1} && right_side->shape != Shape{1, 1, n})
    fail("the right side is ", right_side->shape, "; it must be a vector of the matrix's order, ", n);
  LinearSystem system{SquareMatrix(n)};
  system.a.values = finite_values(matrix, "the matrix");
  system.b = right_side ? finite_values(*right_side, "the right side")
                        : system.a.times(normal_vector(n, mix(seed, 0)));
  if (!std::isfinite(system.a.norm()) || !std::isfinite(infinity_norm(system.b)))
    fail("the sums of the matrix's rows overflow f64; scale it down");
  const PreciseSolver solver(system.a, execution);
  if (infinity_norm(system.b) == 0) fail("the right side is zero, so the solution has no relative error");
  system.x = solver.solve(system.b);
  system.condition = solver.condition();
  return system;
}

Doubles true_solution(const LinearSystem& system, const Execution& execution) {
  return PreciseSolver(system.a, execution).solve(system.b);
}

}  // namespace tcnum::detail::lab

namespace tcnum {

void check_study_matrix(const Shape& shape) {
  if (shape.batches != 1 || shape.rows != shape.columns)
    detail::fail("the matrix is ", shape, "; a linear system needs one square matrix");
  if (shape.rows < 2 || shape.rows > detail::lab::largest_order)
    detail::fail("the matrix is ", shape, "; it is factorised as a dense one, whose order must be from 2 to ",
                 detail::lab::largest_order);
}

}  // namespace tcnum
