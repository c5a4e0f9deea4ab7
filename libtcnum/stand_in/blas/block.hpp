#pragma once

#include <complex>
#include <vector>

#include "tcnum/complex.hpp"

namespace tcnum::detail::blas {

template <class T>
inline constexpr bool is_complex = !std::is_floating_point_v<T>;

template <class T>
using RealOf = decltype(std::real(T{}));

template <class T>
T conjugate_if(bool wanted, T x) {
  if constexpr (is_complex<T>) return wanted ? std::conj(x) : x;
  return x;
}

/// A matrix of real or complex numbers in someone else's memory.
template <class T>
struct Block {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 1;
  Index column_stride = 1;
  bool is_conjugated = false;

  /// The element as it is stored, and as it counts.
  T& stored(Index i, Index j) const { return data[i * row_stride + j * column_stride]; }
  T value(Index i, Index j) const { return conjugate_if(is_conjugated, stored(i, j)); }

  Block part(Index i, Index j, Index height, Index width) const {
    return {&stored(i, j), height, width, row_stride, column_stride, is_conjugated};
  }
  Block transposed() const { return {data, columns, rows, column_stride, row_stride, is_conjugated}; }
  Block conjugated(bool wanted) const {
    return {data, rows, columns, row_stride, column_stride, is_conjugated != wanted};
  }

  /// The stored real parts, or for 1 the imaginary ones.
  MutableMatrixView component(int which = 0) const {
    constexpr Index step = is_complex<T> ? 2 : 1;
    return {reinterpret_cast<RealOf<T>*>(data) + which,
            *floating_format<RealOf<T>>(),
            {1, rows, columns},
            {0, step * row_stride, step * column_stride}};
  }

  MutableComplexView parts() const { return {component(0), component(1), is_conjugated}; }

  /// Calls `action(i, j)` for each element, in the order of memory.
  void for_each(const auto& action) const {
    const bool by_rows = column_stride < row_stride;
    for (Index outer = 0; outer < (by_rows ? rows : columns); ++outer) {
      for (Index inner = 0; inner < (by_rows ? columns : rows); ++inner)
        by_rows ? action(outer, inner) : action(inner, outer);
    }
  }
};

/// A block of zeros that owns its memory.
template <class T>
class OwnBlock : public Block<T> {
 public:
  OwnBlock(Index height, Index width) : Block<T>{nullptr, height, width, width, 1}, values_(height * width) {
    this->data = values_.data();
  }
  OwnBlock(const OwnBlock&) = delete;
  OwnBlock& operator=(const OwnBlock&) = delete;
  ~OwnBlock() = default;

 private:
  std::vector<T> values_;
};

}  // namespace tcnum::detail::blas
