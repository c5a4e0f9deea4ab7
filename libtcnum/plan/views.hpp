// Checks of the memory that a caller gives.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// Throws unless it has a valid format and shape, and data.
void check_view(const char* name, const MatrixView& view);

/// Whether two views may have a byte in common.
bool overlaps(const MatrixView& x, const MatrixView& y);

void copy_codes(const MatrixView& from, const MutableMatrixView& to);

/// Throws unless `d` can take a result of this shape and format.
void check_destination(const MutableMatrixView& d, const Shape& shape, const Format& format);

/// Calls `write` with `d`; or if that overlaps an operand, with other memory that is then copied to it.
void write_apart(const MutableMatrixView& d, std::initializer_list<std::optional<MatrixView>> operands,
                 const auto& write) {
  if (std::ranges::none_of(operands, [&](const auto& view) { return view && overlaps(*view, d); }))
    return write(d);
  Matrix result(d.format, d.shape);
  write(result.mutable_view());
  copy_codes(result, d);
}

}  // namespace tcnum::detail
