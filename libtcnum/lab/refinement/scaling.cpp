#include "lab/refinement/scaling.hpp"

#include "support/text.hpp"

namespace tcnum::detail::lab {
namespace {

struct LineMaxima {
  Doubles rows;
  Doubles columns;
};

/// The largest magnitudes of the scaled matrix.
LineMaxima line_maxima(const SquareMatrix& a, const DiagonalScaling& scaling) {
  checkpoint(a.n * a.n);
  LineMaxima maxima{Doubles(a.n), Doubles(a.n)};
  for (Index i = 0; i < a.n; ++i) {
    for (Index j = 0; j < a.n; ++j) {
      const double magnitude = std::fabs(scaling.element(a, i, j));
      maxima.rows[i] = std::max(maxima.rows[i], magnitude);
      maxima.columns[j] = std::max(maxima.columns[j], magnitude);
    }
  }
  for (Index i = 0; i < a.n; ++i) {
    if (maxima.rows[i] == 0 || maxima.columns[i] == 0)
      fail("the matrix is singular: its ", maxima.rows[i] == 0 ? "row " : "column ", i,
           ", counted from 0, is zero");
  }
  return maxima;
}

/// The iteration of Knight, Ruiz and Ucar. Each sweep halves the logarithms of the maxima.
void equilibrate_symmetrically(const SquareMatrix& a, DiagonalScaling& scaling) {
  constexpr int most_sweeps = 64;
  const auto is_near_one = [](double maximum) { return std::fabs(maximum - 1) <= 1e-4; };
  const auto times_root = [](double divisor, double maximum) { return divisor * std::sqrt(maximum); };
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    const LineMaxima maxima = line_maxima(a, scaling);
    scaling.rows = elementwise(scaling.rows, times_root, maxima.rows);
    scaling.columns = elementwise(scaling.columns, times_root, maxima.columns);
    if (std::ranges::all_of(maxima.rows, is_near_one) && std::ranges::all_of(maxima.columns, is_near_one))
      return;
  }
}

}  // namespace

EnumNames enum_names(Equilibration /*unused*/) {
  static constexpr std::string_view names[] = {"none", "two-sided", "symmetric"};
  return {"scaling", names};
}

DiagonalScaling equilibrate(const SquareMatrix& a, Equilibration how, double largest) {
  DiagonalScaling scaling{Doubles(a.n, 1), Doubles(a.n, 1)};
  if (how == Equilibration::none) return scaling;
  if (how == Equilibration::symmetric) {
    equilibrate_symmetrically(a, scaling);
  } else {
    scaling.rows = line_maxima(a, scaling).rows;
    scaling.columns = line_maxima(a, scaling).columns;
  }
  scaling.factor = largest / infinity_norm(line_maxima(a, scaling).rows);
  return scaling;
}

}  // namespace tcnum::detail::lab
