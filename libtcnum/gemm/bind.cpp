#include "gemm/bind.hpp"

#include <bit>

#include "format/text.hpp"
#include "gemm/sparse.hpp"

namespace tcnum::detail {
namespace {

enum Stream : std::uint8_t { a_stream, b_stream, c_stream };

void check_view(const char* name, const MatrixView& view) {
  validate(view.format);
  const auto [batches, rows, columns] = view.shape;
  Index size = 0;
  if (batches < 0 || rows < 0 || columns < 0 || __builtin_mul_overflow(rows, columns, &size) ||
      __builtin_mul_overflow(size, batches, &size)) {
    fail(name, " cannot have the shape ", view.shape);
  }
  if (view.data == nullptr && size > 0) fail(name, " is ", view.shape, " but has no data");
}

void check_extent(const char* name, const MatrixView& view, Index rows, Index columns, const char* reason) {
  if (view.shape.rows == rows && view.shape.columns == columns) return;
  fail(name, " is ", view.shape, "; it must be ", Shape{1, rows, columns}, reason);
}

MatrixView for_all_batches(MatrixView view) {
  if (view.shape.batches == 1) view.strides.batch = 0;
  return view;
}

void check_repeats_to(const char* name, const MatrixView& view, const Shape& shape) {
  const auto fits = [](Index given, Index wanted) { return given == 1 || given == wanted; };
  if (fits(view.shape.rows, shape.rows) && fits(view.shape.columns, shape.columns)) return;
  fail(name, " is ", view.shape, "; it must be ", Shape{1, shape.rows, shape.columns},
       " like the result, or one row or one column of that");
}

MatrixView broadcast(const MatrixView& given, const Shape& shape) {
  MatrixView view = for_all_batches(given);
  if (view.shape.rows == 1) view.strides.row = 0;
  if (view.shape.columns == 1) view.strides.column = 0;
  view.shape = shape;
  return view;
}

/// The side of `count` equal blocks that cover `extent`, the last perhaps in part.
Index block_side(const char* name, const MatrixView& scales, Index extent, Index count) {
  if (extent == 0) return 1;
  if (count > 0) {
    const auto side = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(divide_up(extent, count))));
    if (divide_up(extent, side) == count) return side;
    if (extent % count == 0) return extent / count;
  }
  fail(name, " is ", scales.shape, ", but ", count, " equal blocks cannot cover a side of ", extent,
       "; give one scale, one for each row or column, or one for each block");
}

std::optional<BlockScales> bind_scales(const char* name, const std::optional<MatrixView>& scales, Index rows,
                                       Index columns) {
  if (!scales || rows == 0 || columns == 0) return std::nullopt;
  return BlockScales{for_all_batches(*scales), block_side(name, *scales, rows, scales->shape.rows),
                     block_side(name, *scales, columns, scales->shape.columns)};
}

/// The shortest stretch of k that has scales of its own, or 0 if they do not vary along k.
Index scale_span(const Problem& problem) {
  const Index in_a =
      problem.a_scale && problem.a_scale->block_columns < problem.k ? problem.a_scale->block_columns : 0;
  const Index in_b =
      problem.b_scale && problem.b_scale->block_rows < problem.k ? problem.b_scale->block_rows : 0;
  return in_a > 0 && in_b > 0 ? std::min(in_a, in_b) : std::max(in_a, in_b);
}

void check_chains_share_scales(const Problem& problem) {
  Index first = -1;
  for (const Segment& segment : problem.plan) {
    if (first < 0) first = segment.begin;
    const Index last = segment.begin + segment.length - 1;
    const auto crosses = [&](Index side) { return segment.length > 0 && first / side != last / side; };
    if ((problem.a_scale && crosses(problem.a_scale->block_columns)) ||
        (problem.b_scale && crosses(problem.b_scale->block_rows))) {
      fail("the scales change between k = ", first, " and ", last,
           ", within one chain; set promote_every to a divisor of ", scale_span(problem));
    }
    if (segment.ends_chain) first = -1;
  }
}

void bind_c(Problem& problem, const MatrixView& c) {
  const Schedule& schedule = problem.schedule;
  const MatrixView repeated = broadcast(c, problem.shape);
  if (schedule.beta == 0) return;
  // Judged by the schedule, not by the plan, so that C does not move when K happens to be short.
  const bool one_chain =
      schedule.split_k_size == 0 && schedule.split_k_count == 0 && schedule.promote_every == 0;
  const bool unscaled = schedule.alpha == 1 && schedule.beta == 1 && !problem.a_scale && !problem.b_scale;
  if (schedule.addend == Addend::epilogue ||
      (schedule.addend == Addend::automatic && !(one_chain && unscaled))) {
    problem.epilogue_c = repeated;
    return;
  }
  if (schedule.beta != 1)
    fail("beta is ", schedule.beta,
         ", but C starts the chain unscaled; use beta 1, or put C in the epilogue");
  problem.chain_c = bind_chain_c(problem.inputs.unit, c, problem.shape, schedule);
}

}  // namespace

Source make_source(const MatrixView& view, const Format& format, const Schedule& schedule,
                   std::uint64_t stream) {
  Source source{for_all_batches(view), format};
  if (view.format == format || (view.format == f32 && format == tf32 && !schedule.convert)) return source;
  source.conversion = {schedule.convert.value_or(Rounding::rne), schedule.convert_overflow,
                       mix(schedule.seed, stream)};
  return source;
}

