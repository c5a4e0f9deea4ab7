// The two products of a tile of keys. Queries are their columns, so that every step between them works on
// vectors of queries.
#pragma once

#include "engine/engine.hpp"
#include "ops/attention/problem.hpp"

namespace tcnum::detail {

class TileProduct {
 public:
  /// For at most this many queries at once.
  TileProduct(const AttentionProblem& problem, const simd::Kernels* kernels, Index queries, Meter& meter);

  /// From one row of sums to the next.
  Index stride(Index queries) const { return engine_.tile({{}, {1, 1, queries}}).stride; }
  Index reference_blocks() const { return engine_.reference_blocks(); }

  /// `queries` is head x queries, and stays unchanged until the next call. `number` keys stochastic rounding.
  void set_queries(const MatrixView& queries, Index number);
  /// Sets `sums` to the scores, keys x queries.
  void score(const MatrixView& keys, double* sums);
  /// Continues `sums`, which has a row for each column of the values, through keys x queries weights.
  void add_weighted(const MatrixView& values, const MatrixView& weights, double* sums);

 private:
  Inputs inputs_of(const MatrixView& a, const MatrixView& b);
  void multiply_add(const MatrixView& a, const MatrixView& b, Index residue, double* sums);
  void add_three_products(const MatrixView& a, const MatrixView& b, Index residue, double* sums);

  const AttentionProblem& problem_;
  const simd::Kernels* kernels_;
  Engine engine_;
  Index head_residue_;  ///< 0 if it changes nothing.
  MatrixView queries_;
  simd::Panels packed_queries_;
  bool are_packed_ = false;
  SeedStream seeds_ = {};
  Scratch<double> promoted_;
};

}  // namespace tcnum::detail
