#include "lab/refinement/gmres.hpp"

namespace tcnum::detail::lab {
namespace {

struct GivensRotation {
  /// The one that takes (x, y) to the first axis.
  GivensRotation(double x, double y) {
    const double length = two_norm({x, y});
    cosine = x / length;
    sine = y / length;
  }

  void apply(double& x, double& y) const {
    const double turned = cosine * x + sine * y;
    y = cosine * y - sine * x;
    x = turned;
  }

  double cosine;
  double sine;
};

}  // namespace

GmresResult gmres(const LinearMap& a, const Doubles& b, const GmresLimits& limits) {
  const double size = two_norm(b);
  if (size == 0 || !std::isfinite(size)) return {b};
  std::vector<Doubles> basis{divided_by(b, size)};
  // The least-squares problem, kept triangular by rotations. The last of `target` is its residual.
  std::vector<Doubles> columns;
  std::vector<GivensRotation> rotations;
  Doubles target{size};
  const Index most = std::min<Index>(limits.iterations, std::ssize(b));
  for (Index k = 0; k < most && std::fabs(target.back()) > limits.tolerance * size; ++k) {
    Doubles next = a(basis.back());
    Doubles& column = columns.emplace_back();
    for (const Doubles& earlier : basis) {
      column.push_back(dot_product(earlier, next));
      add_multiple(next, -column.back(), earlier.data());
    }
    column.push_back(two_norm(next));
    basis.push_back(divided_by(next, column.back()));
    for (Index i = 0; i < k; ++i) rotations[i].apply(column[i], column[i + 1]);
    const GivensRotation& last = rotations.emplace_back(column[k], column[k + 1]);
    last.apply(column[k], column[k + 1]);
    target.push_back(0);
    last.apply(target[k], target[k + 1]);
  }

  GmresResult result{Doubles(b.size()), std::ssize(columns)};
  for (Index k = result.iterations; k-- > 0;) {
    const double weight = target[k] / columns[k][k];
    for (Index i = 0; i < k; ++i) target[i] -= weight * columns[k][i];
    add_multiple(result.x, weight, basis[k].data());
  }
  return result;
}

}  // namespace tcnum::detail::lab
