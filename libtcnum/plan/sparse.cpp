#include "plan/sparse.hpp"

#include <algorithm>
#include <array>

#include "format/arithmetic.hpp"
#include "format/elements.hpp"
#include "plan/bind.hpp"
#include "plan/scales.hpp"
#include "support/text.hpp"

namespace tcnum::detail {

namespace {

/// Whether the `nth` stored element of a 4:8 group may lie at `place`, after one at `previous`.
bool continues_pairs(Index nth, Code place, Code previous) {
  if (nth % 2 == 1) return place == previous + 1;
  return place % 2 == 0 && (nth == 0 || place + 1 != previous);
}

}  // namespace

Index stored_columns(const Unit& unit, Index k) { return round_up(k, unit.sparse_group()) / 2; }

void check_indices(const Unit& unit, const MatrixView& a_index) {
  if (!a_index.format.is_integer()) fail("a_index is in ", a_index.format, "; it must hold integers");
  const auto group = static_cast<Code>(unit.sparse_group());
  Code previous = 0;
  for_each_element(a_index.shape, [&](const Position& at) {
    const Code index = a_index.code(at);
    const Code first = static_cast<Code>(2 * at.column) & ~(group - 1);
    if ((index & a_index.format.sign_mask()) != 0 || (index >= group && index - first >= group)) {
      fail("a_index", at, " is ", a_index.value(at), "; it must be a column from ", first, " to ",
           first + group - 1, ", or a place in that group from 0 to ", group - 1);
    }
    if (group == 4 && at.column % 2 == 1 && index % 4 == previous % 4) {
      fail("a_index", at, " repeats the column before it; the two elements of a group must differ");
    }
    if (group == 8 && !continues_pairs(at.column % 4, index % 8, previous % 8)) {
      fail("a_index", at, " is ", a_index.value(at),
           "; a 4:8 unit stores two different pairs of each group, each an even place and the next");
    }
    previous = index;
  });
}

StoredOperands::StoredOperands(const Unit& unit, const Operands& given, const Schedule& schedule)
    : operands_(given) {
  if (const auto& scaling = unit.model.scaling; scaling && given.a_scale && given.b_scale) {
    validate(unit);
    validate(schedule);
    const Shape shape = check_shapes(unit, given);
    a_scale_ = repeat_scales(*scaling, *given.a_scale, Side::a, schedule.a_scale_layout, shape.rows,
                             given.b.shape.rows);
    b_scale_ = repeat_scales(*scaling, *given.b_scale, Side::b, schedule.b_scale_layout, shape.columns,
                             given.b.shape.rows);
    if (a_scale_) operands_.a_scale = *a_scale_;
    if (b_scale_) operands_.b_scale = *b_scale_;
  }
  if (!unit.is_sparse() || given.a_index) return;
  validate(unit);
  check_shapes(unit, given);
  const Source a = make_source(given.a, unit.model.a, schedule, 0);
  const Index batches = given.a.shape.batches;
  const Index rows = given.a.shape.rows;
  const Index k = given.a.shape.columns;
  const int group = unit.sparse_group();
  const int run = unit.sparsity == Sparsity::four_of_eight ? 2 : 1;  // Stored or left out together.
  // The elements are stored as given, so that a trace still shows their conversion; unless that is drawn by
  // position.
  const bool as_given = schedule.convert != Rounding::stochastic;
  values_ = Matrix(as_given ? given.a.format : a.format, {batches, rows, stored_columns(unit, k)});
  indices_ = Matrix(u8, values_.shape());
  const MutableMatrixView values = values_.mutable_view();
  const MutableMatrixView indices = indices_.mutable_view();

  for_each_element({batches, rows, divide_up(k, group)}, [&](const Position& at) {
    const auto element = [&](int place) { return Position{at.batch, at.row, at.column * group + place}; };
    std::array<bool, 4> is_kept{};
    for (int place = 0; place < group; ++place)
      is_kept[place / run] |=
          element(place).column < k && !unpack(a.format, a.code(element(place))).is_zero();
    const auto kept = std::ranges::count(is_kept, true);
    auto spare = group / run / 2 - kept;
    if (spare < 0) {
      fail("A is not ", unit.sparsity, " sparse: the ", group, " elements from A", element(0), " have ", kept,
           run == 1 ? " non-zeros" : " pairs that are not zero");
    }
    for (bool& each : is_kept) each = each || spare-- > 0;
    Position stored{at.batch, at.row, at.column * group / 2};
    for (int place = 0; place < group; ++place) {
      if (!is_kept[place / run]) continue;
      if (element(place).column < k)
        values.set_code(stored, as_given ? given.a.code(element(place)) : a.code(element(place)));
      indices.set_code(stored, static_cast<Code>(place));
      ++stored.column;
    }
  });
  operands_.a = values_;
  operands_.a_index = indices_;
}

}  // namespace tcnum::detail
