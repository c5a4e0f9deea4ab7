// A complex product as a real one of twice the length.
#pragma once

#include "tcnum/complex_operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::detail {

inline Code negated(const Format& format, Code code) {
  const bool has_one_zero = format.encoding == Encoding::fnuz;
  return has_one_zero && (code & ~format.sign_mask()) == 0 ? code : code ^ format.sign_mask();
}

/// The shape of the result. Throws unless the unit and the schedule can make a product of these operands.
Shape check_complex(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule);

/// The schedule of a real product of the parts, with the real parts of alpha and beta.
Schedule real_schedule(Schedule schedule);

/// The operand's values in the model's format, with its conjugation done.
ComplexMatrix convert_operand(const ComplexView& operand, Side side, const Model& model,
                              const Schedule& schedule);

/// Each instruction of the complex product is two in turn. Splits, lanes and chains are padded to equal
/// lengths, so that a plain schedule cuts them where the complex one does.
struct ComplexAsReal {
  /// The schedule's factors and C are left out. `separate` gives one chain, through all of the first terms
  /// and then all of the second. Operands that stay in f32 are left for the real product to convert.
  ComplexAsReal(const Unit& unit, const ComplexOperands& operands, const Schedule& given, ComplexTerms terms,
                bool stays_in_f32 = false);

  /// The parts of the real product's result, whose rows take turns under `by_b`, and otherwise its columns.
  ComplexView fold(const MatrixView& sums) const;

  Index splits() const { return b.shape().rows / split_size; }
  /// The operands of one split, which the schedule takes for a whole product.
  Operands split(Index number) const;

  Matrix a;
  Matrix b;
  Schedule schedule;
  Index split_size = 0;
  bool is_by_a = true;
};

}  // namespace tcnum::detail
