// A whole product, checked and spelled out: what every back end is given.
#pragma once

#include "model/plan.hpp"
#include "reference/inputs.hpp"

namespace tcnum::detail {

/// Scales that a kernel applies, each to a block of its operand.
struct BlockScales {
  MatrixView view;
  Index block_rows = 1;
  Index block_columns = 1;

  /// The scale of an operand's element.
  double at(const Position& element) const {
    return view.value({element.batch, element.row / block_rows, element.column / block_columns});
  }
};

/// Views here have the result's shape, with strides of 0 where they repeat.
struct Problem {
  Inputs inputs;
  Schedule schedule;
  Shape shape;  ///< Of the result.
  Index k = 0;
  Plan plan = {};
  Format out = {};

  std::optional<Source> chain_c = {};  ///< At most one of these two is set.
  std::optional<MatrixView> epilogue_c = {};
  std::optional<MatrixView> bias = {};
  std::optional<BlockScales> a_scale = {};
  std::optional<BlockScales> b_scale = {};
  /// The scales vary along k, so they multiply each chain as it is promoted, and not the sum in the epilogue.
  bool scales_each_chain = false;

  const Model& model() const { return inputs.unit.model; }
  bool has_epilogue() const {
    return epilogue_c || bias || schedule.alpha != 1 || ((a_scale || b_scale) && !scales_each_chain);
  }
};

}  // namespace tcnum::detail
