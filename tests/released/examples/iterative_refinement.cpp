// Mixed-precision iterative refinement: factorise A = LU cheaply on a matrix unit, then repair the solution
// of Ax = b with residuals in double precision. How fast that converges, and whether it does, depends on the
// unit.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <vector>

#include "tcnum/tcnum.hpp"

namespace {

using tcnum::Index;
using Vector = std::vector<double>;

constexpr Index n = 128;
constexpr Index panel = 16;
constexpr double condition = 3000;
constexpr int most_steps = 40;

/// Q diag(s) Q^T, with Q the sine transform and s falling from 1 to 1/condition in a scrambled order. It is
/// positive definite, so LU needs no pivoting.
Vector test_matrix() {
  Vector q(n * n);
  for (Index i = 0; i < n; ++i) {
    for (Index k = 0; k < n; ++k)
      q[i * n + k] =
          std::sqrt(2.0 / (n + 1)) * std::sin(std::numbers::pi * double((i + 1) * (k + 1)) / (n + 1));
  }
  Vector a(n * n);
  for (Index k = 0; k < n; ++k) {
    const double s = std::pow(condition, -double(k * (k + 1) / 2 % n) / (n - 1));
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < n; ++j) a[i * n + j] += q[i * n + k] * s * q[j * n + k];
    }
  }
  return a;
}

/// Blocked LU in f32. The panels use ordinary arithmetic; the updates, which are most of the work, use the
/// unit.
std::vector<float> factorise(const Vector& a, const tcnum::Unit& unit) {
  std::vector<float> lu(a.begin(), a.end());
  const tcnum::MutableMatrixView all = tcnum::view(lu.data(), n, n);
  for (Index first = 0; first < n; first += panel) {
    const Index next = first + panel;
    for (Index k = first; k < next; ++k) {
      for (Index i = k + 1; i < n; ++i) {
        const float multiplier = lu[i * n + k] /= lu[k * n + k];
        for (Index j = k + 1; j < (i < next ? n : next); ++j) lu[i * n + j] -= multiplier * lu[k * n + j];
      }
    }
    if (next == n) break;
    const tcnum::MatrixView lower = all.slice({0, next, first}, {1, n - next, panel});
    const tcnum::MatrixView upper = all.slice({0, first, next}, {1, panel, n - next});
    const tcnum::MutableMatrixView rest = all.slice({0, next, next}, {1, n - next, n - next});
    tcnum::matmul_into(rest, unit, {lower, upper, rest}, {.alpha = -1});
  }
  return lu;
}

Vector solve(const std::vector<float>& lu, Vector x) {
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) x[i] -= lu[i * n + j] * x[j];
  }
  for (Index i = n - 1; i >= 0; --i) {
    for (Index j = i + 1; j < n; ++j) x[i] -= lu[i * n + j] * x[j];
    x[i] /= lu[i * n + i];
  }
  return x;
}

double largest(const Vector& x) {
  double most = 0;
  for (const double value : x) most = std::fabs(value) <= most ? most : std::fabs(value);
  return most;
}

/// Prints the residual's size after each of the first steps. Returns whether it reached double precision.
bool refine(const char* name, const Vector& a, const tcnum::Unit& unit) {
  const std::vector<float> lu = factorise(a, unit);
  Vector x(n, 0.0);
  Vector residual(n, 1.0);
  std::printf("%-27s", name);
  for (int step = 1; step <= most_steps; ++step) {
    const Vector correction = solve(lu, residual);
    for (Index i = 0; i < n; ++i) x[i] += correction[i];
    for (Index i = 0; i < n; ++i) {
      residual[i] = 1;
      for (Index j = 0; j < n; ++j) residual[i] -= a[i * n + j] * x[j];
    }
    const double size = largest(residual);
    if (step <= 3) std::printf("  %7.1e", size);
    if (step >= 3 && size < 1e-14 * largest(x)) {
      std::printf("  converged in %d steps\n", step);
      return true;
    }
  }
  std::printf("  not converged after %d steps\n", most_steps);
  return false;
}

}  // namespace

int main() {
  using tcnum::find_instruction;
  const Vector a = test_matrix();
  std::printf("%-27s  residual after steps 1 to 3\n", "unit");
  const bool baseline_converged = refine("f32 multiply-adds", a, tcnum::fma_chain(tcnum::f32));
  refine("H100 f16", a, find_instruction("H100", tcnum::f16));
  refine("H100 f16, f16 accumulator", a,
         find_instruction("H100", {.a = tcnum::f16, .accumulator = tcnum::f16}));
  refine("V100 f16, f16 accumulator", a,
         find_instruction("V100", {.a = tcnum::f16, .accumulator = tcnum::f16}));
  refine("MI250 f16", a, find_instruction("MI250", tcnum::f16));
  refine("H100 tf32, truncated", a, find_instruction("H100", tcnum::tf32));
  refine("H100 bf16", a, find_instruction("H100", tcnum::bf16));
  return baseline_converged ? 0 : 1;
}
