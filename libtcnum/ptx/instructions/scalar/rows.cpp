#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {

Rows scalar_rows() { return {}; }

}  // namespace tcnum::ptx::detail
