// Checks a caller's arguments and turns them into a Problem. Only shapes are read, but for a sparse A.
#pragma once

#include "reference/problem.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// An operand as `schedule` converts it to `format`. `stream` keeps different operands' stochastic roundings
/// apart.
Source make_source(const MatrixView& view, const Format& format, const Schedule& schedule,
                   std::uint64_t stream);

/// The shape of the result, after checking that A, B, C and the bias fit each other.
Shape check_shapes(const Unit& unit, const Operands& operands);

/// What the chains read, for operands that passed check_shapes(). Allocates nothing.
Inputs bind_inputs(const Unit& unit, const Operands& operands, const Schedule& schedule);

/// C as the start of the chains.
Source bind_chain_c(const Unit& unit, const MatrixView& c, const Shape& shape, const Schedule& schedule);

/// A sparse unit needs `operands.a_index`. The problem refers to `unit` and to the operands' memory.
Problem bind(const Unit& unit, const Operands& operands, const Schedule& schedule);

/// Throws unless `d` can take a result of this shape and format.
void check_destination(const MutableMatrixView& d, const Shape& shape, const Format& format);

}  // namespace tcnum::detail
