#pragma once

#include <span>

#include "oracle/real.hpp"
#include "tcnum/model.hpp"

namespace tcnum::oracle {

/// The operands of one product, as codes of the model's formats, and its block scales.
struct Pair {
  Code a = 0;
  Code b = 0;
  Real a_scale = 1;
  Real b_scale = 1;
};

/// One block. An instruction may flush or round the c of its first, and round the result of its last.
Code block(const Model& model, std::span<const Pair> pairs, Code c, bool starts_instruction,
           bool ends_instruction);

}  // namespace tcnum::oracle
