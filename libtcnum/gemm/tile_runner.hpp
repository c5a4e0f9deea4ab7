// The schedule: chains, their promotion, and the reduction of splits, for one tile at a time.
#pragma once

#include <span>
#include <vector>

#include "gemm/epilogue.hpp"
#include "kernel/aligned_vector.hpp"

namespace tcnum::detail {

class TileRunner {
 public:
  /// An observer follows the first output of each tile, so it goes with tiles of one.
  TileRunner(const Problem& problem, Engine& engine, Observer* observer = nullptr);

  /// Computes the outputs from `origin` on that fill `d`, which has one batch. Needs the default
  /// FloatEnvironment.
  void run(const Position& origin, const MutableMatrixView& d);

 private:
  using Values = AlignedVector<double>;

  void start_chain(Values& chain, bool is_first) const;
  void run_split(std::span<const Segment> split, Values& sum);
  void promote(Values& sum, const Values& chain, Index k) const;
  void add_into(Values& sum, const Values& part) const;
  void round_partial(Values& sum) const;

  const Problem& problem_;
  Engine& engine_;
  Observer* observer_;
  PromotionRule promotion_;
  Epilogue epilogue_;
  std::vector<std::span<const Segment>> splits_;

  Tile tile_;
  Values chain_;
  std::vector<Values> sums_;  ///< A stack of the splits' sums that still await their neighbour.
};

/// One output by the reference, with the observer at every step. Throws if `at` is outside the result.
Code observe_output(const Problem& problem, const Position& at, Observer* observer);

}  // namespace tcnum::detail
