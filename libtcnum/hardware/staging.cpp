#include "hardware/staging.hpp"

#include <algorithm>

#include "plan/bind.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// Nothing is converted on the way to the card, so that it sees the caller's very bits.
void check_own_format(const char* name, const std::optional<MatrixView>& view, const Format& format) {
  if (view && view->format != format && !(format == tf32 && view->format == f32))
    fail(name, " is in ", view->format, ", but the instruction takes ", format, "; convert it first");
}

Shape check_operands(const Instruction& row, const Operands& operands) {
  const Shape shape = check_shapes(row, operands);
  if (operands.b.shape.rows != row.k)
    fail("K is ", operands.b.shape.rows, ", but ", row.name, " takes ", row.k);
  if (operands.bias || (!row.model.scaling && (operands.a_scale || operands.b_scale)))
    fail(row.name, " has no epilogue, so it takes neither a bias nor a kernel's scales");
  bind_inputs(row, operands, {});
  if (operands.c) bind_chain_c(row, *operands.c, shape);
  check_own_format("A", operands.a, row.model.a);
  check_own_format("B", operands.b, row.model.b);
  check_own_format("C", operands.c, row.model.accumulation.format);
  if (row.model.scaling) {
    check_own_format("a_scale", operands.a_scale, row.model.scaling->format);
    check_own_format("b_scale", operands.b_scale, row.model.scaling->format);
  }
  return shape;
}

/// Bytes of two nibbles each, from a row's `nibbles` calls of `nibble_at(Position)`. The first is the low
/// one.
Matrix pair_nibbles(const Shape& shape, Index nibbles, auto nibble_at) {
  Matrix bytes(u8, {shape.batches, shape.rows, nibbles / 2});
  for_each_position(bytes.shape(), [&](const Position& at) {
    const auto nibble = [&](Index which) {
      return nibble_at({at.batch, at.row, 2 * at.column + which}) & 15;
    };
    bytes.set_code(at, nibble(0) | nibble(1) << 4);
  });
  return bytes;
}

/// A group's nibble holds the places of its two stored elements. A tf32 counts as two 16-bit halves.
Matrix encode_metadata(const Form& form, const MatrixView& index) {
  return pair_nibbles(index.shape, form.row.k / form.row.sparse_group(), [&](const Position& group) -> Code {
    if (form.row.sparsity == Sparsity::one_of_two) return index.code(group) % 2 == 0 ? 0b0100 : 0b1110;
    const Position first{group.batch, group.row, 2 * group.column};
    const Code low = index.code(first) % 4;
    const Code high = index.code({first.batch, first.row, first.column + 1}) % 4;
    if (form.ordered_metadata && low > high)
      fail("a_index", first, " is above the next index; on ", form.row.architecture,
           " a group's must ascend");
    return low | high << 2;
  });
}

/// An operand whose rows run along k, as the registers hold it. FP6 lies low in its byte, and a lone FP4 in
/// the middle.
Matrix encode_narrow(const Form& form, const MatrixView& operand) {
  if (form.layout.packs_nibbles)
    return pair_nibbles(operand.shape, operand.shape.columns,
                        [&](const Position& at) { return operand.code(at); });
  const int bits = operand.format.bits();
  Matrix bytes(u8, operand.shape);
  for_each_position(operand.shape, [&](const Position& at) {
    bytes.set_code(at, (operand.code(at) & ((Code{1} << bits) - 1)) << (6 - bits));
  });
  return bytes;
}

/// Calls `action(Position, n)` for the n-th element of the fragments of `tiles`.
void for_each_element(const Form& form, Role role, const Shape& tiles, auto action) {
  std::size_t n = 0;
  for_each_position(tiles, [&](const Position& tile) {
    const Index top = tile.row * form.layout.tile_rows;
    const Index left = tile.column * form.layout.tile_columns;
    for (const TileCell& cell : form.fragment(role).cells)
      action(Position{tile.batch, top + cell.row, left + cell.column}, n++);
  });
}

}  // namespace

Staging::Staging(const Form& form, const Operands& operands)
    : form_(form),
      shape_(check_operands(form.row, operands)),
      tiles_{shape_.batches, divide_up(shape_.rows, form.layout.tile_rows),
             divide_up(shape_.columns, form.layout.tile_columns)} {
  if (shape_.size() == 0) return;
  std::size_t size = 0;
  for (int role = 0; role < role_count; ++role) {
    offsets_[role] = size;
    size += tiles_of(static_cast<Role>(role)).size() * form.fragment(static_cast<Role>(role)).bytes();
  }
  bytes_.resize(size);

  const Model& model = form.row.model;
  gather(role_a, model.a.bits() < 8 ? encode_narrow(form, operands.a).view() : operands.a);
  gather(role_b,
         model.b.bits() < 8 ? encode_narrow(form, operands.b.transposed()).view().transposed() : operands.b);
  if (operands.c) gather(role_c, *operands.c);
  if (operands.a_index) gather(role_metadata, encode_metadata(form, *operands.a_index));
  if (model.scaling) {
    gather(role_a_scale, *operands.a_scale);
    gather(role_b_scale, *operands.b_scale);
  }
}

Shape Staging::tiles_of(Role role) const {
  return {tiles_.batches, varies_by_row(role) ? tiles_.rows : 1, varies_by_column(role) ? tiles_.columns : 1};
}

void Staging::gather(Role role, const MatrixView& source) {
  std::byte* const to = bytes_.data() + offsets_[role];
  // Clamping also repeats an operand that has one batch, and a C that has one row or column.
  const Position last = source.shape.position(source.shape.size() - 1);
  source.with_word([&](auto word) {
    const auto* from = static_cast<const std::byte*>(source.data);
    const Strides step = source.strides;
    for_each_element(form_, role, tiles_of(role), [=](const Position& at, std::size_t n) {
      const Index element = std::min(at.batch, last.batch) * step.batch +
                            std::min(at.row, last.row) * step.row +
                            std::min(at.column, last.column) * step.column;
      std::memcpy(to + n * sizeof word, from + element * Index{sizeof word}, sizeof word);
    });
  });
}

Matrix Staging::result() const {
  Matrix d(form_.row.model.accumulation.format, shape_);
  const std::byte* const from = bytes_.data() + offsets_[role_c];
  std::byte* const to = d.bytes().data();
  d.view().with_word([&](auto word) {
    for_each_element(form_, role_c, tiles_, [=, shape = shape_](const Position& at, std::size_t n) {
      if (at.row >= shape.rows || at.column >= shape.columns) return;
      const Index element = (at.batch * shape.rows + at.row) * shape.columns + at.column;
      std::memcpy(to + element * Index{sizeof word}, from + n * sizeof word, sizeof word);
    });
  });
  return d;
}

}  // namespace tcnum::detail
