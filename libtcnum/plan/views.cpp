#include "plan/views.hpp"

#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// Whether two matrices lie side by side in the lines of one larger array, as a factorisation's blocks do.
bool lie_side_by_side(const MatrixView& x, const MatrixView& y) {
  // In bytes: from one line to the next, and the length of a line.
  const auto lines_of = [](const MatrixView& view) {
    const MatrixView by_rows = view.strides.column == 1 ? view : view.transposed();
    const bool has_lines = view.shape.batches == 1 && by_rows.strides.column == 1;
    return std::pair(has_lines ? by_rows.strides.row * view.format.bytes() : 0,
                     by_rows.shape.columns * view.format.bytes());
  };
  const auto [pitch, x_length] = lines_of(x);
  const auto [y_pitch, y_length] = lines_of(y);
  if (pitch <= 0 || pitch != y_pitch) return false;
  const Index distance = reinterpret_cast<std::intptr_t>(y.data) - reinterpret_cast<std::intptr_t>(x.data);
  const Index offset = (distance % pitch + pitch) % pitch;
  return offset >= x_length && offset + y_length <= pitch;
}

}  // namespace

void check_view(const char* name, const MatrixView& view) {
  validate(view.format);
  const auto [batches, rows, columns] = view.shape;
  Index size = 0;
  if (batches < 0 || rows < 0 || columns < 0 || __builtin_mul_overflow(rows, columns, &size) ||
      __builtin_mul_overflow(size, batches, &size)) {
    fail(name, " cannot have the shape ", view.shape);
  }
  if (view.data == nullptr && size > 0) fail(name, " is ", view.shape, " but has no data");
}

bool overlaps(const MatrixView& x, const MatrixView& y) {
  const auto span_of = [](const MatrixView& view) {
    const Strides& step = view.strides;
    const Position last{view.shape.batches - 1, view.shape.rows - 1, view.shape.columns - 1};
    const Position lowest{step.batch < 0 ? last.batch : 0, step.row < 0 ? last.row : 0,
                          step.column < 0 ? last.column : 0};
    const Position highest{last.batch - lowest.batch, last.row - lowest.row, last.column - lowest.column};
    return std::pair(reinterpret_cast<std::uintptr_t>(view.address(lowest)),
                     reinterpret_cast<std::uintptr_t>(view.address(highest)) + view.format.bytes());
  };
  return x.shape.size() > 0 && y.shape.size() > 0 && span_of(x).first < span_of(y).second &&
         span_of(y).first < span_of(x).second && !lie_side_by_side(x, y);
}

void copy_codes(const MatrixView& from, const MutableMatrixView& to) {
  if (from.strides.column != 1 || to.strides.column != 1 || to.shape.columns == 0 ||
      from.format.bytes() != to.format.bytes())
    return for_each_position(to.shape, [&](const Position& at) { to.set_code(at, from.code(at)); });
  for_each_position({to.shape.batches, to.shape.rows, 1}, [&](const Position& at) {
    std::memmove(to.address(at), from.address(at), to.shape.columns * to.format.bytes());
  });
}

void check_destination(const MutableMatrixView& d, const Shape& shape, const Format& format) {
  check_view("D", d);
  if (d.shape != shape) fail("D is ", d.shape, ", but the result is ", shape);
  if (d.format != format) fail("D is in ", d.format, ", but the result is in ", format);
  const bool repeats = (shape.batches > 1 && d.strides.batch == 0) ||
                       (shape.rows > 1 && d.strides.row == 0) || (shape.columns > 1 && d.strides.column == 0);
  if (repeats && shape.size() > 0) fail("D has a stride of 0, so its elements would overwrite each other");
}

}  // namespace tcnum::detail
