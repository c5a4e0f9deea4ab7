// GEMMul8's two rules for the power of two that multiplies a line before it is cut to integers.
#pragma once

#include <map>
#include <tuple>

#include "ops/multiword/lines.hpp"
#include "tcnum/complex.hpp"

namespace tcnum::detail {

/// By the line's norm. `peak` is its largest magnitude.
int fast_shift(std::span<const double> line, double peak, const MultiwordPlan& plan);

/// By a bound on all the outputs of a line. Those of a tile's lines are kept for its neighbours.
class AccurateShifts {
 public:
  const std::vector<int>& of(const Inputs& inputs, const MultiwordPlan& plan, Side side, const Tile& tile,
                             const Segment& segment);

 private:
  /// By the side, the batch, the first line, the number of lines and the first k.
  std::map<std::tuple<Side, Index, Index, Index, Index>, std::vector<int>> known_;
};

/// Multiplies a line by 2^`shift`, and cuts it toward zero.
void make_whole(std::span<double> line, int shift);

/// How many sums under `ozaki2` are too large for the moduli, which give another number in their place.
Index count_wrapped(const Unit& unit, const Operands& operands, const Schedule& schedule,
                    const Execution& execution);
Index count_wrapped(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                    const Execution& execution);

}  // namespace tcnum::detail
