#include "ptx/instructions/matrix/rows.hpp"

namespace tcnum::ptx::detail {

int take_selector(Decoder& in, const char* name, int limit) {
  const std::int64_t value = in.immediate();
  if (value < 0 || value >= limit)
    in.refuse("has ", name, " of ", value, ", which is not from 0 to ", limit - 1);
  return static_cast<int>(value);
}

void require_between(const Decoder& in, int least, int most) {
  in.require(least);
  if (in.card.capability > most) in.refuse("does not exist on sm_", in.card.capability);
}

Rows matrix_rows() {
  return joined_rows({ldmatrix_rows, mma_rows, wmma_rows, wgmma_rows, tensor_memory_rows, tcgen05_rows});
}

}  // namespace tcnum::ptx::detail
