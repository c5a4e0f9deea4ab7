// How PTX spells a catalog row.
#pragma once

#include <array>
#include <string>

#include "tcnum/fragment.hpp"

namespace tcnum::detail {

inline constexpr int warp_size = 32;
inline constexpr int warpgroup_size = 4 * warp_size;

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
  const Fragment& fragment(Role role) const;
  int threads() const { return is_wgmma ? warpgroup_size : warp_size; }

  const Instruction& row;
  bool is_wgmma;
  int capability;  ///< The first of the row's architecture, such as 90.
  /// Whether the sparse indices must ascend. Later GPUs run the spelling that takes any order far slower.
  bool ordered_metadata;
  Fragments layout;
};

}  // namespace tcnum::detail
