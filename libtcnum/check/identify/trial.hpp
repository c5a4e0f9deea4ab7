// Running one unit on parts of the result, under many schedules.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "check/given_result.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail {

/// How far a window's outputs are from those given.
struct Distance {
  Index differing = 0;
  double error = 0;  ///< The sum of the differences' magnitudes.
  std::optional<Position> first = {};
};

/// Remembers the chains that it has run, since schedules that differ only in what follows share them.
class Trial final : private Meter, private Engine {
 public:
  /// Windows are at most `largest`. Needs the default FloatEnvironment throughout.
  Trial(const Unit& unit, const GivenResult& actual, const Shape& largest, const Execution& execution);

  /// `problem` has the unit's block arithmetic, and always the same operands.
  Distance compare(const Problem& problem, const Window& window);
  void forget() { chains_.clear(); }

  static bool is_fast(const Unit& unit, const Execution& execution);

 private:
  struct Chain {
    std::vector<double> before;
    std::vector<double> after;
  };

  void run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
           const simd::Packed& packed) override;

  const GivenResult& actual_;
  Matrix outputs_;
  bool remembers_ = true;
  std::map<std::array<Index, 8>, std::vector<Chain>> chains_;
};

}  // namespace tcnum::detail
