// The two ways of giving a sparse A.
#pragma once

#include "tcnum/operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::detail {

/// How many elements a row of A stores for this K.
Index stored_columns(const Unit& unit, Index k);

/// Throws unless each index lies in its own group and differs from its neighbour there.
void check_indices(const Unit& unit, const MatrixView& a_index);

/// A caller's operands, as the unit takes them: with A compressed if a sparse unit was given it dense, and
/// with scales repeated if each covers several blocks of a block-scaled one.
class StoredOperands {
 public:
  /// Throws if A lacks the unit's pattern once it is converted. A group with too few non-zeros stores its
  /// first zeros.
  StoredOperands(const Unit& unit, const Operands& given, const Schedule& schedule);
  StoredOperands(const StoredOperands&) = delete;
  StoredOperands& operator=(const StoredOperands&) = delete;
  ~StoredOperands() = default;

  const Operands& get() const { return operands_; }

 private:
  Operands operands_;
  Matrix values_;
  Matrix indices_;
  std::optional<Matrix> a_scale_;
  std::optional<Matrix> b_scale_;
};

}  // namespace tcnum::detail
