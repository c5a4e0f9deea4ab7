#include "ptx/instructions/async/rows.hpp"

namespace tcnum::ptx::detail {

Rows async_rows() {
  return joined_rows({bulk_copy_rows, cluster_rows, mbarrier_rows, remote_store_rows, small_copy_rows,
                      tensor_copy_rows, tensor_map_rows});
}

}  // namespace tcnum::ptx::detail
