// The instruction descriptor of tcgen05.mma, which gives at run time what other products spell in their
// names.
#pragma once

#include "ptx/instructions/matrix/multiplier.hpp"
#include "ptx/instructions/matrix/shared_matrix.hpp"

namespace tcnum::ptx::detail {

struct Tcgen05Form {
  /// `units` are those of the instruction's kind, and `blocks` is 1 or 2. Throws a Fault if it is not valid.
  Tcgen05Form(std::uint32_t descriptor, std::span<const MatrixUnit> units, int blocks);

  const MatrixUnit* by = nullptr;
  int elements_per_byte;
  int rows;  ///< In each block.
  int columns;
  SharedMatrix::Request a;
  SharedMatrix::Request b;
  bool negates_a;
  bool negates_b;
  int metadata_column;
  int a_scale_byte;
  int b_scale_byte;
};

}  // namespace tcnum::ptx::detail