Shape check_shapes(const Unit& unit, const Operands& operands) {
  Shape shape{1, operands.a.shape.rows, operands.b.shape.columns};
  const char* batched = nullptr;
  const auto check = [&](const char* name, const MatrixView& view) {
    check_view(name, view);
    if (view.shape.batches == 1) return;
    if (batched != nullptr && view.shape.batches != shape.batches) {
      fail(batched, " has ", shape.batches, " batches but ", name, " has ", view.shape.batches,
           "; they must have the same number, or one");
    }
    batched = name;
    shape.batches = view.shape.batches;
  };
  check("A", operands.a);
  check("B", operands.b);
  if (operands.c) check("C", *operands.c);
  if (operands.a_index) check("a_index", *operands.a_index);
  if (operands.a_scale) check("a_scale", *operands.a_scale);
  if (operands.b_scale) check("b_scale", *operands.b_scale);
  if (operands.bias) check("the bias", *operands.bias);

  const Index k = operands.b.shape.rows;
  if (operands.a_index) {
    if (!unit.is_sparse()) fail("a_index was given, but the unit is dense; choose a sparse instruction");
    check_extent("A", operands.a, shape.rows, stored_columns(unit, k),
                 ", the stored half of a sparse matrix with a column for each row of B");
    check_extent("a_index", *operands.a_index, shape.rows, operands.a.shape.columns, " like A");
  } else if (operands.a.shape.columns != k) {
    fail("A is ", operands.a.shape, " and B is ", operands.b.shape, "; A's ", operands.a.shape.columns,
         " columns must equal B's ", k, " rows");
  }
  if (operands.c) check_repeats_to("C", *operands.c, shape);
  if (operands.bias) check_repeats_to("the bias", *operands.bias, shape);
  return shape;
}

Inputs bind_inputs(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  const Model& model = unit.model;
  Inputs inputs{unit, make_source(operands.a, model.a, schedule, a_stream),
                make_source(operands.b, model.b, schedule, b_stream)};
  if (unit.is_sparse()) {
    if (!operands.a_index) fail("one sparse instruction needs a_index; matmul also takes A dense");
    check_indices(unit, *operands.a_index);
    inputs.a_index = for_all_batches(*operands.a_index);
  }
  if (model.scaling) {
    if (!operands.a_scale || !operands.b_scale) {
      fail("the unit is block-scaled, and needs a_scale and b_scale: one ", model.scaling->format,
           " for every ", model.scaling->block, " k");
    }
    const Index blocks = divide_up(operands.b.shape.rows, model.scaling->block);
    check_extent("a_scale", *operands.a_scale, operands.a.shape.rows, blocks,
                 ", a scale for each row of A and block of k");
    check_extent("b_scale", *operands.b_scale, blocks, operands.b.shape.columns,
                 ", a scale for each block of k and column of B");
    inputs.a_scale = make_source(*operands.a_scale, model.scaling->format, {}, a_stream);
    inputs.b_scale = make_source(*operands.b_scale, model.scaling->format, {}, b_stream);
  }
  return inputs;
}

Source bind_chain_c(const Unit& unit, const MatrixView& c, const Shape& shape, const Schedule& schedule) {
  // Schedule::convert is about A and B: a kernel rounds C to nearest as it loads its accumulators.
  return make_source(broadcast(c, shape), unit.model.accumulation.format,
                     {.convert = Rounding::rne, .seed = schedule.seed}, c_stream);
}

Problem bind(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  validate(unit);
  validate(schedule);
  const Shape shape = check_shapes(unit, operands);
  Problem problem{bind_inputs(unit, operands, schedule), schedule, shape, operands.b.shape.rows};
  problem.out = schedule.out.value_or(unit.model.accumulation.format);
  if (!unit.model.scaling) {
    problem.a_scale = bind_scales("a_scale", operands.a_scale, shape.rows, problem.k);
    problem.b_scale = bind_scales("b_scale", operands.b_scale, problem.k, shape.columns);
  }
  problem.scales_each_chain = scale_span(problem) > 0;
  if (schedule.promote_every == 0) problem.schedule.promote_every = scale_span(problem);
  problem.plan = make_plan(unit, problem.schedule, problem.k);
  if (problem.scales_each_chain) check_chains_share_scales(problem);
  if (operands.c) bind_c(problem, *operands.c);
  if (operands.bias) problem.bias = broadcast(*operands.bias, shape);
  return problem;
}

void check_destination(const MutableMatrixView& d, const Shape& shape, const Format& format) {
  check_view("D", d);
  if (d.shape != shape) fail("D is ", d.shape, ", but the result is ", shape);
  if (d.format != format) fail("D is in ", d.format, ", but the result is in ", format);
  const bool repeats = (shape.batches > 1 && d.strides.batch == 0) ||
                       (shape.rows > 1 && d.strides.row == 0) || (shape.columns > 1 && d.strides.column == 0);
  if (repeats && shape.size() > 0) fail("D has a stride of 0, so its elements would overwrite each other");
}

}  // namespace tcnum::detail
