// The contract between the schedule and whatever computes its chains on the CPU.
#pragma once

#include <atomic>
#include <memory>

#include "model/plan.hpp"
#include "reference/inputs.hpp"
#include "reference/observer.hpp"
#include "tcnum/error.hpp"

namespace tcnum::detail {

/// A rectangle of outputs. Its values lie in a row-major array of doubles, padded so that kernels meet no
/// edges.
struct Tile {
  Position origin;
  Index rows = 1;
  Index columns = 1;
  Index stride = 1;  ///< The padded number of columns.
  Index size = 1;    ///< Of the whole padded array.

  Position position(Index row, Index column) const {
    return {origin.batch, origin.row + row, origin.column + column};
  }
};

/// Counts the products done, and tells the workers when to stop.
class Meter {
 public:
  /// Throws Cancelled once stop() has been called.
  void add(Index products) {
    if (stopped_.load(std::memory_order_relaxed)) throw Cancelled();
    done_.fetch_add(products, std::memory_order_relaxed);
  }
  Index done() const { return done_.load(std::memory_order_relaxed); }
  void stop() { stopped_ = true; }

 private:
  std::atomic<Index> done_ = 0;
  std::atomic<bool> stopped_ = false;
};

/// One thread's means of running chains.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// A tile's array is padded to multiples of this shape.
  virtual Shape granule() const { return {1, 1, 1}; }
  /// Advances every accumulator of the tile through the segment. Padding may be overwritten with anything.
  virtual void run(const Tile& tile, const Segment& segment, double* accumulators) = 0;
  /// How many blocks a fast engine has handed to the reference.
  virtual Index reference_blocks() const { return 0; }
};

std::unique_ptr<Engine> make_reference_engine(const Inputs& inputs, Meter& meter,
                                              Observer* observer = nullptr);

}  // namespace tcnum::detail
