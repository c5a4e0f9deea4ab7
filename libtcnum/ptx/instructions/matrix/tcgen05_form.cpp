#include "ptx/instructions/matrix/tcgen05_form.hpp"

#include "catalog/spelling.hpp"

namespace tcnum::ptx::detail {
namespace {

int descriptor_field(std::uint32_t descriptor, int first, int bits) {
  return static_cast<int>(descriptor >> first & ((1U << bits) - 1));
}

/// A format's number among those of its kind.
int number_of_operand(const Format& format, int elements_per_byte) {
  if (elements_per_byte == 2) return 1;
  if (format == bf16 || format == e5m2 || format == s8) return 1;
  return format == tf32 ? 2 : format == e2m3 ? 3 : format == e3m2 ? 4 : format == e2m1 ? 5 : 0;
}

bool describes(std::uint32_t descriptor, const Instruction& row, int elements_per_byte) {
  const auto field = [descriptor](int first, int bits) { return descriptor_field(descriptor, first, bits); };
  const Model& model = row.model;
  if (field(7, 3) != number_of_operand(model.a, elements_per_byte) ||
      field(10, 3) != number_of_operand(model.b, elements_per_byte) || (field(2, 1) == 1) != row.is_sparse())
    return false;
  if (model.scaling) return (field(23, 1) == 1) == (model.scaling->format == ue8m0);
  const Accumulation& sum = model.accumulation;
  return field(4, 2) == (sum.format == f16   ? 0
                         : sum.format == f32 ? 1
                                             : 2) &&
         (field(3, 1) == 1) == (sum.overflow == Overflow::saturate);
}

}  // namespace

Tcgen05Form::Tcgen05Form(std::uint32_t descriptor, std::span<const MatrixUnit> units, int blocks)
    : elements_per_byte(tcnum::detail::elements_per_byte(*units.front().row)),
      rows(descriptor_field(descriptor, 24, 5) * 16 / blocks),
      columns(descriptor_field(descriptor, 17, 6) * 8),
      negates_a(descriptor_field(descriptor, 13, 1) == 1),
      negates_b(descriptor_field(descriptor, 14, 1) == 1),
      metadata_column(descriptor_field(descriptor, 0, 2)),
      a_scale_byte(descriptor_field(descriptor, 29, 2)),
      b_scale_byte(descriptor_field(descriptor, 4, 2)) {
  const auto refuse = [descriptor](const auto&... why) {
    fault(FaultKind::misuse, "has the instruction descriptor ", to_hex(s32, descriptor), ", ", why...);
  };
  const auto found = std::ranges::find_if(
      units, [&](const MatrixUnit& each) { return describes(descriptor, *each.row, elements_per_byte); });
  if (found == units.end()) refuse("whose formats or sparsity are not those of its kind");
  by = &*found;
  if (!by->unit) refuse("and ", by->misfit());
  const Model& model = by->row->model;

  const bool has_shape = (rows == 128 || (rows == 64 && (blocks == 2 || !model.scaling))) && columns > 0 &&
                         columns <= largest_tile.columns && columns % (8 * blocks) == 0;
  if (!has_shape) refuse("whose shape of ", rows * blocks, " x ", columns, " is not valid");
  if (model.scaling) {
    const int count = by->row->k / model.scaling->block;
    if (descriptor_field(descriptor, 31, 1) == 1) refuse("whose longer k is not supported");
    if (a_scale_byte % count != 0 || b_scale_byte % count != 0) refuse("which selects scales that it cannot");
  }

  const auto request = [&](const Format& format, int length, int transpose_bit) {
    const bool is_padded = elements_per_byte == 1 && format.bits() < 8;
    return SharedMatrix::Request{format, length / elements_per_byte,
                                 descriptor_field(descriptor, transpose_bit, 1) == 1,
                                 is_padded ? format.bits() : 0};
  };
  a = request(model.a, by->row->is_sparse() ? by->row->k / 2 : by->row->k, 15);
  b = request(model.b, by->row->k, 16);
  if (elements_per_byte == 2 && (a.is_transposed || b.is_transposed))
    refuse("but packed FP4 cannot be transposed");
  if (model.a.is_integer() && (negates_a || negates_b)) refuse("but integers cannot be negated");
}

}  // namespace tcnum::ptx::detail
