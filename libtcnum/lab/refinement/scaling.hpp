// The scalings of Higham, Pranesh and Zounon, "Squeezing a Matrix into Half Precision".
#pragma once

#include "lab/refinement/dense.hpp"

namespace tcnum::detail::lab {

/// Both scalings give every row and every column the same largest magnitude.
enum class Equilibration : std::uint8_t {
  none,
  two_sided,  ///< Rows, then columns.
  symmetric,  ///< Both at once, over and over, which keeps a symmetric matrix so.
};

EnumNames enum_names(Equilibration);

/// The scaled matrix is `factor` times A, with each row and column divided by its own number.
struct DiagonalScaling {
  Doubles rows;
  Doubles columns;
  double factor = 1;

  double element(const SquareMatrix& a, Index i, Index j) const {
    return a(i, j) / rows[i] / columns[j] * factor;
  }
};

/// Unless `how` is `none`, the scaled matrix's largest magnitude is `largest`. Throws if a row or a column
/// is zero.
DiagonalScaling equilibrate(const SquareMatrix& a, Equilibration how, double largest);

}  // namespace tcnum::detail::lab
