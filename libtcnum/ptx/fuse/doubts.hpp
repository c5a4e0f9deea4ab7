// What ptxas may have done before it fuses, beyond what simplify() does: unrolled a loop, decided a
// condition, inlined a call. We cannot tell if it has, so whatever depends on that is in doubt.
#pragma once

#include "ptx/fuse/uses.hpp"

namespace tcnum::ptx::detail::fusion {

class Doubts {
 public:
  Doubts(const Graph& graph, const Uses& uses);

  /// Whether ptxas may find that the value is a constant.
  bool may_be_constant(Index value) const { return !varies_[value]; }
  /// Whether it may find that nothing needs the live value.
  bool may_be_dead(Index value) const { return !is_surely_live_[value]; }
  /// Whether the value may turn out to be the one of its inputs, or what was stored for it.
  bool may_be_copy(Index value) const { return may_be_copy_[value]; }
  /// Whether it may move the value out of its loop, to a block as early as this one.
  bool may_hoist(Index value, Index block) const;
  /// Whether it may decide the predicate. False for `none`.
  bool may_decide(Index predicate) const { return predicate != none && may_be_decided_[predicate]; }
  /// Whether the branch at a block's end may vanish.
  bool may_fall_through(Index block) const { return may_fall_through_[block]; }
  /// The first block of the innermost loop around it that may be unrolled, or `none`.
  Index unrolled_loop(Index block) const { return loop_of_[block]; }
  bool may_unroll_wholly(Index header) const { return is_counted_[header]; }

 private:
  struct Loop {
    Index header;
    std::vector<Index> blocks;
    std::size_t size;
  };

  std::vector<Loop> small_loops() const;
  Marks dependent_on_data(const std::vector<bool>& counted_loops, bool counts_threads) const;
  Index guard_at_end(Index block) const;
  bool leaves(const Loop& loop, Index block) const;
  std::vector<bool> fruitful_blocks() const;
  void weigh_loops();
  void weigh_conditions();
  bool skips_nothing(Index block) const;
  void weigh_values();
  void find_earliest_blocks();

  const Graph& graph_;
  const Uses& uses_;
  std::vector<std::size_t> work_;  ///< Each block's live operations, but for branches.
  std::vector<Index> loop_of_;
  std::vector<bool> is_counted_;
  std::vector<bool> is_loop_exit_;
  std::vector<bool> may_fall_through_;
  std::vector<Index> earliest_block_;  ///< In which each value could be computed.
  Marks varies_;
  Marks may_be_decided_;
  Marks may_be_copy_;
  Marks is_surely_live_;
};

}  // namespace tcnum::ptx::detail::fusion
