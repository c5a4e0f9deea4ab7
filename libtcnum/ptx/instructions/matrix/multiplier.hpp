// From an instruction to its row of the catalog, and from tiles of operands to the engine.
#pragma once

#include "engine/engine.hpp"
#include "ptx/decode/decoder.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::ptx::detail {

/// A row of the catalog, and the unit that computes for it: its own, or one of the target's.
struct MatrixUnit {
  const Instruction* row = nullptr;
  std::shared_ptr<const Unit> unit;  ///< Null if the target has units, and none fits.
  std::string doubt;                 ///< Why its bits are assumed. Empty if they are not.

  MatrixUnit(const Instruction& own_row, const Target& target);
  /// Why there is no unit. It goes on from the name of the instruction.
  std::string misfit() const;
};

/// The rows that the instruction's modifiers spell, all of which it takes. Refuses if the card has none.
std::vector<const Instruction*> take_rows(Decoder& in);
/// The same for an instruction that names its formats. Refuses if no unit fits, and remarks on any doubt.
MatrixUnit take_unit(Decoder& in);

/// One instruction's operands, packed as its registers would hold them. k runs along every row, so B and its
/// scales are transposed.
struct OperandTiles {
  MatrixView a;
  MatrixView b;
  MatrixView metadata = {};
  MatrixView a_scale = {};
  MatrixView b_scale = {};
};

/// The most rows and columns that one block computes for an instruction.
inline constexpr Shape largest_tile{1, 128, 256};

/// A thread's room for the tiles of wgmma and tcgen05. A row along k has at most 64 bytes.
struct LargeTiles {
  std::array<std::byte, largest_tile.rows * 64> a;
  std::array<std::byte, largest_tile.columns * 64> b;
  std::array<std::byte, largest_tile.rows * 8> metadata;
  std::array<std::byte, largest_tile.rows * 4> a_scale;
  std::array<std::byte, largest_tile.columns * 4> b_scale;
  alignas(64) std::array<double, largest_tile.rows * largest_tile.columns> sums;
};

/// What keys the stochastic roundings of the warp's next instruction, whichever thread of the host runs it.
std::uint64_t next_rounding_key(Warp& warp);

/// Adds A times B to `sums`, whose rows follow each other and have a multiple of 8 columns.
void multiply_tiles(Warp& warp, const MatrixUnit& by, const OperandTiles& tiles, double* sums);

}  // namespace tcnum::ptx::detail
