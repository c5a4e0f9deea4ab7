// ptxas's own choices, which PTX leaves open.
#pragma once

#include "ptx/link/code.hpp"

namespace tcnum::ptx::detail {

/// What ptxas is taken to make of a sum, or of a multiplication by a small power of two, by the lines of the
/// PTX.
struct Fusion {
  int line = 0;
  int product = 0;  ///< 0 if it takes in none.
  bool is_sure = true;
};

/// Rewrites the operations so that each has one meaning, the one that ptxas gives it. `version` is that of
/// the PTX, which tells how old ptxas can be. Returns the choices, for tools/ptx/fusion to compare with
/// ptxas's.
std::vector<Fusion> choose_as_ptxas(Code& code, const Card& card, bool fuses, int version = 0);

}  // namespace tcnum::ptx::detail
