// A product whose operands all lie in one warp's registers, as those of mma and wmma do.
#pragma once

#include "ptx/instructions/matrix/layout.hpp"
#include "ptx/instructions/matrix/multiplier.hpp"
#include "ptx/instructions/matrix/rows.hpp"

namespace tcnum::ptx::detail {

/// The type of a fragment's registers.
inline Type register_type(const Fragment& fragment) {
  return fragment.register_bytes == 8 ? Type::b64 : Type::b32;
}

/// Takes the selector that follows a sparse instruction's metadata.
OperandLayout take_metadata_layout(Decoder& in, const Fragment& metadata);

/// Takes D, A, B, C and whatever follows them, and adds the step.
void emit_warp_product(Decoder& in, const MatrixUnit& by, const Fragments& fragments);

}  // namespace tcnum::ptx::detail
