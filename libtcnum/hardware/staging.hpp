// Operands of any M and N, cut into one instruction's fragments.
#pragma once

#include "hardware/form.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// The memory of one launch. A tile that passes an edge repeats the last row or column.
class Staging {
 public:
  /// Throws unless the operands are those of one instruction, in its formats. `form` must outlive this.
  Staging(const Form& form, const Operands& operands);

  /// How many tiles there are each way.
  const Shape& tiles() const { return tiles_; }
  std::span<std::byte> bytes() { return bytes_; }
  /// Where an operand's fragments start. They follow one another by batch, row and column.
  std::size_t offset(Role role) const { return offsets_[role]; }

  /// What the fragments of D hold now.
  Matrix result() const;

 private:
  Shape tiles_of(Role role) const;
  void gather(Role role, const MatrixView& source);

  const Form& form_;
  Shape shape_;
  Shape tiles_;
  std::array<std::size_t, role_count> offsets_{};
  std::vector<std::byte> bytes_;
};

}  // namespace tcnum::detail
