// Checks a caller's arguments and turns them into a Problem. Only shapes are read, but for a sparse A and
// under `cublas-fp64`.
#pragma once

#include "plan/problem.hpp"
#include "plan/sparse.hpp"
#include "plan/views.hpp"

namespace tcnum::detail {

enum Stream : std::uint8_t { a_stream, b_stream, out_stream = 3 };

/// An operand as `schedule` converts it to `format`. `stream` keeps different operands' stochastic roundings
/// apart.
Source make_source(const MatrixView& view, const Format& format, const Schedule& schedule,
                   std::uint64_t stream);

/// Throws unless the view has these sides. `reason` ends the message.
void check_extent(const char* name, const MatrixView& view, Index rows, Index columns, const char* reason);

/// The view, with a stride that lets a lone batch serve all.
MatrixView for_all_batches(MatrixView view);

/// The same, with strides that repeat a lone row or column over the shape.
MatrixView broadcast(const MatrixView& given, const Shape& shape);

/// The shape of the result, after checking that A, B, C and the bias fit each other.
Shape check_shapes(const Unit& unit, const Operands& operands);

/// One matrix with the given shape, in which a lone row or column is repeated. Throws if it has another.
MatrixView repeat_to(const char* name, const MatrixView& view, const Shape& shape);

/// Throws unless a block-scaled unit has a scale for each of its blocks.
void check_block_scales(const Unit& unit, const Operands& operands);

/// What the chains read, for operands that passed check_shapes(). Allocates nothing.
Inputs bind_inputs(const Unit& unit, const Operands& operands, const Schedule& schedule);

/// Judged by the schedule, not by the order, so that C does not move when K happens to be short. The scales
/// are a kernel's own.
bool c_starts_chain(const Schedule& schedule, bool has_scales);

/// C as the start of the chains.
Source bind_chain_c(const Unit& unit, const MatrixView& c, const Shape& shape);

/// The last part of bind(), for inputs that are bound already. A schedule with a multiword scheme needs its
/// plan, and inputs on the plan's apparent unit. Needs the default FloatEnvironment.
[[gnu::noinline]] Problem apply_schedule(const Inputs& inputs, const Shape& shape, const Operands& operands,
                                         Schedule schedule,
                                         std::shared_ptr<const MultiwordPlan> multiword = {});

/// A sparse unit needs `operands.a_index`. The problem refers to `unit` and to the operands' memory.
Problem bind(const Unit& unit, const Operands& operands, const Schedule& schedule);

/// The same, once the operands' values have decided what `cublas-fp64` does.
Problem bind_for_values(const Unit& unit, const Operands& operands, const Schedule& schedule);

/// That for any arguments of matmul(), a dense A for a sparse unit included.
struct BoundProduct {
  BoundProduct(const Unit& unit, const Operands& operands, const Schedule& schedule)
      : stored(unit, operands, schedule), problem(bind_for_values(unit, stored.get(), schedule)) {}

  StoredOperands stored;
  Problem problem;
};

/// Stands in where no unit is meant: it is dense, unscaled and takes every value as it is.
inline const Unit& neutral_unit() {
  static const Unit unit = fma_chain(f64, f64);
  return unit;
}

/// Whether writing `d` could change an operand before it is read. C may be the very same matrix.
bool overwrites_an_operand(const MatrixView& d, const Operands& operands);

}  // namespace tcnum::detail
