// How PTX spells a catalog row, and where its threads hold each element ("Matrix Fragments" in the PTX ISA).
#pragma once

#include <array>
#include <string>
#include <vector>

#include "tcnum/catalog.hpp"

namespace tcnum::detail {

inline constexpr int warp_size = 32;
inline constexpr int warpgroup_size = 4 * warp_size;

/// A place in a tile.
struct Cell {
  int row = 0;
  int column = 0;

  friend bool operator==(const Cell&, const Cell&) = default;
};

/// One operand of one instruction as it lies in memory: every thread's first register, then every thread's
/// second. Elements of fewer than 8 bits are paired along k, and counted as bytes.
struct Fragment {
  int threads = 0;
  int registers = 0;  ///< 0 if the instruction has no such operand.
  int register_bytes = 4;
  std::vector<Cell> cells = {};  ///< What each element holds, in the order of memory. Some may repeat.

  int bytes() const { return threads * registers * register_bytes; }
};

/// The operands, in the order of the kernel's parameters.
enum Role : std::uint8_t { role_a, role_metadata, role_a_scale, role_b, role_b_scale, role_c, role_count };

/// Whether an operand has a fragment for each row of tiles, and for each column of tiles.
constexpr bool varies_by_row(Role role) { return role < role_b || role == role_c; }
constexpr bool varies_by_column(Role role) { return role >= role_b; }

struct Form {
  /// Throws unless has_ptx(instruction).
  explicit Form(const Instruction& instruction);

  /// The full opcode. wgmma takes any multiple of 8 as `n`.
  std::string opcode(int n = 8) const;
  int threads() const { return is_wgmma ? warpgroup_size : warp_size; }

  const Instruction& row;
  bool is_wgmma;
  int capability;  ///< The first of the row's architecture, such as 90.
  /// Whether the sparse indices must ascend. Later GPUs run the spelling that takes any order far slower.
  bool ordered_metadata;
  bool packs_nibbles;  ///< Whether A and B hold two elements to a byte.
  /// The outputs of one warp or warpgroup. Those of f16 m8n8k4 are four products, laid two by two.
  int tile_rows;
  int tile_columns;
  std::array<Fragment, role_count> fragments;
};

}  // namespace tcnum::detail
