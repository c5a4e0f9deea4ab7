// The linear systems that the study of refinement solves.
#pragma once

#include "lab/refinement/dense.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail::lab {

inline constexpr Index largest_order = 4096;

enum class SingularValues : std::uint8_t { geometric, arithmetic, one_small, one_large };

EnumNames enum_names(SingularValues);

struct LinearSystem {
  SquareMatrix a;
  Doubles b = {};
  Doubles x = {};        ///< What forward errors are measured against.
  double condition = 0;  ///< In the 2-norm.

  /// A y - b, rounded once.
  Doubles exact_excess(const Doubles& y, const Execution& execution) const;
};

/// A has random singular vectors, and singular values from 1 down to 1 / condition. x is standard normal,
/// and b is A x in f64.
LinearSystem random_system(Index n, double condition, SingularValues pattern, std::uint64_t seed);

/// The caller's, with its solution and an estimate of its condition number. Without a right side it gets one
/// as random_system() does. Throws if it cannot be solved.
LinearSystem given_system(const MatrixView& matrix, const std::optional<MatrixView>& right_side,
                          std::uint64_t seed, const Execution& execution);

/// The solution for b as it was rounded, to about the last bit of its largest element. Throws if the matrix
/// is singular to f64's precision.
Doubles true_solution(const LinearSystem& system, const Execution& execution);

}  // namespace tcnum::detail::lab
