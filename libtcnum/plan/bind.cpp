#include "plan/bind.hpp"

#include "plan/fixed_point.hpp"
#include "plan/scales.hpp"
#include "support/float_environment.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

void check_repeats_to(const char* name, const MatrixView& view, const Shape& shape) {
  const auto fits = [](Index given, Index wanted) { return given == 1 || given == wanted; };
  if (fits(view.shape.rows, shape.rows) && fits(view.shape.columns, shape.columns)) return;
  fail(name, " is ", view.shape, "; it must be ", Shape{1, shape.rows, shape.columns},
       " like the result, or one row or one column of that");
}

/// The shortest stretch of k that has scales of its own, or 0 if they do not vary along k.
Index scale_span(const Problem& problem) {
  const Index in_a = problem.a_scale ? problem.a_scale->layout.k : 0;
  const Index in_b = problem.b_scale ? problem.b_scale->layout.k : 0;
  return in_a > 0 && in_b > 0 ? std::min(in_a, in_b) : std::max(in_a, in_b);
}

void check_chains_share_scales(const Problem& problem) {
  Index first = -1;
  for (const OrderedSegment& segment : problem.order) {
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

void bind_c(Problem& problem, const MatrixView& c, const Schedule& schedule) {
  if (!c_starts_chain(schedule, problem.has_scales())) {
    problem.epilogue.c = broadcast(c, problem.shape);
  } else if (schedule.beta == 1) {
    problem.chain_c = bind_chain_c(problem.inputs.unit, c, problem.shape);
  } else {
    fail(OptionName{"beta"}, " is ", schedule.beta,
         ", but C starts the chain unscaled; use beta 1, or put C in the epilogue");
  }
}

}  // namespace

void check_extent(const char* name, const MatrixView& view, Index rows, Index columns, const char* reason) {
  if (view.shape.rows == rows && view.shape.columns == columns) return;
  fail(name, " is ", view.shape, "; it must be ", Shape{1, rows, columns}, reason);
}

MatrixView for_all_batches(MatrixView view) {
  if (view.shape.batches == 1) view.strides.batch = 0;
  return view;
}

MatrixView broadcast(const MatrixView& given, const Shape& shape) {
  MatrixView view = for_all_batches(given);
  if (view.shape.rows == 1) view.strides.row = 0;
  if (view.shape.columns == 1) view.strides.column = 0;
  view.shape = shape;
  return view;
}

Source make_source(const MatrixView& view, const Format& format, const Schedule& schedule,
                   std::uint64_t stream) {
  Source source{for_all_batches(view), format};
  if (view.format == format || (view.format == f32 && format == tf32 && !schedule.convert)) return source;
  source.through_f32 = format == tf32 && !holds(f32, view.format);
  source.conversion = {schedule.convert.value_or(format == tf32 ? Rounding::rz : Rounding::rne),
                       schedule.convert_overflow, mix(schedule.seed, stream)};
  source.origin = {0, stream == a_stream ? schedule.row_offset : 0,
                   stream == b_stream ? schedule.column_offset : 0};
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
         " columns must equal B's ", k, " rows",
         operands.a.shape.columns == operands.b.shape.columns ? ", so B may need to be transposed" : "");
  }
  if (operands.c) check_repeats_to("C", *operands.c, shape);
  if (operands.bias) check_repeats_to("the bias", *operands.bias, shape);
  return shape;
}

MatrixView repeat_to(const char* name, const MatrixView& view, const Shape& shape) {
  check_view(name, view);
  if (view.shape.batches != 1) fail(name, " is ", view.shape, "; it must have one batch");
  check_repeats_to(name, view, shape);
  return broadcast(view, shape);
}

void check_block_scales(const Unit& unit, const Operands& operands) {
  const Model& model = unit.model;
  if (!operands.a_scale || !operands.b_scale) {
    fail("the unit is block-scaled, and needs a_scale and b_scale: one ", model.scaling->format,
         " for every ", model.scaling->block, " k");
  }
  const Index blocks = divide_up(operands.b.shape.rows, model.scaling->block);
  check_extent("a_scale", *operands.a_scale, operands.a.shape.rows, blocks,
               ", a scale for each row of A and block of k");
  check_extent("b_scale", *operands.b_scale, blocks, operands.b.shape.columns,
               ", a scale for each block of k and column of B");
}

Inputs bind_inputs(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  const Model& model = unit.model;
  Inputs inputs{unit, make_source(operands.a, model.a, schedule, a_stream),
                make_source(operands.b, model.b, schedule, b_stream)};
  inputs.keys = {schedule.seed, {0, schedule.row_offset, schedule.column_offset}};
  if (unit.is_sparse()) {
    if (!operands.a_index) fail("one sparse instruction needs a_index; matmul also takes A dense");
    check_indices(unit, *operands.a_index);
    inputs.a_index = for_all_batches(*operands.a_index);
  }
  if (model.scaling) {
    check_block_scales(unit, operands);
    inputs.a_scale = make_source(*operands.a_scale, model.scaling->format, {}, a_stream);
    inputs.b_scale = make_source(*operands.b_scale, model.scaling->format, {}, b_stream);
  }
  return inputs;
}

