#include "ptx/instructions/async/rows.hpp"

namespace tcnum::ptx::detail {

Rows async_rows() {
  Rows rows;
  for (const Rows& family : {bulk_copy_rows(), cluster_rows(), mbarrier_rows(), remote_store_rows(),
                             small_copy_rows(), tensor_copy_rows(), tensor_map_rows()})
    rows.insert(rows.end(), family.begin(), family.end());
  return rows;
}

}  // namespace tcnum::ptx::detail
