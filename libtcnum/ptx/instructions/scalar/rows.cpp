#include "ptx/instructions/scalar/rows.hpp"

namespace tcnum::ptx::detail {

Rows scalar_rows() {
  Rows rows;
  for (const auto family :
       {bit_rows, comparison_rows, conversion_rows, float_rows, function_rows, integer_rows})
    std::ranges::copy(family(), std::back_inserter(rows));
  return rows;
}

}  // namespace tcnum::ptx::detail
