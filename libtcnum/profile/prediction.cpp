// What can be done with predictions.
#include <algorithm>

#include "plan/bind.hpp"
#include "plan/complex.hpp"
#include "plan/effect.hpp"
#include "profile/options.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/profile.hpp"

namespace tcnum {
namespace detail {
namespace {

/// All that decides one row's bits. The instruction's k and the rest matter only to complex operands.
using RowEffect = std::tuple<Model, std::vector<PlanStep>, int, ComplexTerms, ComplexEpilogue>;

RowEffect effect_on_a_row(const Prediction& prediction, const LibraryCall& call) {
  const Unit& unit = prediction.unit;
  const Code unread = 0;
  const auto matrix = [&](const Format& format, Index rows, Index columns) {
    return MatrixView{&unread, format, {1, rows, columns}, {0, 0, 0}};
  };
  Operands operands{matrix(unit.model.a, 1, call.k), matrix(unit.model.b, call.k, 1)};
  if (call.has_c) operands.c = matrix(f32, 1, 1);
  if (call.bias) operands.bias = matrix(f32, 1, 1);
  Unit unscaled = unit;
  unscaled.model.scaling.reset();
  Schedule schedule = call.is_complex ? real_schedule(prediction.schedule) : prediction.schedule;
  // A residue of whole instructions only adds instructions that multiply zeros.
  const auto is_whole = [&](const OrderedSegment& segment) { return segment.begin % unit.k == 0; };
  if (schedule.lanes < 2 && schedule.promote_every == 0 &&
      std::ranges::all_of(order_of_k(unit, schedule, call.k), is_whole) && call.k >= schedule.residue_first)
    schedule.residue_first = 0;
  const bool has_factors = call.has_c || call.alpha != 1 || call.alpha_imag != 0;
  return {unit.model, Effect(unscaled, operands, schedule).steps, call.is_complex ? unit.k : 0,
          prediction.schedule.complex_terms,
          has_factors ? prediction.schedule.complex_epilogue : ComplexEpilogue{}};
}

/// The part of an operand that a region reads. A side of 1 repeats.
MatrixView part_of(const MatrixView& matrix, const Position& origin, const Shape& shape) {
  const auto [batches, rows, columns] = matrix.shape;
  return matrix.slice({0, rows == 1 ? 0 : origin.row, columns == 1 ? 0 : origin.column},
                      {batches, rows == 1 ? 1 : shape.rows, columns == 1 ? 1 : shape.columns});
}

Operands operands_of(const Region& region, const Operands& whole) {
  const auto [origin, shape, schedule] = region;
  const Index k = whole.b.shape.rows;
  Operands part{part_of(whole.a, {0, origin.row, 0}, {1, shape.rows, k}),
                part_of(whole.b, {0, 0, origin.column}, {1, k, shape.columns})};
  if (whole.c) part.c = part_of(*whole.c, origin, shape);
  if (whole.bias) part.bias = part_of(*whole.bias, origin, shape);
  return part;
}

ComplexOperands operands_of(const Region& region, const ComplexOperands& whole) {
  const Operands real = operands_of(region, whole.real_parts());
  const Operands imag = operands_of(region, whole.imaginary_parts());
  ComplexOperands part{{real.a, imag.a, whole.a.is_conjugated}, {real.b, imag.b, whole.b.is_conjugated}};
  if (whole.c) part.c = {real.c.value(), imag.c.value(), whole.c->is_conjugated};
  return part;
}

/// The whole result, and then each region over it.
Report multiply_by_regions(const Prediction& made, const auto& d, const Shape& shape, const auto& operands,
                           const Execution& execution) {
  Report report = matmul_into(d, made.unit, operands, made.schedule, execution);
  for (Region region : made.regions) {
    region.shape = {shape.batches, std::min(region.shape.rows, shape.rows - region.origin.row),
                    std::min(region.shape.columns, shape.columns - region.origin.column)};
    if (region.shape.rows <= 0 || region.shape.columns <= 0) continue;
    matmul_into(d.slice(region.origin, region.shape), made.unit, operands_of(region, operands),
                region.schedule, execution);
  }
  return report;
}

}  // namespace
}  // namespace detail

std::vector<RowCounts> predict_by_rows(const Profile& profile, const LibraryCall& call, Index most) {
  if (most < 1 || most > 1 << 20) detail::fail("the last M is ", most, "; it must be 1 to ", 1 << 20);
  std::vector<RowCounts> runs;
  std::vector<detail::RowEffect> effects;
  Prediction previous;
  LibraryCall each = call;
  for (each.m = 1; each.m <= most; ++each.m) {
    detail::checkpoint(1 << 10);
    const Prediction made = profile.predict(each);
    if (runs.empty() || made != previous) {
      auto effect = detail::effect_on_a_row(made, each);
      const auto order = static_cast<int>(std::ranges::find(effects, effect) - effects.begin());
      if (order == std::ssize(effects)) effects.push_back(std::move(effect));
      if (runs.empty() || runs.back().order != order || runs.back().prediction.basis != made.basis ||
          runs.back().prediction.regions != made.regions)
        runs.push_back({each.m, each.m, order, made});
      previous = made;
    }
    runs.back().last = each.m;
  }
  return runs;
}

Matrix Prediction::matmul(const Operands& operands, const Execution& execution) const {
  Matrix d(schedule.out.value_or(apparent_unit(unit, schedule).model.accumulation.format),
           result_shape(unit, operands));
  matmul_into(d.mutable_view(), operands, execution);
  return d;
}

Report Prediction::matmul_into(const MutableMatrixView& d, const Operands& operands,
                               const Execution& execution) const {
  if (emulation && !execution.cuda.device_memory)
    return for_operands(operands).matmul_into(d, operands, execution);
  if (!regions.empty()) {
    if (operands.a_scale || operands.b_scale || operands.a_index)
      detail::fail("a prediction with regions takes no scales and no indices");
    // The operands are read again for each region.
    if ((operands.c && operands.c->data == d.data) || detail::overwrites_an_operand(d, operands)) {
      if (execution.cuda.device_memory)
        detail::fail("on a GPU, a prediction with regions cannot overwrite an operand");
      detail::check_destination(d, result_shape(unit, operands), d.format);
      Matrix result(d.format, d.shape);
      const Report report = matmul_into(result.mutable_view(), operands, execution);
      detail::copy_codes(result, d);
      return report;
    }
  }
  return detail::multiply_by_regions(*this, d, d.shape, operands, execution);
}

ComplexMatrix Prediction::matmul(const ComplexOperands& operands, const Execution& execution) const {
  ComplexMatrix d(schedule.out.value_or(apparent_unit(unit, schedule).model.accumulation.format),
                  result_shape(unit, operands));
  matmul_into(d.mutable_view(), operands, execution);
  return d;
}

Report Prediction::matmul_into(const MutableComplexView& d, const ComplexOperands& operands,
                               const Execution& execution) const {
  if (emulation && !execution.cuda.device_memory)
    return for_operands(operands).matmul_into(d, operands, execution);
  if (!regions.empty()) {
    // D may overlap the operands, which are read again for each region.
    ComplexMatrix result(d.real.format, detail::check_complex(unit, operands, schedule));
    for (const MutableMatrixView& part : {d.real, d.imag})
      detail::check_destination(part, result.shape(), result.format());
    if (d.is_conjugated) detail::fail("D cannot be conjugated");
    const Report report =
        detail::multiply_by_regions(*this, result.mutable_view(), d.shape(), operands, execution);
    detail::copy_codes(result.view().real, d.real);
    detail::copy_codes(result.view().imag, d.imag);
    return report;
  }
  return detail::multiply_by_regions(*this, d, d.shape(), operands, execution);
}

std::vector<std::string> Prediction::options() const {
  std::vector<std::string> words{"--baseline", "fma"};
  if (row != nullptr) words = {"--gpu", row->architecture, "--instruction", row->name};
  return detail::product_options(words, unit.model, schedule);
}

std::string to_string(const Prediction& prediction) {
  std::string text = detail::concat(prediction.basis, ": ", detail::join(prediction.options(), " "));
  for (const auto& [origin, shape, schedule] : prediction.regions) {
    text += detail::concat("\n  in rows ", origin.row, " to ", origin.row + shape.rows - 1, " and columns ",
                           origin.column, " to ", origin.column + shape.columns - 1, ": ", schedule);
  }
  return prediction.note.empty() ? text : detail::concat(text, "\n  because ", prediction.note);
}

std::string to_string(const std::vector<RowCounts>& runs) {
  std::vector<std::vector<std::string>> lines{{"M", "Order", "Basis", "Unit", "Schedule"}};
  for (const auto& [first, last, order, prediction] : runs) {
    Schedule own = prediction.schedule;
    // These are the call's, and so the same in every run.
    own.convert.reset();
    own.out.reset();
    own.addend = Addend::automatic;
    lines.push_back({first == last ? detail::concat(first) : detail::concat(first, "-", last),
                     detail::concat(order + 1), to_string(prediction.basis),
                     prediction.row != nullptr ? prediction.row->name : "fma",
                     to_string(own) + (prediction.regions.empty() ? "" : ", with regions")});
  }
  return detail::lay_out_columns(lines, ">><");
}

}  // namespace tcnum
