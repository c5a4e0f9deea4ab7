// Runs the chains of a fused unit on a GPU: by the fast kernel where it can, and by the general one
// otherwise.
#pragma once

#include <functional>

#include "engine/cuda/fast.hpp"
#include "engine/cuda/session.hpp"
#include "plan/order.hpp"

namespace tcnum::detail::cuda {

/// How the work is cut, which bounds its memory and the time between chances to cancel. It changes no bit.
struct Limits {
  Index slab_side = 4096;                   ///< A slab has at most this many outputs, squared.
  Index packed_bytes = Index{1} << 29;      ///< For a pass of the fast kernel.
  Index general_products = Index{1} << 31;  ///< In a pass of the general kernel.
};

class DeviceEngine {
 public:
  /// Copies the inputs to the device, and takes all the memory that it will need. `on_pass` is told the
  /// products of each pass as it is started.
  DeviceEngine(Session& session, const Inputs& inputs, const Shape& result, const Order& order,
               const Limits& limits, std::function<void(Index)> on_pass);

  /// The largest slab that run() takes.
  const Shape& slab_shape() const { return slab_; }
  /// Starts advancing every accumulator of the slab through the segment.
  void run(const Slab& slab, const Segment& segment, double* accumulators) const;
  /// How many blocks the fast kernel has handed to the general one. Waits for the work.
  Index marked_blocks() const;

 private:
  void prepare_fast(Index longest_segment, Index packed_bytes);
  void run_fast(const Slab& slab, const Pass& pass, double* accumulators) const;

  Session& session_;
  DeviceInputs inputs_;
  std::optional<FastRule> rule_;
  Shape slab_;
  std::function<void(Index)> on_pass_;
  Index blocks_per_pass_ = 1;

  Panel* packed_a_ = nullptr;
  Panel* packed_b_ = nullptr;
  std::uint8_t* marks_ = nullptr;
  unsigned long long* marked_blocks_ = nullptr;
};

}  // namespace tcnum::detail::cuda
