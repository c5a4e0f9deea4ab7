// The schedule on a GPU, one slab at a time. Each step is a kernel, in the order that TileRunner takes them.
#pragma once

#include <span>

#include "gemm/cuda/steps.hpp"
#include "kernel/cuda/engine.hpp"
#include "reference/problem.hpp"

namespace tcnum::detail::cuda {

class SlabRunner {
 public:
  /// Copies what the schedule reads to the device, and takes all the memory that it will need. `d` is on the
  /// device.
  SlabRunner(Session& session, const Problem& problem, const DeviceEngine& engine,
             const MutableMatrixView& d);

  /// Starts the work for these outputs.
  void run(const Slab& slab) const;

 private:
  void start_chain(const Slab& slab, double* chain, bool is_first) const;
  void run_split(const Slab& slab, std::span<const Segment> split, double* sum) const;
  void round_partial(const Slab& slab, double* sum) const;

  const Session& session_;
  const Problem& problem_;
  const DeviceEngine& engine_;
  PromotionRule promotion_;
  std::vector<std::span<const Segment>> splits_;
  std::optional<ValueView> chain_c_;
  std::optional<ScaleViews> chain_scales_;
  StoreJob store_;

  double* chain_ = nullptr;
  std::vector<double*> sums_;  ///< A stack of the splits' sums that still await their neighbour.
};

}  // namespace tcnum::detail::cuda
