#include "plan/complex.hpp"

#include "format/carrier.hpp"
#include "plan/bind.hpp"
#include "plan/multiword.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// The most places in a chain, chains in a lane, and lanes in a split.
struct Nesting {
  explicit Nesting(const OrderOfK& order) {
    Index place = 0, chain = 0, lane = 0;
    for (const OrderedSegment& segment : order) {
      places = std::max(places, place += segment.padded);
      chains = std::max(chains, chain += segment.ends_chain);
      lanes = std::max(lanes, lane += segment.ends_lane);
      if (segment.ends_chain) place = 0;
      if (segment.ends_lane) chain = 0;
      if (segment.ends_split) lane = 0;
    }
  }

  Index places = 0;
  Index chains = 0;
  Index lanes = 0;
};

/// For each complex k, the first of its two places, which lie `step` apart; and the length of all the splits.
std::pair<std::vector<Index>, Index> unfolded_places(const OrderOfK& order, Index k, Index step, Index chain,
                                                     Index lane, Index split) {
  std::vector<Index> places(k);
  Index next = 0;
  for (const OrderedSegment& segment : order) {
    for (Index i = 0; i < segment.length; ++i) places[segment.begin + i] = next + i + i / step * step;
    next += 2 * segment.padded;
    if (segment.ends_chain) next = round_up(next, chain);
    if (segment.ends_lane) next = round_up(next, lane);
    if (segment.ends_split) next = round_up(next, split);
  }
  return {std::move(places), next};
}

/// The views have k along their rows. The two places of a k take the real and the imaginary part of `x`. If
/// `to` has twice the rows, those are for the sums' two parts in turn, and the places take x and i x.
void spread(const ComplexView& x, std::span<const Index> places, Index step, const MutableMatrixView& to) {
  const bool is_doubled = to.shape.rows > x.shape().rows;
  const auto copy = [&](const Position& at) {
    const Code real = x.real.code(at), imag = x.imag.code(at);
    const Index row = is_doubled ? 2 * at.row : at.row, first = places[at.column];
    to.set_code({at.batch, row, first}, real);
    to.set_code({at.batch, row, first + step}, is_doubled ? negated(to.format, imag) : imag);
    if (!is_doubled) return;
    to.set_code({at.batch, row + 1, first}, imag);
    to.set_code({at.batch, row + 1, first + step}, real);
  };
  if (to.strides.column < to.strides.row) return for_each_position(x.shape(), copy);
  for_each_position(x.transposed().shape(), [&](const Position& at) { copy({at.batch, at.column, at.row}); });
}

void check_parts(const char* name, const ComplexView& x) {
  if (x.real.shape != x.imag.shape)
    fail("the real part of ", name, " is ", x.real.shape, " and its imaginary part ", x.imag.shape,
         "; they must have one shape");
}

}  // namespace

Shape check_complex(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule) {
  validate(unit);
  validate(schedule);
  if (unit.is_sparse() || unit.model.scaling)
    fail("a complex product takes a dense, unscaled unit; this one is ",
         unit.is_sparse() ? "sparse" : "block-scaled");
  const Model model = unit_as_seen(unit, schedule).model;
  for (const Format& format : {model.a, model.b, schedule.out.value_or(f32)}) {
    if (format.is_integer() || !format.is_signed)
      fail("the parts of a complex product need a floating-point format with a sign, and not ", format,
           "; a unit of integers needs ", OptionName{"--multiword"});
  }
  if (schedule.drop_last > 0) fail("a complex product takes no ", OptionName{"--drop-last"});
  if (schedule.addend == Addend::chain)
    fail("a complex product adds C in its epilogue; leave out ", OptionName{"--addend"});
  if (schedule.complex_terms == ComplexTerms::pairs && unit.k % 2 != 0)
    fail(OptionName{"--complex-terms"}, " is pairs, which needs an instruction of even k, and not ", unit.k);
  if (schedule.complex_epilogue == ComplexEpilogue::each_split &&
      (schedule.multiword || schedule.partial_format || schedule.complex_terms == ComplexTerms::separate))
    fail(OptionName{"--complex-epilogue"},
         " each-split takes no multiword scheme, no partial format, and no ", "separate products");
  check_parts("A", operands.a);
  check_parts("B", operands.b);
  if (operands.c) check_parts("C", *operands.c);
  check_shapes(unit, operands.imaginary_parts());
  return check_shapes(unit, operands.real_parts());
}

