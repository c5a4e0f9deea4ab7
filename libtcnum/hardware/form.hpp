// How PTX spells a catalog row.
#pragma once

#include <array>
#include <string>

#include "catalog/spelling.hpp"
#include "tcnum/fragment.hpp"

namespace tcnum::detail {

/// The operands, in the order of the kernel's parameters.
enum Role : std::uint8_t {
  role_a,
  role_metadata,
  role_a_scale,
  role_b,
  role_b_scale,
  role_c,
  role_d,
  role_count
};

/// Whether an operand has a fragment for each row of tiles, and for each column of tiles.
constexpr bool varies_by_row(Role role) { return role < role_b || role >= role_c; }
constexpr bool varies_by_column(Role role) { return role >= role_b; }

struct Form {
  /// Throws unless has_ptx(instruction). It is for `target` if the row's architecture has that, and otherwise
  /// for the architecture's first.
  explicit Form(const Instruction& instruction, std::string_view target = {});

  /// The full opcode. wgmma takes any multiple of 8 as `n`.
  std::string opcode(int n = 8) const;
  /// For wmma, which loads whole tiles, the cells are in the order of memory: B by columns, the others by
  /// rows.
  const Fragment& fragment(Role role) const;
  int threads() const { return layout.c.threads; }

  const Instruction& row;
  PtxFamily family;
  int capability;  ///< Such as 90.
  /// Whether the sparse indices must ascend. Later GPUs run the spelling that takes any order far slower.
  bool ordered_metadata;
  Fragments layout;
};

}  // namespace tcnum::detail
