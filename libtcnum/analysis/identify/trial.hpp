// Running one unit on parts of the result, under many schedules.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "analysis/given_result.hpp"
#include "gemm/tile_runner.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail {

struct Window {
  Position origin;
  Shape shape = {1, 1, 1};
};

/// How far a window's outputs are from those given.
struct Distance {
  Index differing = 0;
  double error = 0;  ///< The sum of the differences' magnitudes.
  std::optional<Position> first = {};
};

/// Remembers the chains that it has run, since schedules that differ only in what follows share them.
class Trial final : private Engine {
 public:
  /// Windows are at most `largest`. Needs the default FloatEnvironment throughout.
  Trial(const Inputs& inputs, const GivenResult& actual, const Shape& largest, const Execution& execution);

  /// `problem` has the same block arithmetic and operands as `inputs`.
  Distance compare(const Problem& problem, const Window& window);
  void forget() { chains_.clear(); }

  static bool is_fast(const Unit& unit, const Execution& execution);

 private:
  struct Chain {
    std::vector<double> before;
    std::vector<double> after;
  };

  Shape granule() const override { return engine_->granule(); }
  void run(const Tile& tile, const Segment& segment, double* accumulators) override;

  const GivenResult& actual_;
  Meter meter_;
  std::unique_ptr<Engine> engine_;
  Matrix outputs_;
  bool remembers_ = true;
  std::map<std::array<Index, 8>, std::vector<Chain>> chains_;
};

}  // namespace tcnum::detail
