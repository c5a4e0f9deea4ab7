// A kernel whose outputs are sums of products: a product of matrices, or a convolution.
#pragma once

#include "check/bound/terms.hpp"
#include "check/verdict/outputs.hpp"
#include "plan/bind.hpp"

namespace tcnum::detail {

/// What makes a design a convolution. A is then the filters, and B the images.
struct Unfolding {
  ConvolutionGeometry geometry;
  /// Its regions hold only while its `product` is the design's schedule.
  ConvolutionSchedule layout = {};
  bool is_descending = false;  ///< It goes through k from the end.
};

/// The schedule names the output's format.
struct KernelDesign {
  Unit unit;
  Operands operands;
  Schedule schedule;
  std::optional<Unfolding> unfolding = {};

  /// The same, through k in the other direction.
  KernelDesign reversed() const;
  /// Of a convolution.
  ConvolutionOperands convolution() const {
    return {operands.b, operands.a, unfolding->geometry, operands.bias};
  }
};

/// Some outputs of one product.
struct TermWindow {
  const Problem& problem;
  Window window;
  std::span<const Terms> terms;
  /// The numbers of its first row. Each further row's are greater by the result's columns.
  std::span<const Index> numbers;
};

/// A design whose arguments were checked. It refers to the design, and needs the default FloatEnvironment.
class BoundDesign {
 public:
  BoundDesign(const KernelDesign& design, const Execution& execution);

  /// For a convolution it has the right shape, steps and addends, but its A and B are not to be read.
  const Problem& problem() const { return whole_.problem; }

  /// Calls `action` with a product that has this output, and its position there.
  void with_output(const Position& at,
                   const std::function<void(const Problem&, const Position&)>& action) const;
  Terms terms_of(const Position& at) const;
  Code code_of(const Position& at) const;

  std::vector<Code> emulate(const CheckedOutputs& outputs) const;
  /// Calls `action` on several threads, with windows that have each output once.
  void for_each_window(const CheckedOutputs& outputs,
                       const std::function<void(const TermWindow&)>& action) const;

 private:
  ConvolutionSchedule convolution_schedule() const;
  /// Of a convolution, with the numbers of each product's first row.
  void for_each_part(const std::function<void(const KernelDesign&, std::span<const Index>)>& action) const;

  const KernelDesign& design_;
  const Execution& execution_;
  BoundProduct whole_;
};

}  // namespace tcnum::detail
