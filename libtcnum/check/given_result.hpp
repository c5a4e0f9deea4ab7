#pragma once

#include <optional>

#include "tcnum/execution.hpp"
#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// A kernel's result, perhaps saved in a wider format than it was computed in.
class GivenResult {
 public:
  /// Throws unless `saved` has this shape.
  GivenResult(const MatrixView& saved, const Shape& shape, const std::optional<Format>& out);

  const Format& format() const { return format_; }
  const Shape& shape() const { return saved_.shape; }
  /// Throws if the element is no value of format().
  Code code(const Position& at) const;

 private:
  MatrixView saved_;
  Format format_;
};

/// Throws if the execution says that the arguments are in a GPU's memory.
void require_host_memory(const Execution& execution);

/// Whether every element is a value of `format`, the sign of a zero aside.
bool fits(const MatrixView& matrix, const Format& format);

}  // namespace tcnum::detail
