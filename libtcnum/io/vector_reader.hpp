#pragma once

#include "io/input.hpp"
#include "tcnum/vector_file.hpp"

namespace tcnum::detail {

/// read_vector_file() on bytes from anywhere.
VectorFile read_vectors(const Input& input);

}  // namespace tcnum::detail
