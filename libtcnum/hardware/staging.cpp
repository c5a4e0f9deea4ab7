#include "hardware/staging.hpp"

#include <algorithm>

#include "format/arithmetic.hpp"
#include "hardware/one_instruction.hpp"
#include "model/traits.hpp"
#include "support/integers.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// Bytes of `each` fields, from a row's `fields` calls of `field_at(Position)`. The first is the lowest.
Matrix pack_fields(const Shape& shape, Index fields, int each, auto field_at) {
  Matrix bytes(u8, {shape.batches, shape.rows, fields / each});
  const int bits = 8 / each;
  for_each_position(bytes.shape(), [&](const Position& at) {
    Code byte = 0;
    for (int i = 0; i < each; ++i)
      byte |= (field_at({at.batch, at.row, each * at.column + i}) & low_bits(bits)) << i * bits;
    bytes.set_code(at, byte);
  });
  return bytes;
}

/// A group's nibble holds the places of its two stored elements or pairs. A tf32 counts as two 16-bit halves.
Matrix encode_metadata(const Form& form, const MatrixView& index) {
  const Index run = form.row.sparse_group() / 4;
  return pack_fields(index.shape, form.row.k / form.row.sparse_group(), 2,
                     [&](const Position& group) -> Code {
                       if (form.row.sparsity == Sparsity::one_of_two)
                         return index.code(group) % 2 == 0 ? 0b0100 : 0b1110;
                       const Position first{group.batch, group.row, 2 * run * group.column};
                       const Code low = index.code(first) / run % 4;
                       const Code high = index.code({first.batch, first.row, first.column + run}) / run % 4;
                       if (form.ordered_metadata && low > high)
                         fail("a_index", first, " is above the next index; on ", form.row.architecture,
                              " a group's must ascend");
                       return low | high << 2;
                     });
}

/// An operand whose rows run along k, as the registers hold it.
Matrix encode_narrow(const Form& form, const MatrixView& operand) {
  const int each = form.layout.elements_per_byte;
  const int bits = operand.format.bits();
  return pack_fields(operand.shape, operand.shape.columns, each, [&](const Position& at) {
    return (operand.code(at) & low_bits(bits)) << (each == 1 ? 6 - bits : 0);
  });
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
      shape_(check_one_instruction(form.row, operands)),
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
  if (const auto& narrow = model.accumulation.addend_format; operands.c)
    gather(role_c, narrow ? convert(*operands.c, *narrow).view() : *operands.c);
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
  const Accumulation& accumulation = form_.row.model.accumulation;
  Matrix d(d_format(accumulation), shape_);
  const std::byte* const from = bytes_.data() + offsets_[role_d];
  std::byte* const to = d.bytes().data();
  d.view().with_word([&](auto word) {
    for_each_element(form_, role_d, tiles_, [=, shape = shape_](const Position& at, std::size_t n) {
      if (at.row >= shape.rows || at.column >= shape.columns) return;
      const Index element = (at.batch * shape.rows + at.row) * shape.columns + at.column;
      std::memcpy(to + element * Index{sizeof word}, from + n * sizeof word, sizeof word);
    });
  });
  if (accumulation.result_format) return convert(d, accumulation.format);
  return d;
}

}  // namespace tcnum::detail
