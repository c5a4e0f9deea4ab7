// ptxas's own choices, which PTX leaves open.
#pragma once

#include "ptx/link/code.hpp"

namespace tcnum::ptx::detail {

/// Rewrites the operations so that each has one meaning, the one that ptxas gives it.
void choose_as_ptxas(Code& code, const Card& card, bool fuses);

}  // namespace tcnum::ptx::detail
