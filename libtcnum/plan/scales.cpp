#include "plan/scales.hpp"

#include <bit>

#include "format/elements.hpp"
#include "plan/bind.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// The side of `count` equal blocks that cover `extent`, the last perhaps in part.
Index block_side(const char* name, const MatrixView& scales, Index extent, Index count) {
  if (extent == 0) return 1;
  if (count > 0) {
    const auto side = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(divide_up(extent, count))));
    if (divide_up(extent, side) == count) return side;
    if (extent % count == 0) return extent / count;
  }
  fail(name, " is ", scales.shape, ", but ", count, " equal blocks cannot cover a side of ", extent,
       "; give one scale, one for each row or column, or one for each block");
}

/// The layout that the scales' shape implies. They are `lines` by `k`, whichever operand they belong to.
ScaleLayout infer_layout(const char* name, const MatrixView& scales, Side side, Index lines, Index k) {
  const Shape counts = side == Side::a ? scales.shape : scales.transposed().shape;
  const auto side_of = [&](Index extent, Index count) {
    const Index length = block_side(name, scales, extent, count);
    return count == 1 ? 0 : length;
  };
  return {side_of(lines, counts.rows), side_of(k, counts.columns)};
}

}  // namespace

std::optional<BlockScales> bind_scales(const std::optional<MatrixView>& scales, Side side,
                                       const std::optional<ScaleLayout>& given, Index lines, Index k) {
  if (!scales || lines == 0 || k == 0) return std::nullopt;
  const char* name = side == Side::a ? "a_scale" : "b_scale";
  const ScaleLayout layout = given ? *given : infer_layout(name, *scales, side, lines, k);
  Shape block{1, layout.lines > 0 ? layout.lines : lines, layout.k > 0 ? layout.k : k};
  Shape counts{1, divide_up(lines, block.rows), divide_up(k, block.columns)};
  if (side == Side::b) {
    std::swap(block.rows, block.columns);
    std::swap(counts.rows, counts.columns);
  }
  check_extent(name, *scales, counts.rows, counts.columns, concat(" in the layout ", layout).c_str());
  return BlockScales{for_all_batches(*scales), layout, block.rows, block.columns};
}

std::optional<Matrix> repeat_scales(const Scaling& scaling, const MatrixView& scales, Side side,
                                    const std::optional<ScaleLayout>& given, Index lines, Index k) {
  const Shape counts = side == Side::a ? scales.shape : scales.transposed().shape;
  const Index blocks = divide_up(k, scaling.block);
  const bool is_own = counts.rows == lines && counts.columns == blocks;
  const bool fits_128 =
      counts.columns == divide_up(k, 128) && (counts.rows == lines || counts.rows == divide_up(lines, 128));
  if (is_own || lines == 0 || k == 0 || (!given && !fits_128)) return std::nullopt;
  const ScaleLayout layout = given.value_or(ScaleLayout(counts.rows == lines ? 1 : 128, 128));
  if (layout.k % scaling.block != 0)
    fail("scales in the layout ", layout, " would change within the unit's blocks of ", scaling.block);
  const BlockScales placed = *bind_scales(scales, side, layout, lines, k);
  Matrix repeated(scales.format, side == Side::a ? Shape{counts.batches, lines, blocks}
                                                 : Shape{counts.batches, blocks, lines});
  for_each_element(repeated.shape(), [&](const Position& at) {
    Position element = at;
    (side == Side::a ? element.column : element.row) *= scaling.block;
    repeated.set_code(at, scales.code(placed.place(element)));
  });
  return repeated;
}

}  // namespace tcnum::detail
