// Mixed-precision iterative refinement: LU with its updates on a unit, and residuals in f64.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "format/random.hpp"
#include "lab/setup.hpp"
#include "tcnum/matmul.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum::detail::lab {
namespace {

using Doubles = std::vector<double>;

enum class SingularValues : std::uint8_t { geometric, arithmetic, one_small, one_large };

EnumNames enum_names(SingularValues /*unused*/) {
  static constexpr std::string_view names[] = {"geometric", "arithmetic", "one-small", "one-large"};
  return {"pattern of singular values", names};
}

Doubles normal_vector(Index n, std::uint64_t key) {
  const Matrix drawn = draw({}, f64, {1, 1, n}, key);
  Doubles x(n);
  for (Index i = 0; i < n; ++i) x[i] = drawn.value({0, 0, i});
  return x;
}

/// A NaN is larger than any number.
double infinity_norm(std::span<const double> x) {
  double most = 0;
  for (const double value : x) {
    if (std::isnan(value)) return value;
    most = std::max(most, std::fabs(value));
  }
  return most;
}

/// A x = b, where A has singular values from 1 down to 1 / condition, and random singular vectors.
struct LinearSystem {
  LinearSystem(Index order, double condition, SingularValues pattern, std::uint64_t seed)
      : n(order), a(n * n), x(normal_vector(n, mix(seed, 0))) {
    for (Index i = 0; i < n; ++i) {
      const double place = static_cast<double>(i) / static_cast<double>(n - 1);
      const double values[] = {std::pow(condition, -place), std::lerp(1.0, 1 / condition, place),
                               i + 1 < n ? 1 : 1 / condition, i == 0 ? 1 : 1 / condition};
      a[i * n + i] = values[static_cast<int>(pattern)];
    }
    // Stewart's method: reflections of growing length make an orthogonal matrix that favours no direction.
    for (Index first = n - 1; first-- > 0;) {
      reflect(first, normal_vector(n - first, mix(mix(seed, 1), first)), n, 1);
      reflect(first, normal_vector(n - first, mix(mix(seed, 2), first)), 1, n);
    }
    b = times(x);
    for (Index i = 0; i < n; ++i) {
      norm = std::max(norm, std::accumulate(&a[i * n], &a[i * n] + n, 0.0,
                                            [](double sum, double y) { return sum + std::fabs(y); }));
    }
  }

  /// Applies the reflection that takes `v` to the first axis, to the trailing block's columns or rows.
  void reflect(Index first, Doubles v, Index along, Index across) {
    checkpoint(n * n);
    v[0] += std::copysign(std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0)), v[0]);
    const double factor = 2 / std::inner_product(v.begin(), v.end(), v.begin(), 0.0);
    for (Index line = first; line < n; ++line) {
      double* const start = &a[first * along + line * across];
      double share = 0;
      for (Index i = 0; i < n - first; ++i) share += v[i] * start[i * along];
      for (Index i = 0; i < n - first; ++i) start[i * along] -= factor * share * v[i];
    }
  }

  Doubles times(const Doubles& y) const {
    Doubles product(n);
    for (Index i = 0; i < n; ++i) product[i] = std::inner_product(y.begin(), y.end(), &a[i * n], 0.0);
    return product;
  }

  Index n;
  Doubles a;  ///< By rows.
  Doubles x;
  Doubles b;
  double norm = 0;
};

/// Blocked LU with partial pivoting. The panels are in ordinary arithmetic, and the updates on the unit.
template <class Real>
class Factors {
 public:
  Factors(const LinearSystem& system, const Design& design, Index panel, const Execution& execution)
      : n_(system.n), lu_(system.a.begin(), system.a.end()), rows_(n_) {
    std::iota(rows_.begin(), rows_.end(), 0);
    const MutableMatrixView all = view(lu_.data(), n_, n_);
    Schedule schedule = design.schedule;
    schedule.alpha = -1;
    SeedStream seeds{schedule.seed};
    for (Index first = 0; first < n_; first += panel) {
      const Index next = std::min(first + panel, n_);
      const Index rest = n_ - next;
      for (Index k = first; k < next; ++k) eliminate(k, next);
      if (rest == 0) break;
      for (Index i = first + 1; i < next; ++i) {
        for (Index k = first; k < i; ++k) subtract_row(i, k, next, n_);
      }
      const MutableMatrixView trailing = all.slice({0, next, next}, {1, rest, rest});
      schedule.seed = seeds.next();
      matmul_into(trailing, design.unit,
                  {all.slice({0, next, first}, {1, rest, panel}),
                   all.slice({0, first, next}, {1, panel, rest}), trailing},
                  schedule, execution);
    }
  }

  /// In f64.
  Doubles solve(const Doubles& b) const {
    Doubles x(n_);
    for (Index i = 0; i < n_; ++i)
      x[i] = b[rows_[i]] - std::inner_product(x.begin(), x.begin() + i, &lu_[i * n_], 0.0);
    for (Index i = n_; i-- > 0;) {
      const Real* const diagonal = &lu_[i * n_ + i];
      x[i] = (x[i] - std::inner_product(x.begin() + i + 1, x.end(), diagonal + 1, 0.0)) / *diagonal;
    }
    return x;
  }