Schedule real_schedule(Schedule schedule) {
  schedule.alpha_imag = schedule.beta_imag = 0;
  schedule.complex_terms = {};
  schedule.complex_epilogue = {};
  schedule.addend = Addend::epilogue;
  return schedule;
}

ComplexMatrix convert_operand(const ComplexView& operand, Side side, const Model& model,
                              const Schedule& schedule) {
  ComplexMatrix converted(side == Side::a ? model.a : model.b, operand.shape());
  const MutableComplexView to = converted.mutable_view();
  const auto convert_part = [&](const MatrixView& from, const MutableMatrixView& part, bool is_negated,
                                std::uint64_t seed) {
    Schedule seeded = schedule;
    seeded.seed = seed;
    const Source source = make_source(from, part.format, seeded, side == Side::a ? a_stream : b_stream);
    for_each_position({from.shape.batches, from.shape.rows, 1}, [&](const Position& line) {
      checkpoint(from.shape.columns);
      read_row(from, line, from.shape.columns, [&](Index column, Code code) {
        const Position at{line.batch, line.row, column};
        // The sign comes first, since a directed rounding depends on it.
        part.set_code(at, source.converted(is_negated ? negated(from.format, code) : code, at));
      });
    });
  };
  convert_part(operand.real, to.real, false, schedule.seed);
  if (operand.is_conjugated && (operand.imag.format.is_integer() || !operand.imag.format.is_signed)) {
    convert_part(convert(operand.imag, f64), to.imag, true, ~schedule.seed);
  } else {
    convert_part(operand.imag, to.imag, operand.is_conjugated, ~schedule.seed);
  }
  return converted;
}

ComplexAsReal::ComplexAsReal(const Unit& unit, const ComplexOperands& operands, const Schedule& given,
                             ComplexTerms terms, bool stays_in_f32)
    : schedule(real_schedule(given)), is_by_a(terms != ComplexTerms::by_b) {
  Unit apparent = unit_as_seen(unit, given);
  if (stays_in_f32) apparent.model.a = apparent.model.b = f32;
  if (terms == ComplexTerms::pairs) apparent.k /= 2;
  const Shape of_a = operands.a.shape(), of_b = operands.b.shape();
  if (terms == ComplexTerms::separate) apparent.k = round_up(std::max<Index>(of_b.rows, 1), apparent.k);
  const Index step = terms == ComplexTerms::pairs ? 1 : apparent.k;
  const OrderOfK order =
      order_of_k(apparent, terms == ComplexTerms::separate ? Schedule{} : given, of_b.rows);
  const Nesting most(order);
  const Index chain = 2 * std::max<Index>(most.places, apparent.k), lane = most.chains * chain;
  split_size = most.lanes * lane;
  const auto [places, end] = unfolded_places(order, of_b.rows, step, chain, lane, split_size);
  const Index k = std::max(end, split_size);

  a = Matrix(apparent.model.a, {of_a.batches, of_a.rows * (is_by_a ? 1 : 2), k});
  b = Matrix(apparent.model.b, {of_b.batches, k, of_b.columns * (is_by_a ? 2 : 1)});
  spread(convert_operand(operands.a, Side::a, apparent.model, given), places, step, a.mutable_view());
  spread(convert_operand(operands.b, Side::b, apparent.model, given).view().transposed(), places, step,
         b.mutable_view().transposed());

  schedule.alpha = schedule.beta = 1;
  schedule.epilogue.reset();
  // The count stays, since a reduction may depend on splits that K leaves empty.
  schedule.split_k_count = std::max(given.split_k_count, splits());
  schedule.split_k_tile = split_size;
  schedule.split_k_size = schedule.residue_first = 0;
  schedule.split_k_interleaved = schedule.split_k_balanced = false;
  schedule.lanes = most.lanes;
  schedule.lane_run = lane;
  schedule.promote_every = most.chains > 1 ? chain : 0;
  (is_by_a ? schedule.column_offset : schedule.row_offset) *= 2;
}

ComplexView ComplexAsReal::fold(const MatrixView& sums) const {
  return is_by_a ? ComplexView::of_pairs(sums) : ComplexView::of_pairs(sums.transposed()).transposed();
}

Operands ComplexAsReal::split(Index number) const {
  return {a.view().slice({0, 0, number * split_size}, {a.shape().batches, a.shape().rows, split_size}),
          b.view().slice({0, number * split_size, 0}, {b.shape().batches, split_size, b.shape().columns})};
}

}  // namespace tcnum::detail
