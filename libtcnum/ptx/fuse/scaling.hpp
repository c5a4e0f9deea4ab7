// A machine's multiplication in f32 can also scale by 2, 4 or 8 or their inverses, before it rounds. ptxas
// uses that for a product that is only multiplied by such a number, which shows at overflow and among
// subnormals.
#pragma once

#include "ptx/fuse/contraction.hpp"

namespace tcnum::ptx::detail::fusion {

/// What becomes of one multiplication by such a number.
struct Scaling {
  Index value = 0;
  float scale = 1;
  Index product = none;  ///< That it takes in, if any.
  bool is_sure = true;
};

/// One for each that no sum has taken in.
std::vector<Scaling> find_scalings(const Graph& graph, const Uses& uses, const Doubts& doubts,
                                   const std::vector<Contraction>& contractions);

}  // namespace tcnum::ptx::detail::fusion
