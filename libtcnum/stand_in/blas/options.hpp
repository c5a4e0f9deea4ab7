#pragma once

#include <memory>

#include "c/context.hpp"

namespace tcnum::detail::blas {

enum class Precision : std::uint8_t { both, single_only, double_only };

EnumNames enum_names(Precision);

/// The magnitudes that neither become zero nor overflow as the unit takes them.
struct OperandRange {
  double least = 0;
  double largest = 0;
};

struct BlasOptions {
  /// Throws for options that no BLAS call could follow.
  explicit BlasOptions(std::string_view line);

  std::unique_ptr<tcnum_context> context;
  Index min_size = 32;  ///< A product with a shorter side is left to ordinary arithmetic.
  Precision precision = Precision::both;
  OperandRange a_range;
  OperandRange b_range;
  bool follows_cublas = false;  ///< The scheme is cuBLAS's, whose order is stated for results stored by rows.
  bool may_transpose = false;   ///< The product of the transposes has the bits of the transposed product.
};

}  // namespace tcnum::detail::blas
