#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {

Rows async_rows() { return {}; }

}  // namespace tcnum::ptx::detail
