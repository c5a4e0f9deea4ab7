#include "tcnum/registers.hpp"

#include <algorithm>

#include "model/traits.hpp"
#include "ops/gemm/packed_operands.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum {
namespace {

using detail::places_of;
using detail::unpacked_along_k;

void check_register_bytes(const char* name, const Fragment& fragment, std::size_t bytes) {
  if (bytes != static_cast<std::size_t>(fragment.bytes()))
    detail::fail("the registers of ", name, " have ", bytes, " bytes, but the instruction takes ",
                 fragment.bytes());
}

/// f16 m8n8k4 makes four products, each from the operands of its own threads.
int product_of(const Fragment& fragment, Index element) {
  return static_cast<int>(element / fragment.elements_per_register() % fragment.threads / 4 % 4);
}

/// The tile that the registers hold.
Matrix tile_of(const char* name, const Fragment& fragment, std::span<const std::byte> bytes,
               const Format& format, std::optional<int> product = {}) {
  check_register_bytes(name, fragment, bytes.size());
  Shape shape;
  for (const TileCell& cell : fragment.cells)
    shape = {1, std::max<Index>(shape.rows, cell.row + 1), std::max<Index>(shape.columns, cell.column + 1)};
  Matrix tile(format, shape);
  const MatrixView held = view(bytes.data(), 1, std::ssize(fragment.cells), format);
  for (Index n = held.shape.columns - 1; n >= 0; --n) {
    if (!product || product_of(fragment, n) == *product)
      tile.set_code({0, fragment.cells[n].row, fragment.cells[n].column}, held.code({0, 0, n}));
  }
  return tile;
}

Matrix multiply_tiles(const Instruction& row, const Fragments& layout, const Registers& registers,
                      std::optional<int> product) {
  const Model& model = row.model;
  const Matrix a =
      unpacked_along_k(tile_of("A", layout.a, registers.a, model.a, product), layout.elements_per_byte);
  const Matrix b = unpacked_along_k(tile_of("B", layout.b, registers.b, model.b, product).view().transposed(),
                                    layout.elements_per_byte);
  const Matrix c = tile_of("C", layout.c, registers.c, detail::c_format(model.accumulation));
  const Matrix metadata = tile_of("the metadata", layout.metadata, registers.metadata, u8);
  const Format scale = model.scaling ? model.scaling->format : u8;
  const Matrix a_scale = tile_of("A's scales", layout.a_scale, registers.a_scale, scale);
  const Matrix b_scale = tile_of("B's scales", layout.b_scale, registers.b_scale, scale);
  const Matrix places = row.is_sparse() ? places_of(metadata, a, layout.elements_per_byte) : Matrix();

  Operands operands{a, b.view().transposed(), c};
  if (row.is_sparse()) operands.a_index = places;
  if (model.scaling) {
    operands.a_scale = a_scale;
    operands.b_scale = b_scale;
  }
  return matmul(row, operands, {.out = detail::d_format(model.accumulation)}, {.threads = 1});
}

}  // namespace

void mma_on_registers(const Instruction& instruction, const Registers& registers, std::span<std::byte> d) {
  const Fragments& layout = fragments_of(instruction);
  check_register_bytes("D", layout.d, d.size());
  const bool has_four = layout.tile_columns > instruction.n;
  std::vector<Matrix> tiles(has_four ? 4 : 1);
  for (int i = 0; i < std::ssize(tiles); ++i)
    tiles[i] = multiply_tiles(instruction, layout, registers, has_four ? std::optional(i) : std::nullopt);
  const MutableMatrixView held = view(d.data(), 1, std::ssize(layout.d.cells), tiles.front().format());
  for (Index n = 0; n < held.shape.columns; ++n) {
    const TileCell& cell = layout.d.cells[n];
    held.set_code({0, 0, n}, tiles[has_four ? product_of(layout.d, n) : 0].code({0, cell.row, cell.column}));
  }
}

}  // namespace tcnum
