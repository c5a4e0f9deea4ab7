// A plan's steps on the CPU, for one tile at a time.
#pragma once

#include "engine/engine.hpp"
#include "plan/problem.hpp"

namespace tcnum::detail {

/// Is told each step, and the value that it left for the tile's first output.
using StepObserver = std::function<void(const PlanStep& step, double value)>;

/// Whether a lane that takes one k at a time may run as one chain over strided views. That renumbers k, and
/// so is not for anything that is keyed by it.
enum class Strided : bool { no, yes };

class TileRunner {
 public:
  TileRunner(const Problem& problem, Engine& engine, StepObserver observer = {},
             Strided strides = Strided::no)
      : problem_(problem),
        engine_(engine),
        observer_(std::move(observer)),
        strides_(strides),
        out_(problem.out) {}

  /// Computes the outputs from `origin` on that fill `d`, which has one batch. Needs the default
  /// FloatEnvironment.
  void run(const Position& origin, const MutableMatrixView& d);

 private:
  double* row(Index level, Index i) const { return memory_.data() + level * tile_.size() + i * tile_.stride; }
  double* spare_row(Index n) const { return row(problem_.plan.depth, n); }

  /// Runs the first chain, or several as one, and returns how many.
  Index run_chains(std::span<const PlanStep> steps) const;
  void run_rows(const PlanStep& step, Index first, Index count, const MutableMatrixView& d) const;
  void run_row(const PlanStep& step, Index i) const;
  const double* values(const PlanStep& step, const Scaled& x, Index i, double* spare) const;
  const double* factors(const PlanStep& step, const Scaled& x, Index i) const;
  const double* product(const PlanStep& step, const Scaled& x, Index i, double* to) const;

  const Problem& problem_;
  Engine& engine_;
  StepObserver observer_;
  Strided strides_;
  Carrier out_;
  Tile tile_;
  Scratch<double> memory_;  ///< The tile's values at each level of the stack, then three spare rows.
};

/// One output by the reference, with the observers at every step. Throws if `at` is outside the result,
/// or if a multiword product is to be observed.
Code observe_output(const Problem& problem, const Position& at, Observer* observer,
                    const StepObserver& step_observer = {});

/// Cuts the result into tiles and runs them on the reference or the SIMD engine, over several threads.
Report run_on_cpu(const Problem& problem, const Execution& execution, const MutableMatrixView& d);

/// A multiword problem's steps on this thread, with the products of its words on a GPU.
Report run_words_on_gpu(const Problem& problem, const Execution& execution, const MutableMatrixView& d);

}  // namespace tcnum::detail
