#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {

Rows matrix_rows() { return {}; }

}  // namespace tcnum::ptx::detail
