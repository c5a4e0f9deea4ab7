// wmma. PTX leaves its layouts open, but kernels can see them. ptxas makes each fragment of those of mma.
#include "catalog/spelling.hpp"
#include "model/traits.hpp"
#include "ptx/instructions/matrix/warp_product.hpp"

namespace tcnum::ptx::detail {
namespace {

enum class WmmaRole : std::uint8_t { a, b, sums };

struct WmmaShape {
  int m = 0;
  int n = 0;
  int k = 0;
};

/// The layouts of the mma that this shape is cut into.
const Fragments& mma_fragments(const WmmaShape& shape, WmmaRole role, const Format& format) {
  const std::vector<Instruction>& rows = find_architecture("sm_90").instructions;
  return fragments_of(*std::ranges::find_if(rows, [&](const Instruction& row) {
    const bool has_format = role == WmmaRole::sums
                                ? row.model.accumulation.format == format
                                : row.model.a == format && row.model.b == format && row.k == shape.k;
    return tcnum::detail::ptx_family(row) == tcnum::detail::PtxFamily::mma && !row.is_sparse() &&
           has_format && row.m == std::min(shape.m, 16);
  }));
}

/// `count` copies in the next registers, each `step` further on.
Fragment repeated(const Fragment& part, int count, const TileCell& step) {
  Fragment whole{part.threads, part.registers * count, part.register_bytes};
  for (int n = 0; n < count; ++n) {
    for (const TileCell& cell : part.cells)
      whole.cells.push_back({cell.row + n * step.row, cell.column + n * step.column});
  }
  return whole;
}

Fragment wmma_fragment(const Card& card, const WmmaShape& shape, WmmaRole role, const Format& format) {
  // A wide product is computed as its transpose, unless it is cut into Turing's m8n8k16.
  if (shape.m < shape.n && (card.capability > 75 || !format.is_integer())) {
    const WmmaRole other = role == WmmaRole::a ? WmmaRole::b : role == WmmaRole::b ? WmmaRole::a : role;
    Fragment fragment = wmma_fragment(card, {shape.n, shape.m, shape.k}, other, format);
    for (TileCell& cell : fragment.cells) std::swap(cell.row, cell.column);
    return fragment;
  }
  const Fragments& part = mma_fragments(shape, role, format);
  const int down = shape.m / part.tile_rows;
  const int across = shape.n / part.tile_columns;
  const TileCell step_down{part.tile_rows, 0};
  const TileCell step_across{0, part.tile_columns};
  if (role == WmmaRole::sums) return repeated(repeated(part.c, down, step_down), across, step_across);
  const Fragment once =
      role == WmmaRole::a ? repeated(part.a, down, step_down) : repeated(part.b, across, step_across);
  // Operands in f16 are repeated until they fill eight registers.
  return format == f16 ? repeated(once, 8 / once.registers, {}) : once;
}

/// A load or a store, between a fragment and a matrix in memory.
struct WmmaTransfer {
  Space space = Space::generic;
  bool is_store = false;
  std::uint64_t offset = 0;
  int element_bits = 0;
  /// A *piece* is what one access moves: a register, or an element where its neighbours lie apart.
  std::size_t piece_bytes = 0;
  int register_bytes = 0;
  std::vector<TileCell> pieces = {};  ///< The line of each in memory, and its byte in that line.

