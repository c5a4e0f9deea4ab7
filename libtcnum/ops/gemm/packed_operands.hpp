// Narrow elements and a sparse A's indices, as NVIDIA's instructions pack them into bytes.
#pragma once

#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// Where FP4 has a byte to itself, it lies this many bits up.
inline constexpr int lone_fp4_shift = 2;

/// An operand whose rows run along k, with each code low in an element of its own.
inline Matrix unpacked_along_k(const MatrixView& held, int each) {
  Matrix codes(held.format, {1, held.shape.rows, held.shape.columns * each});
  for_each_position(codes.shape(), [&](const Position& at) {
    const Index shift = each > 1 ? at.column % each * (8 / each) : held.format == e2m1 ? lone_fp4_shift : 0;
    codes.set_code(at, held.code({0, at.row, at.column / each}) >> shift);
  });
  return codes;
}

/// Each stored element's place in its group. A tf32 counts as two 16-bit halves, and the `each` elements of a
/// byte as one.
inline Matrix places_of(const MatrixView& metadata, const MatrixView& a, int each) {
  const int halves = a.format == tf32 ? 2 : 1;
  Matrix places(u8, a.shape);
  for_each_position(a.shape, [&](const Position& at) {
    const Index bit = at.column / each * 2 * halves;
    places.set_code(at,
                    (metadata.code({0, at.row, bit / 8}) >> bit % 8 & 3) / halves * each + at.column % each);
  });
  return places;
}

}  // namespace tcnum::detail
