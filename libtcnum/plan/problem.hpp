// A whole product, checked and spelled out: what every back end is given.
#pragma once

#include "format/carrier.hpp"
#include "plan/multiword.hpp"
#include "plan/order.hpp"
#include "plan/plan.hpp"

namespace tcnum::detail {

/// Scales that a kernel applies, each to a block of its operand.
struct BlockScales {
  MatrixView view;
  ScaleLayout layout;
  Index block_rows = 1;
  Index block_columns = 1;
  Carrier carrier{view.format};

  /// In `view`, of the scale of an operand's element.
  constexpr Position place(const Position& element) const {
    return {element.batch, element.row / block_rows, element.column / block_columns};
  }
  double at(const Position& element) const { return carrier.widen(view.code(place(element))); }
};

/// How the splits' sums are stored and added.
struct Partials {
  Reduction reduction = Reduction::in_order;
  std::optional<Format> format = {};
  Reduction of_lanes = Reduction::in_order;
  Index planned = 0;  ///< The schedule's count of splits.
};

/// What meets the finished sum. The views have the result's shape, with strides of 0 where they repeat.
struct Epilogue {
  double alpha = 1;
  double beta = 1;
  EpilogueOrder order = EpilogueOrder::fused_alpha;
  std::optional<MatrixView> c = {};
  std::optional<MatrixView> bias = {};
};

/// The operands, each part of the schedule as it applies to them, and the plan that those come to.
struct Problem {
  Inputs inputs;
  Shape shape;  ///< Of the result.
  Index k = 0;

  std::optional<BlockScales> a_scale = {};
  std::optional<BlockScales> b_scale = {};
  std::optional<Source> chain_c = {};  ///< At most one of this and `epilogue.c` is set.
  OrderOfK order = {};
  Partials partials = {};
  Epilogue epilogue = {};
  Format out = {};
  Conversion out_conversion = {};

  Plan plan = {};
  /// If set, it runs each chain, and the unit of `inputs` is its apparent one.
  std::shared_ptr<const MultiwordPlan> multiword = {};

  /// The unit that multiplies.
  const Unit& real_unit() const { return multiword ? multiword->unit : inputs.unit; }
  const Model& model() const { return inputs.unit.model; }
  bool has_scales() const { return a_scale || b_scale; }
  /// Scales that vary along k multiply each chain as it is promoted, and not the sum in the epilogue.
  bool scales_each_chain() const {
    return (a_scale && a_scale->layout.k > 0) || (b_scale && b_scale->layout.k > 0);
  }

  /// The kernel's scales that `which` names, for one output at this k; 1 for any other.
  std::pair<double, double> scales_at(const Position& output, Index at_k,
                                      const Scaled& which = {.a_scale = true, .b_scale = true}) const {
    return {which.a_scale && a_scale ? a_scale->at({output.batch, output.row, at_k}) : 1,
            which.b_scale && b_scale ? b_scale->at({output.batch, at_k, output.column}) : 1};
  }

  /// The matrix behind a value that is not on the stack.
  const MatrixView& addend(Scaled::Value value) const {
    return value == Scaled::Value::c ? *epilogue.c : *epilogue.bias;
  }
};

/// The steps of the problem's parts, for this order of k.
Plan lower(const Problem& problem, const OrderOfK& order);

}  // namespace tcnum::detail
