// The steps of a schedule between its chains, as jobs with a thread for each output of a slab.
#pragma once

#include "gemm/scaling.hpp"
#include "kernel/cuda/jobs.hpp"

namespace tcnum::detail::cuda {

/// A matrix that is read as doubles, each element of which covers a block of positions.
struct ValueView {
  MatrixView view;
  Index block_rows = 1;
  Index block_columns = 1;
  Carrier carrier{view.format};
};

/// A kernel's scales.
struct ScaleViews {
  std::optional<ValueView> a;
  std::optional<ValueView> b;
};

/// Starts chains from C.
struct StartJob {
  static constexpr KernelName kernel{&steps_image, "tcnum_start"};

  Slab slab;
  ValueView c;
  bool converts;
  Carrier accumulator;
  double* chain;
};

/// sum += part, or with scales, sum += scale at k * part.
struct AddJob {
  static constexpr KernelName kernel{&steps_image, "tcnum_add"};

  Slab slab;
  PromotionRule rule;
  double* sum;
  const double* part;
  std::optional<ScaleViews> scales = {};
  Index k = 0;
};

struct RoundJob {
  static constexpr KernelName kernel{&steps_image, "tcnum_round"};

  Index count;
  Carrier format;
  double* values;
};

/// The epilogue, and the rounding to the output's format.
struct StoreJob {
  static constexpr KernelName kernel{&steps_image, "tcnum_store"};

  Slab slab;
  const double* sums;
  std::optional<EpilogueRule> epilogue;
  std::optional<ScaleViews> scales;
  std::optional<ValueView> c;
  std::optional<ValueView> bias;
  Carrier out;
  Conversion how;
  std::optional<Code> nan;
  MutableMatrixView d;
};

}  // namespace tcnum::detail::cuda
