#include "ptx/instructions/matrix/rows.hpp"

namespace tcnum::ptx::detail {

int take_selector(Decoder& in, const char* name, int limit) {
  const std::int64_t value = in.immediate();
  if (value < 0 || value >= limit) in.refuse(name, " is ", value, ", and must be from 0 to ", limit - 1);
  return static_cast<int>(value);
}

void require_between(const Decoder& in, int least, int most) {
  in.require(least);
  if (in.card.capability > most) in.refuse("sm_", in.card.capability, " does not have it");
}

Rows matrix_rows() {
  Rows all;
  for (const auto family :
       {ldmatrix_rows, mma_rows, wmma_rows, wgmma_rows, tensor_memory_rows, tcgen05_rows}) {
    const Rows rows = family();
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

}  // namespace tcnum::ptx::detail
