#pragma once

#include "plan/bind.hpp"
#include "support/text.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::detail {

/// Throws unless the operands are those of one instruction, in its own formats, so that the hardware sees the
/// caller's very bits. Returns the result's shape.
inline Shape check_one_instruction(const Instruction& row, const Operands& operands) {
  const Shape shape = check_shapes(row, operands);
  if (operands.b.shape.rows != row.k)
    fail("K is ", operands.b.shape.rows, ", but ", row.name, " takes ", row.k);
  if (operands.bias || (!row.model.scaling && (operands.a_scale || operands.b_scale)))
    fail(row.name, " has no epilogue, so it takes neither a bias nor a kernel's scales");
  bind_inputs(row, operands, {});
  const auto check_format = [](const char* name, const std::optional<MatrixView>& view,
                               const Format& format) {
    if (view && view->format != format && !(format == tf32 && view->format == f32))
      fail(name, " is in ", view->format, ", but the instruction takes ", format, "; convert it first");
  };
  check_format("A", operands.a, row.model.a);
  check_format("B", operands.b, row.model.b);
  check_format("C", operands.c, row.model.accumulation.format);
  if (row.model.scaling) {
    check_format("a_scale", operands.a_scale, row.model.scaling->format);
    check_format("b_scale", operands.b_scale, row.model.scaling->format);
  }
  return shape;
}

}  // namespace tcnum::detail
