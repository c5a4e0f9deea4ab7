// Numbers and matrices as a program hands them to cuBLAS.
#pragma once

#include <complex>

#include "stand_in/cublas/status.hpp"

namespace tcnum::detail::cublas {

struct TypeFacts {
  DataType type;
  const char* name;
  Format format;  ///< Of each part.
  bool is_complex = false;

  int bits() const { return format.bits() * (is_complex ? 2 : 1); }
};

/// Throws for a type that is not emulated.
const TypeFacts& facts_of(DataType type);

/// Throws an Error unless the GPU can reach all these bytes.
void check_reach(std::string_view name, const void* data, Index bytes);

std::complex<double> read_scalar(std::string_view name, const void* place, DataType type, PointerMode mode);
void write_scalar(void* place, DataType type, PointerMode mode, std::complex<double> value);

/// A batch of matrices that are stored by columns.
struct Stored {
  const void* data = nullptr;
  DataType type = DataType::r32f;
  Index rows = 0;  ///< These two are the sides after `op`.
  Index columns = 0;
  Index leading = 0;
  Op op = Op::none;
  Index batches = 1;
  Index stride = 0;      ///< From one matrix to the next, in elements.
  bool is_list = false;  ///< `data` has a pointer to each matrix.

  Index stored_rows() const { return op == Op::none ? rows : columns; }
  Index stored_columns() const { return op == Op::none ? columns : rows; }
  bool is_empty() const { return rows == 0 || columns == 0 || batches == 0; }
  Index bytes_of(Index elements) const { return elements * facts_of(type).bits() / 8; }
  /// Where one matrix starts.
  std::byte* start(Index batch) const;

  /// Refuses sizes as cuBLAS does.
  void validate() const;
  /// Throws an Error unless the GPU can reach every element.
  void check_reach(std::string_view name) const;
  /// The largest power of two, up to 256, that divides the addresses and any gap between matrices.
  Index alignment() const;
};

/// The transposes of such matrices, which are stored by rows, as tcnum's products take them. A list is
/// gathered and packed codes are unpacked, so it may hold a copy.
class Transposes {
 public:
  explicit Transposes(const Stored& stored);
  Transposes(const Transposes&) = delete;
  Transposes& operator=(const Transposes&) = delete;
  ~Transposes() = default;

  MutableMatrixView real() const;
  MutableComplexView complex() const;

  /// Hands what was written to a list back.
  void scatter() const;

 private:
  MutableMatrixView oriented(const MutableMatrixView& part) const;
  void copy_lines(bool is_gathering) const;

  Stored stored_;
  Matrix copy_;
  MutableMatrixView
      lines_;  ///< A row for each stored column, in which the parts of complex numbers take turns.
};

}  // namespace tcnum::detail::cublas