  /// The step has the address, the stride, and then the registers.
  void operator()(Warp& warp, const Step& step) const {
    const Lanes<std::uint64_t> addresses = addresses_of(warp, step[0], offset);
    const Lanes<std::uint32_t> strides = warp.read<std::uint32_t>(step[1]);
    const std::span<const Operand> registers = std::span(step.operands).subspan(2);
    TileRoom room;
    if (is_store) copy_registers(warp, registers, room.bytes.data());
    for (std::size_t n = 0; n < pieces.size(); ++n) {
      const int lane = warp.culprit = static_cast<int>(n * piece_bytes / register_bytes % warp_size);
      if (addresses[lane] != addresses[0] || strides[lane] != strides[0])
        fault(FaultKind::misuse, "has an address or a stride that differs between the lanes of its warp");
      const std::uint64_t line_bytes = std::uint64_t{strides[0]} * element_bits / 8;
      const std::uint64_t address = addresses[0] + pieces[n].row * line_bytes + pieces[n].column;
      const std::span<std::byte> piece(&room.bytes[n * piece_bytes], piece_bytes);
      if (is_store) {
        warp.store(space, address, lane, piece);
      } else {
        warp.load(space, address, lane, piece);
      }
    }
    if (!is_store) fill_registers(warp, registers, room.bytes.data());
  }
};

Format operand_format(const Instruction& row, WmmaRole role) {
  return role == WmmaRole::sums ? row.model.accumulation.format : row.model.a;
}

/// Takes the shape and the type, and finds a product of the card's that has them.
const Instruction& take_wmma_form(Decoder& in, WmmaRole role) {
  for (const Instruction& row : find_architecture(in.card.architecture).instructions) {
    const std::string shape = concat("m", row.m, "n", row.n, "k", row.k);
    const std::string type = tcnum::detail::ptx_type(operand_format(row, role));
    if (tcnum::detail::ptx_family(row) != tcnum::detail::PtxFamily::wmma) continue;
    if (in.operation().has(shape) && in.operation().has(type) && in.take(shape) && in.take(type)) return row;
  }
  in.refuse("names a fragment that ", in.card.architecture, " lacks");
}

template <WmmaRole role, bool is_store>
void decode_wmma_transfer(Decoder& in) {
  const std::string_view order = in.take_one({"row", "col"});
  const Instruction& row = take_wmma_form(in, role);
  const Format format = operand_format(row, role);
  if (order.empty() || (format.bits() < 8 && (order == "row") != (role == WmmaRole::a)))
    in.refuse("needs .row or .col, and elements below a byte must lie along k");
  const Fragment fragment = wmma_fragment(in.card, {row.m, row.n, row.k}, role, format);

  std::vector<TileCell> cells = fragment.cells;
  int line_length = 0;
  for (TileCell& cell : cells) {
    if (order == "col") std::swap(cell.row, cell.column);
    line_length = std::max(line_length, cell.column + 1);
  }
  const int together = cells[0].row == cells[1].row ? fragment.elements_per_register() : 1;
  WmmaTransfer transfer{.space = in.take_space(),
                        .is_store = is_store,
                        .element_bits = format.bits(),
                        .piece_bytes = static_cast<std::size_t>(together * format.bytes()),
                        .register_bytes = fragment.register_bytes};
  for (std::size_t n = 0; n < cells.size(); n += together)
    transfer.pieces.push_back({cells[n].row, cells[n].column * format.bytes()});

  std::vector<Operand> registers;
  if (!is_store) registers = in.results(register_type(fragment), fragment.registers);
  const Address address = in.address(transfer.space);
  if (is_store) registers = in.sources(register_type(fragment), fragment.registers);
  transfer.offset = address.offset;
  const int unpadded = line_length * format.bytes() * 8 / format.bits();
  std::vector<Operand> operands{address.base,
                                in.has_operand() ? in.source(Type::b32) : in.constant(Type::b32, unpadded)};
  append(operands, registers);
  emit_for_whole_warp(in, std::move(operands), std::move(transfer));
}

void decode_wmma_product(Decoder& in) {
  const MatrixUnit by = take_unit(in);
  const Model& model = by.row->model;
  const WmmaShape shape{by.row->m, by.row->n, by.row->k};
  emit_warp_product(
      in, by,
      {.a = wmma_fragment(in.card, shape, WmmaRole::a, model.a),
       .b = wmma_fragment(in.card, shape, WmmaRole::b, model.b),
       .c = wmma_fragment(in.card, shape, WmmaRole::sums, tcnum::detail::c_format(model.accumulation)),
       .d = wmma_fragment(in.card, shape, WmmaRole::sums, tcnum::detail::d_format(model.accumulation))});
}

}  // namespace

Rows wmma_rows() {
  return {{"wmma.load.a", decode_wmma_transfer<WmmaRole::a, false>},
          {"wmma.load.b", decode_wmma_transfer<WmmaRole::b, false>},
          {"wmma.load.c", decode_wmma_transfer<WmmaRole::sums, false>},
          {"wmma.store.d", decode_wmma_transfer<WmmaRole::sums, true>},
          {"wmma.mma", decode_wmma_product}};
}

}  // namespace tcnum::ptx::detail
