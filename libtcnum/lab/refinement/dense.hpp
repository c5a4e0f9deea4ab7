// Vectors and square matrices in f64. Every sum is taken in order, so that no library decides a bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "check/exact/statistics.hpp"
#include "support/progress.hpp"
#include "tcnum/matrix.hpp"

namespace tcnum::detail::lab {

using Doubles = std::vector<double>;
/// A linear map, such as a matrix or its inverse.
using LinearMap = std::function<Doubles(const Doubles&)>;

/// A NaN is larger than any number.
inline double infinity_norm(const Doubles& x) {
  double most = 0;
  for (const double value : x) {
    if (std::isnan(value)) return value;
    most = std::max(most, std::fabs(value));
  }
  return most;
}

inline double two_norm(const Doubles& x) {
  Norm norm;
  for (const double value : x) norm.add(value);
  return norm.value();
}

inline double dot_product(const Doubles& x, const Doubles& y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

/// `operation(x[i], y[i])` for each i.
Doubles elementwise(Doubles x, auto operation, const Doubles& y) {
  std::ranges::transform(x, y, x.begin(), operation);
  return x;
}

inline Doubles difference_of(Doubles x, const Doubles& y) {
  return elementwise(std::move(x), std::minus{}, y);
}

inline Doubles divided_by(Doubles x, double divisor) {
  for (double& value : x) value /= divisor;
  return x;
}

/// y += factor * x
inline void add_multiple(Doubles& y, double factor, const double* x) {
  for (std::size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

struct SquareMatrix {
  explicit SquareMatrix(Index order) : n(order), values(n * n) {}

  double& operator()(Index i, Index j) { return values[i * n + j]; }
  double operator()(Index i, Index j) const { return values[i * n + j]; }
  const double* row(Index i) const { return &values[i * n]; }

  Doubles times(const Doubles& x) const {
    checkpoint(n * n);
    Doubles product(n);
    for (Index i = 0; i < n; ++i) product[i] = std::inner_product(x.begin(), x.end(), row(i), 0.0);
    return product;
  }

  Doubles transposed_times(const Doubles& x) const {
    checkpoint(n * n);
    Doubles product(n);
    for (Index i = 0; i < n; ++i) add_multiple(product, x[i], row(i));
    return product;
  }

  /// The infinity norm.
  double norm() const {
    const auto add_magnitude = [](double sum, double value) { return sum + std::fabs(value); };
    double most = 0;
    for (Index i = 0; i < n; ++i)
      most = std::max(most, std::accumulate(row(i), row(i) + n, 0.0, add_magnitude));
    return most;
  }

  Index n;
  Doubles values;  ///< By rows.
};

}  // namespace tcnum::detail::lab
