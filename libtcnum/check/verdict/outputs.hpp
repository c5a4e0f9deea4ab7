// The outputs that a check looks at: all of them, or a sample. Each has a number, in row-major order.
#pragma once

#include "check/bound/terms.hpp"
#include "ops/gemm/tile_runner.hpp"
#include "plan/bind.hpp"
#include "tcnum/check.hpp"

namespace tcnum::detail {

/// The arguments of a product, whose schedule names the output's format.
struct KernelDesign {
  Unit unit;
  Operands operands;
  Schedule schedule;

  /// It refers to this design.
  BoundProduct bound() const { return {unit, operands, schedule}; }
};

/// Computes single outputs of one unit's problems. Needs the default FloatEnvironment.
class OutputRunner {
 public:
  OutputRunner(const Unit& unit, const Execution& execution);
  Code operator()(const Problem& problem, const Position& at);

 private:
  Meter meter_;
  const simd::Kernels* kernels_;
  Engine engine_;
};

class CheckedOutputs {
 public:
  CheckedOutputs(const Shape& shape, const Sample& sample, const Execution& execution);

  const Shape& shape() const { return shape_; }
  Index size() const { return places_.empty() ? shape_.size() : std::ssize(places_); }
  /// In the whole result.
  Index place(Index n) const { return places_.empty() ? n : places_[n]; }
  Index number_at(Index place) const;

  /// Calls `action(n, position)` for each in turn.
  void for_each(auto action) const {
    Index n = 0;
    if (places_.empty()) return for_each_position(shape_, [&](const Position& at) { action(n++, at); });
    for (const Index each : places_) action(n++, shape_.position(each));
  }

  std::vector<Code> emulate(const KernelDesign& design) const;

  /// Calls `action(first, window, terms)` on several threads. The window's rows start at the numbers `first`,
  /// `first` plus the result's columns, and so on.
  void for_each_window(const Problem& problem,
                       const std::function<void(Index, const Window&, std::span<const Terms>)>& action) const;

 private:
  Shape shape_;
  std::vector<Index> places_;  ///< Empty for all.
  const Execution& execution_;
};

}  // namespace tcnum::detail
