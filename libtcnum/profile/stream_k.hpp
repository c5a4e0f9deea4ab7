// How a stream-K kernel of CUTLASS 2 shares a product among thread blocks. The rules are those of its
// ThreadblockSwizzleStreamK.
#pragma once

#include <vector>

#include "tcnum/matrix.hpp"

namespace tcnum::detail {

struct StreamKernel {
  Index side = 128;     ///< Of a square tile of the result.
  Index depth = 16;     ///< The k of one iteration.
  Index occupancy = 1;  ///< The blocks that an SM holds at once.
};

/// A tile of the result that several blocks share. Their sums are added in order.
struct SharedTile {
  Position origin;
  std::vector<Index> starts;      ///< The first k of each block but the first.
  bool is_reduced_apart = false;  ///< Other blocks add the sums, and run the epilogue.
};

/// Any other tile is one chain.
std::vector<SharedTile> shared_tiles(const StreamKernel& kernel, Index multiprocessors, Index m, Index n,
                                     Index k);

}  // namespace tcnum::detail