bool c_starts_chain(const Schedule& schedule, bool has_scales) {
  if (schedule.addend != Addend::automatic) return schedule.addend == Addend::chain;
  return schedule.split_k_size == 0 && schedule.split_k_count == 0 && schedule.promote_every == 0 &&
         !schedule.split_k_at && schedule.lanes <= 1 && schedule.alpha == 1 && schedule.beta == 1 &&
         !has_scales && !schedule.epilogue;
}

Source bind_chain_c(const Unit& unit, const MatrixView& c, const Shape& shape) {
  // Schedule::convert is about A and B: a kernel rounds C to nearest as it loads its accumulators.
  return make_source(broadcast(c, shape), unit.model.accumulation.format, {.convert = Rounding::rne}, 0);
}

Problem apply_schedule(const Inputs& inputs, const Shape& shape, const Operands& operands, Schedule schedule,
                       std::shared_ptr<const MultiwordPlan> multiword) {
  if (schedule.multiword && !multiword)
    fail("the order of a multiword product cannot be searched for; leave out ", OptionName{"multiword"},
         ", or check the result against each scheme");
  if (schedule.alpha_imag != 0 || schedule.beta_imag != 0)
    fail("a complex alpha or beta needs a product of complex operands");
  Problem problem{inputs, shape, operands.b.shape.rows};
  problem.multiword = std::move(multiword);
  if (!problem.model().scaling) {
    problem.a_scale = bind_scales(operands.a_scale, Side::a, schedule.a_scale_layout, shape.rows, problem.k);
    problem.b_scale =
        bind_scales(operands.b_scale, Side::b, schedule.b_scale_layout, shape.columns, problem.k);
  }
  if (problem.scales_each_chain()) {
    // Kernels that scale each chain have a scale for each row, so a lone row is taken to be one of those.
    if (problem.a_scale && !schedule.a_scale_layout && shape.rows == 1) problem.a_scale->layout.lines = 1;
    if (schedule.promote_every == 0) schedule.promote_every = scale_span(problem);
  }
  problem.order = order_of_k(inputs.unit, schedule, problem.k);
  if (problem.scales_each_chain()) check_chains_share_scales(problem);
  problem.partials = {schedule.reduction, schedule.partial_format, schedule.lane_reduction,
                      schedule.split_k_count};
  const EpilogueOrder usual = problem.multiword ? problem.multiword->epilogue : EpilogueOrder::fused_alpha;
  problem.epilogue = {schedule.alpha, schedule.beta, schedule.epilogue.value_or(usual)};
  if (operands.c && schedule.beta != 0) bind_c(problem, *operands.c, schedule);
  if (operands.bias) problem.epilogue.bias = broadcast(*operands.bias, shape);
  problem.out = schedule.out.value_or(problem.model().accumulation.format);
  problem.out_conversion = {schedule.out_rounding, schedule.out_overflow, mix(schedule.seed, out_stream)};
  problem.plan = lower(problem, problem.order);
  return problem;
}

Problem bind(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  // alpha and beta are compared, which a caller's flush-to-zero or traps must not touch.
  const FloatEnvironment environment;
  checkpoint(1 << 10);
  validate(unit);
  validate(schedule);
  const Shape shape = check_shapes(unit, operands);
  const auto multiword = plan_multiword(unit, schedule);
  return apply_schedule(bind_inputs(multiword ? multiword->apparent : unit, operands, schedule), shape,
                        operands, schedule, multiword);
}

Problem bind_for_values(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  Problem problem = bind(unit, operands, schedule);
  if (schedule.multiword != MultiwordScheme::cublas_fp64) return problem;
  const Schedule chosen = choose_mantissa(operands, schedule).schedule;
  return chosen == schedule ? problem : bind(chosen.multiword ? unit : fp64_unit(), operands, chosen);
}

bool overwrites_an_operand(const MatrixView& d, const Operands& operands) {
  const auto is_hit = [&](const std::optional<MatrixView>& view) { return view && overlaps(*view, d); };
  const std::optional<MatrixView>& c = operands.c;
  const bool c_is_d = c && c->data == d.data && c->shape == d.shape && c->strides == d.strides &&
                      c->format.bytes() == d.format.bytes();
  return overlaps(operands.a, d) || overlaps(operands.b, d) || (!c_is_d && is_hit(c)) ||
         is_hit(operands.a_index) || is_hit(operands.a_scale) || is_hit(operands.b_scale) ||
         is_hit(operands.bias);
}

}  // namespace tcnum::detail
