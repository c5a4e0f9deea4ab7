#include "ptx/instructions/scalar/rows.hpp"

namespace tcnum::ptx::detail {

Rows scalar_rows() {
  return joined_rows({bit_rows, comparison_rows, conversion_rows, float_rows, function_rows, integer_rows});
}

}  // namespace tcnum::ptx::detail
