// How cublasLt keeps the scales of A and B in memory.
#pragma once

#include "stand_in/cublas/lt_descriptors.hpp"
#include "stand_in/cublas/product.hpp"

namespace tcnum::detail::cublas {

/// Refuses a mode that this GPU lacks.
ScaleLayout layout_of(ScaleMode mode);

/// Those of an operand with so many rows of A, or columns of B.
Matrix read_scales(std::string_view name, const void* data, ScaleMode mode, Index lines, Index k);

}  // namespace tcnum::detail::cublas
