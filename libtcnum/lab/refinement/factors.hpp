// Blocked LU with partial pivoting. The panels are in ordinary arithmetic, and the updates on a unit.
#pragma once

#include "lab/refinement/scaling.hpp"
#include "tcnum/request.hpp"

namespace tcnum::detail::lab {

enum class Looking : std::uint8_t {
  right,  ///< Each panel updates all that is left of the matrix, which is stored again each time.
  left,   ///< Each panel takes all its updates at once and is stored once, as Lopez and Mary propose.
};

enum class Breakdown : std::uint8_t { overflow, zero_pivot };

EnumNames enum_names(Looking);
EnumNames enum_names(Breakdown);

struct Factorisation {
  Index panel;
  Format storage;  ///< Of the matrix and its factors; no wider than panel_format().
  Looking looking = Looking::right;
};

/// f32, or f64 if the design's sums are wider than that.
Format panel_format(const Prediction& design);

class Factors {
 public:
  /// Factorises the scaled matrix.
  Factors(const SquareMatrix& a, DiagonalScaling scaling, const Resolved<Prediction>& design,
          const Factorisation& how);

  /// If it is set, there are no factors to solve with.
  const std::optional<Breakdown>& breakdown() const { return breakdown_; }
  const DiagonalScaling& scaling() const { return scaling_; }
  /// On the operands of each update in turn.
  const std::vector<Note>& notes() const { return notes_; }

  /// These solve in f64, for the matrix as it was before scaling.
  Doubles solve(const Doubles& b) const;
  Doubles solve_transposed(const Doubles& b) const;

 private:
  DiagonalScaling scaling_;
  SquareMatrix lu_;
  std::vector<Index> rows_;  ///< Of the matrix, in the order of the factors'.
  std::optional<Breakdown> breakdown_;
  std::vector<Note> notes_;
};

}  // namespace tcnum::detail::lab
