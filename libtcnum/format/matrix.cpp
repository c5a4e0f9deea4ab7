#include "tcnum/matrix.hpp"

#include "format/elements.hpp"
#include "format/random.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace {

std::size_t bytes_for(const Format& format, const Shape& shape) {
  validate(format);
  Index bytes = format.bytes();
  for (const Index extent : {shape.columns, shape.rows, shape.batches}) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes))
      detail::fail("a matrix cannot have the shape ", shape);
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

Matrix::Matrix(const Format& format, const Shape& shape)
    : format_(format), shape_(shape), bytes_(bytes_for(format, shape)) {}

Matrix::Matrix(const MatrixView& source) : Matrix(source.format, source.shape) {
  const MutableMatrixView copy = mutable_view();
  detail::for_each_element(shape_, [&](const Position& at) { copy.set_code(at, source.code(at)); });
}

Matrix convert(const MatrixView& source, const Format& to, const Conversion& how) {
  validate(source.format);
  validate(how);
  Matrix result(to, source.shape);
  const MutableMatrixView target = result.mutable_view();
  detail::for_each_element(source.shape, [&](const Position& at) {
    target.set_code(at, convert(source.format, source.code(at), to, detail::conversion_at(how, at)));
  });
  return result;
}

std::string to_string(const Position& at) {
  return detail::concat("[", at.batch, ", ", at.row, ", ", at.column, "]");
}

std::string to_string(const Shape& shape) {
  return detail::concat(shape.batches == 1 ? "" : detail::concat(shape.batches, "x"), shape.rows, "x",
                        shape.columns);
}

std::string to_string(const Matrix& matrix) {
  std::string text;
  detail::for_each_element(matrix.shape(), [&](const Position& at) {
    if (!text.empty()) text += at.column > 0 ? " " : at.row > 0 ? "\n" : "\n\n";
    text += detail::shortest(matrix.value(at));
  });
  return text;
}

}  // namespace tcnum
