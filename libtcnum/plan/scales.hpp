// What each of a caller's scales covers.
#pragma once

#include "plan/problem.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// The scales of an operand that is `lines` by `k`, in the layout given or else in that which their shape
/// implies.
std::optional<BlockScales> bind_scales(const std::optional<MatrixView>& scales, Side side,
                                       const std::optional<ScaleLayout>& given, Index lines, Index k);

/// For a block-scaled unit whose scales each cover several of its blocks, a matrix with one for each.
/// Nothing, if they need no repeating. Without a layout, only blocks of 128 k are recognised.
std::optional<Matrix> repeat_scales(const Scaling& scaling, const MatrixView& scales, Side side,
                                    const std::optional<ScaleLayout>& given, Index lines, Index k);

}  // namespace tcnum::detail
