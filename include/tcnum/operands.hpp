// The matrices that a product reads.
#pragma once

#include <optional>

#include "tcnum/matrix.hpp"

namespace TCNUM_EXPORT tcnum {

/// Which operand a matrix is. k runs along the rows of A, and down the columns of B.
enum class Side : std::uint8_t { a, b };

EnumNames enum_names(Side);

/// The inputs of a product, in any formats. A matrix with one batch serves every batch.
struct Operands {
  MatrixView a;  ///< M x K; with `a_index`, the M x K/2 stored elements.
  MatrixView b;  ///< K x N.
  /// M x N. One row or one column is repeated, here and in `bias`.
  std::optional<MatrixView> c = {};

  /// For a sparse unit: the column of each stored element, or its place within its group, as integers.
  /// Without it, `a` is dense and must have the unit's pattern.
  std::optional<MatrixView> a_index = {};

  /// For a block-scaled unit, its scales: M x ceil(K/block) and ceil(K/block) x N.
  ///
  /// For any other unit, the kernel's, in the schedule's ScaleLayout. Without one they cover their operand in
  /// equal blocks, whose side is the power of two that gives that many, or failing that the exact quotient.
  std::optional<MatrixView> a_scale = {};
  std::optional<MatrixView> b_scale = {};

  /// Added in the epilogue.
  std::optional<MatrixView> bias = {};
};

}  // namespace tcnum