 private:
  Real& at(Index i, Index j) { return lu_[i * n_ + j]; }

  void subtract_row(Index i, Index k, Index begin, Index end) {
    for (Index j = begin; j < end; ++j) at(i, j) -= at(i, k) * at(k, j);
  }

  void eliminate(Index k, Index end) {
    checkpoint(n_ * (end - k));
    Index pivot = k;
    for (Index i = k; i < n_; ++i) pivot = std::fabs(at(i, k)) > std::fabs(at(pivot, k)) ? i : pivot;
    for (Index j = 0; j < n_; ++j) std::swap(at(k, j), at(pivot, j));
    std::swap(rows_[k], rows_[pivot]);
    for (Index i = k + 1; i < n_; ++i) {
      at(i, k) /= at(k, k);
      subtract_row(i, k, k + 1, end);
    }
  }

  Index n_;
  std::vector<Real> lu_;
  std::vector<Index> rows_;
};

Doubles difference_of(Doubles x, const Doubles& y) {
  std::ranges::transform(x, y, x.begin(), std::minus{});
  return x;
}

void append_refinement(Table& table, const LinearSystem& system, const auto& factors, Index most_steps) {
  const auto forward_error = [&](const Doubles& x) {
    return infinity_norm(difference_of(x, system.x)) / infinity_norm(system.x);
  };
  // The test by which LAPACK's dsgesv stops.
  const double tolerance = std::sqrt(static_cast<double>(system.n)) * 0x1p-53;
  Doubles x = factors.solve(system.b);
  const double first_error = forward_error(x);
  for (Index steps = 0;; ++steps) {
    checkpoint(system.n * system.n);
    const Doubles excess = difference_of(system.times(x), system.b);
    const double backward_error = infinity_norm(excess) / (system.norm * infinity_norm(x));
    if (!(backward_error > tolerance) || steps == most_steps) {
      return append(table,
                    {{"converged", Index{backward_error <= tolerance && std::isfinite(infinity_norm(x))}},
                     {"steps", steps},
                     {"first_error", first_error},
                     {"forward_error", forward_error(x)},
                     {"backward_error", backward_error}});
    }
    x = difference_of(x, factors.solve(excess));
  }
}

Table run_refinement(const Setup& setup) {
  constexpr Index largest_order = 4096;
  const std::vector<Design> designs = setup.designs();
  const Index n = setup.integer("size", 2);
  const Index panel = setup.integer("panel", 1);
  const Index most_steps = setup.integer("steps", 0);
  const auto pattern = setup.choice<SingularValues>("singular_values");
  if (n > largest_order) fail("option size is ", n, "; the limit is ", largest_order);
  if (panel >= n)
    fail("option panel is ", panel, "; unless it is below the size, ", n, ", the unit has no part");
  const std::vector<double> conditions = setup.reals("condition");
  if (std::ranges::min(conditions) < 1) fail("option condition: a condition number is at least 1");
  for (const Design& design : designs) {
    const Schedule& schedule = design.schedule;
    if (design.unit.model.a.is_integer() && !schedule.multiword)
      fail(design.name, " would round the factors to integers; give it a multiword scheme, such as ozaki2");
    if (schedule.alpha != 1 || schedule.beta != 1 || schedule.out)
      fail(design.name, " sets alpha, beta or the output's format, but the factorisation has its own");
  }

  std::vector<LinearSystem> systems;
  for (const double condition : conditions) systems.emplace_back(n, condition, pattern, setup.seed());
  Table table{
      concat("Iterative refinement: n = ", n, ", panels of ", panel, ", ", pattern, " singular values"), {}};
  for (const Design& design : designs) {
    const bool is_single = holds(f32, apparent_unit(design.unit, design.schedule).model.accumulation.format);
    for (std::size_t i = 0; i < systems.size(); ++i) {
      const Execution execution = setup.begin_part(table.rows(), std::ssize(designs) * std::ssize(systems));
      append(table, {{"design", design.name}, {"condition", conditions[i]}});
      is_single ? append_refinement(table, systems[i], Factors<float>(systems[i], design, panel, execution),
                                    most_steps)
                : append_refinement(table, systems[i], Factors<double>(systems[i], design, panel, execution),
                                    most_steps);
    }
  }
  return table;
}

}  // namespace

StudyEntry refinement_study() {
  return {{"refinement", "Steps of iterative refinement against the condition number, with LU on a unit",
           joined({design_options("H100,fma:f32", "bf16,f16,tf32"),
                   {{"condition", "1e1,1e2,1e3,1e4,1e5,1e6,1e7,1e8,1e9", "Condition numbers, in the 2-norm"},
                    {"singular_values", "geometric",
                     "How they fall: geometric, arithmetic, one-small or one-large"},
                    {"size", "128", "The order of the matrix"},
                    {"panel", "16", "The columns that are factorised between two updates"},
                    {"steps", "30", "The most corrections"},
                    seed_option()}})},
          run_refinement};
}

}  // namespace tcnum::detail::lab
