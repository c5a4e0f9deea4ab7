// Complex matrices, and the operands of their products.
#pragma once

#include <complex>

#include "tcnum/operands.hpp"

namespace TCNUM_EXPORT tcnum {

/// Someone else's memory, seen as complex matrices. The parts have one shape, and may lie anywhere.
template <class Void>
struct BasicComplexView {
  BasicMatrixView<Void> real;
  BasicMatrixView<Void> imag;
  bool is_conjugated = false;  ///< The imaginary part counts with the opposite sign.

  BasicComplexView() = default;
  BasicComplexView(const BasicMatrixView<Void>& real_part, const BasicMatrixView<Void>& imaginary_part,
                   bool conjugate = false)
      : real(real_part), imag(imaginary_part), is_conjugated(conjugate) {}

  /// Of a matrix in whose rows real and imaginary parts take turns.
  static BasicComplexView of_pairs(BasicMatrixView<Void> pairs) {
    BasicMatrixView<Void> part = pairs;
    part.shape.columns /= 2;
    part.strides.column *= 2;
    BasicComplexView both(part, part);
    if (part.shape.size() > 0) both.imag.data = pairs.address({0, 0, 1});
    return both;
  }

  const Shape& shape() const { return real.shape; }
  std::complex<double> value(const Position& at) const {
    return {real.value(at), is_conjugated ? -imag.value(at) : imag.value(at)};
  }

  BasicComplexView transposed() const { return {real.transposed(), imag.transposed(), is_conjugated}; }
  BasicComplexView conjugated() const { return {real, imag, !is_conjugated}; }
  BasicComplexView slice(const Position& origin, const Shape& part) const {
    return {real.slice(origin, part), imag.slice(origin, part), is_conjugated};
  }

  operator BasicComplexView<const void>() const requires(!std::is_const_v<Void>) {
    return {real, imag, is_conjugated};
  }
};

using ComplexView = BasicComplexView<const void>;
using MutableComplexView = BasicComplexView<void>;

/// A row-major array of complex numbers.
template <class T>
ComplexView view(const std::complex<T>* data, Index rows, Index columns) {
  return ComplexView::of_pairs(view(reinterpret_cast<const T*>(data), rows, 2 * columns));
}

template <class T>
MutableComplexView view(std::complex<T>* data, Index rows, Index columns) {
  return MutableComplexView::of_pairs(view(reinterpret_cast<T*>(data), rows, 2 * columns));
}

/// A batch of complex matrices that owns its codes, which lie as in a row-major array of std::complex.
class ComplexMatrix {
 public:
  ComplexMatrix() = default;
  /// `format` is that of each part. Every code is 0.
  ComplexMatrix(const Format& format, const Shape& shape)
      : pairs_(format, {shape.batches, shape.rows, 2 * shape.columns}) {}

  const Format& format() const { return pairs_.format(); }
  Shape shape() const { return view().shape(); }
  /// The parts as one real matrix, with twice the columns.
  const Matrix& pairs() const { return pairs_; }

  ComplexView view() const { return ComplexView::of_pairs(pairs_.view()); }
  MutableComplexView mutable_view() { return MutableComplexView::of_pairs(pairs_.mutable_view()); }
  operator ComplexView() const { return view(); }

  std::complex<double> value(const Position& at) const { return view().value(at); }

  /// Compares bit patterns.
  friend bool operator==(const ComplexMatrix&, const ComplexMatrix&) = default;

 private:
  Matrix pairs_;
};

/// A matrix with one batch serves every batch, and one row or one column of C is repeated.
struct ComplexOperands {
  ComplexView a;
  ComplexView b;
  std::optional<ComplexView> c = {};

  Operands real_parts() const { return {a.real, b.real, c ? std::optional(c->real) : std::nullopt}; }
  Operands imaginary_parts() const { return {a.imag, b.imag, c ? std::optional(c->imag) : std::nullopt}; }
};

}  // namespace tcnum
