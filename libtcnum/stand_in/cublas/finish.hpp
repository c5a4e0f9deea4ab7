// What cublasLt does to a result after its bias.
#pragma once

#include "tcnum/matrix.hpp"

namespace tcnum::detail::cublas {

struct Finish {
  enum class Activation : std::uint8_t { none, relu, gelu };

  Activation activation = Activation::none;
  float* largest = nullptr;  ///< Takes the largest magnitude, after the activation and before the scale.
  float scale = 1;

  /// Whether it must see the values in f32, before they are rounded to the result's format.
  bool needs_wide_values() const {
    return activation == Activation::gelu || largest != nullptr || scale != 1;
  }

  /// `values` is `d` itself, unless it needs wide ones.
  void apply(const MatrixView& values, const MutableMatrixView& d) const;
};

}  // namespace tcnum::detail::cublas
