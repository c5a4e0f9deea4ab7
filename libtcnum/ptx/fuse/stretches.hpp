// The stretches of code that have no branch when ptxas fuses. They are its basic blocks.
#pragma once

#include "ptx/fuse/doubts.hpp"

namespace tcnum::ptx::detail::fusion {

class Stretches {
 public:
  Stretches(const Graph& graph, const Uses& uses, const Doubts& doubts, const Card& card);

  /// Whether two values lie in one stretch, where `a` comes first in the same round of any loop.
  Answer are_together(Index a, Index b) const;
  /// The same number for all values that may lie in one stretch.
  Index neighbourhood(Index value) const { return joined_[of_value_[value]]; }
  Index neighbourhood_at_end(Index block) const { return joined_[at_end_[block]]; }

 private:
  Index add();

  std::vector<Index> of_value_;
  std::vector<Index> at_end_;
  std::vector<Index> joined_;  ///< For each stretch, the first of those that it may be joined with.
};

}  // namespace tcnum::ptx::detail::fusion
