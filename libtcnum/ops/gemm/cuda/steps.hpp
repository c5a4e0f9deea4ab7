// A plan's steps between its chains, as a job with a thread for each output of a slab.
#pragma once

#include <array>

#include "engine/cuda/jobs.hpp"
#include "plan/problem.hpp"

namespace tcnum::detail::cuda {

extern Image steps_image;

/// A matrix that is read as doubles.
struct ValueView {
  MatrixView view;
  Carrier carrier{view.format};
};

struct StepsJob {
  static constexpr KernelName kernel{&steps_image, "tcnum_steps"};
  static constexpr int capacity = 8;

  PlanConstants constants;
  std::optional<ValueView> c;  ///< Wherever it enters.
  std::optional<ValueView> bias;
  std::optional<BlockScales> a_scale;
  std::optional<BlockScales> b_scale;
  MutableMatrixView d;
  double* stack;  ///< The slab's values at each level.

  Slab slab = {};
  int count = 0;
  std::array<PlanStep, capacity> steps = {};
  std::array<Carrier, capacity> carriers = {};  ///< Of the steps' formats.
};

}  // namespace tcnum::detail::cuda
