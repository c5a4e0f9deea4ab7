// The stretches of code that have no branch when ptxas fuses. They are its basic blocks.
#pragma once

#include "ptx/fuse/doubts.hpp"

namespace tcnum::ptx::detail::fusion {

class Stretches {
 public:
  Stretches(const Graph& graph, const Uses& uses, const Doubts& doubts, const Card& card);

  /// Whether two values lie in one stretch, where `a` comes first in the same round of any loop.
  Answer are_together(Index a, Index b) const;
  /// The same number for all values that may lie in one stretch once loops are unrolled.
  Index neighbourhood(Index value) const { return unrolled_[of_value_[value]]; }

 private:
  Index add();

  std::vector<Index> of_value_;
  // For each stretch, the first of those that it may be joined with.
  std::vector<Index> joined_;
  std::vector<Index> unrolled_;
};

}  // namespace tcnum::ptx::detail::fusion
