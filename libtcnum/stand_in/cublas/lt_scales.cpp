#include "stand_in/cublas/lt_scales.hpp"

#include "support/integers.hpp"
#include "tcnum/quantize.hpp"

namespace tcnum::detail::cublas {

ScaleLayout layout_of(ScaleMode mode) {
  const int capability = stand_in::emulated_gpu().card.capability;
  switch (mode) {
    case ScaleMode::tensor: return {};
    case ScaleMode::lines: return {1, 0};
    case ScaleMode::blocks_of_16:
    case ScaleMode::blocks_of_32:
      require(capability >= 100, Status::not_supported);
      return {1, mode == ScaleMode::blocks_of_16 ? 16 : 32};
    case ScaleMode::blocks_of_128:
    case ScaleMode::tiles_of_128:
      require(capability == 90, Status::not_supported);
      return {mode == ScaleMode::tiles_of_128 ? 128 : 1, 128};
  }
  fail("the scale mode ", static_cast<int>(mode), " is not emulated");
}

Matrix read_scales(std::string_view name, const void* data, ScaleMode mode, Index lines, Index k) {
  const ScaleLayout layout = layout_of(mode);
  const Shape shape{1, layout.lines > 0 ? divide_up(lines, layout.lines) : 1,
                    layout.k > 0 ? divide_up(k, layout.k) : 1};
  const Index padded_blocks = divide_up(shape.columns, 4) * 4;
  if (mode == ScaleMode::blocks_of_16 || mode == ScaleMode::blocks_of_32) {
    const Index count = divide_up(lines, 128) * 128 * padded_blocks;
    check_reach(name, data, count);
    return unswizzle_scales(view(data, 1, count, layout.k == 16 ? ue4m3 : ue8m0), lines, shape.columns);
  }
  // Tiles have k fastest, and blocks have it slowest.
  const Strides strides =
      mode == ScaleMode::tiles_of_128 ? Strides{0, padded_blocks, 1} : Strides{0, 1, shape.rows};
  check_reach(name, data,
              ((shape.rows - 1) * strides.row + (shape.columns - 1) * strides.column + 1) * f32.bytes());
  return Matrix(MatrixView{data, f32, shape, strides});
}

}  // namespace tcnum::detail::cublas
