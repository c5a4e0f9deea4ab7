// Which products ptxas fuses with the sums that read them.
#pragma once

#include "ptx/fuse/stretches.hpp"

namespace tcnum::ptx::detail::fusion {

/// What becomes of one add or sub.
struct Contraction {
  Index sum = 0;
  Index product = none;  ///< `none` if it stays a sum.
  std::size_t side = 0;  ///< Of the operand that the product stands for.
  bool is_negated = false;
  bool is_sure = true;
};

struct Rules {
  bool fuses = true;
  /// Up to CUDA 13.0, ptxas fuses f32x2 whenever the two roundings agree, even under --fmad=false.
  bool may_be_old = true;
};

/// One for each live sum.
std::vector<Contraction> contract(const Graph& graph, const Uses& uses, const Doubts& doubts,
                                  const Stretches& stretches, const Rules& rules);

/// A multiplication, or a division that ends in one.
bool is_product(const Graph& graph, const Value& value);

}  // namespace tcnum::ptx::detail::fusion
