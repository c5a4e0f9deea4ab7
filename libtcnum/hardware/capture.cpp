#include "hardware/record.hpp"
#include "support/text.hpp"

namespace tcnum {
namespace {

/// The `step`-th of `steps` equal runs of columns.
MatrixView column_run(const MatrixView& whole, Index step, Index steps) {
  const Index columns = whole.shape.columns / steps;
  return whole.slice({0, 0, step * columns}, {whole.shape.batches, whole.shape.rows, columns});
}

MatrixView row_run(const MatrixView& whole, Index step, Index steps) {
  return column_run(whole.transposed(), step, steps).transposed();
}

/// Columns of the whole K mean nothing to a later instruction, but places within a group do.
Matrix places_in_groups(const Unit& unit, const Matrix& columns) {
  Matrix places(u8, columns.shape());
  for_each_position(places.shape(), [&](const Position& at) {
    places.set_code(at, columns.code(at) % static_cast<Code>(unit.sparse_group()));
  });
  return places;
}

Matrix run_chained(const Device& device, const Instruction& instruction, const Cases& cases) {
  const Index steps = cases.b.shape().rows / instruction.k;
  const Matrix places = cases.a_index ? places_in_groups(instruction, *cases.a_index) : Matrix();
  Matrix d = cases.c;
  for (Index step = 0; step < steps; ++step) {
    Operands operands{column_run(cases.a, step, steps), row_run(cases.b, step, steps), d};
    if (cases.a_index) operands.a_index = column_run(places, step, steps);
    if (cases.a_scale) operands.a_scale = column_run(*cases.a_scale, step, steps);
    if (cases.b_scale) operands.b_scale = row_run(*cases.b_scale, step, steps);
    d = device.run(instruction, operands);
  }
  return d;
}

}  // namespace

VectorFile detail::record(const Card& card, const Instruction& instruction, std::uint64_t seed, Cases cases,
                          Matrix d) {
  // The catalog knows every target of an architecture, but not every product.
  const Architecture* architecture = architecture_of(card);
  const bool needs_target = architecture != nullptr && architecture != architecture_of({card.name});
  return {.a = std::move(cases.a),
          .b = std::move(cases.b),
          .c = std::move(cases.c),
          .d = std::move(d),
          .a_index = std::move(cases.a_index),
          .a_scale = std::move(cases.a_scale),
          .b_scale = std::move(cases.b_scale),
          .metadata = {{"gpu", needs_target ? card.target : card.name},
                       {"instruction", instruction.name},
                       {"source", concat("captured by tcnum on ", card)},
                       {"card", card.name},
                       {"driver", card.driver},
                       {"seed", concat(seed)},
                       {"families", to_string(cases.families)}}};
}

VectorFile capture(const Device& device, const Instruction& instruction, const Recipe& recipe) {
  Recipe whole = recipe;
  if (recipe.k > 0) whole.k = (recipe.k - 1) / instruction.k * instruction.k + instruction.k;
  Cases cases = generate(instruction, whole);
  Matrix d = run_chained(device, instruction, cases);
  return detail::record(device.card(), instruction, recipe.seed, std::move(cases), std::move(d));
}

}  // namespace tcnum
