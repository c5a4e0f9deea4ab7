// A kernel's basic blocks, and which of them dominate which.
#pragma once

#include "ptx/link/code.hpp"

namespace tcnum::ptx::detail::fusion {

using Index = std::uint32_t;
inline constexpr Index none = ~Index{0};

/// Of disjoint sets, in which each member names another until one names itself.
Index leader(std::vector<Index>& sets, Index member);

/// Throws if the count of some part of the analysis, which branches can make quadratic, is past the limit.
void check_tangle(std::size_t count);

struct Edge {
  Index from = 0;
  Index to = 0;  ///< `none` if the thread ends.
  /// What the guard of the last operation must be. Unset if there is no such guard.
  std::optional<bool> guard = {};
};

struct BasicBlock {
  Index begin = 0;  ///< Among the operations.
  Index end = 0;
  std::vector<Index> edges_in = {};
  std::vector<Index> edges_out = {};
  Index dominator = none;    ///< The nearest.
  Index last_dominated = 0;  ///< It dominates the blocks from itself to this one.
  Index loop = none;         ///< The first block of the innermost loop around it.
};

/// Only the blocks that a path reaches, in preorder of the tree of dominators. Each thus follows all that
/// jump to it, except along a loop. The first is empty.
struct Flow {
  explicit Flow(const Code& code);

  bool dominates(Index a, Index b) const { return a <= b && b <= blocks[a].last_dominated; }
  bool closes_loop(const Edge& edge) const { return edge.to != none && dominates(edge.to, edge.from); }
  /// Whether every cycle is a loop with one entry.
  bool is_reducible() const;
  /// For each block, those at which its dominance ends.
  std::vector<std::vector<Index>> frontiers() const;

  std::vector<BasicBlock> blocks;
  std::vector<Edge> edges;
};

}  // namespace tcnum::ptx::detail::fusion
