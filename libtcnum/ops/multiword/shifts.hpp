// GEMMul8's two rules for the power of two that multiplies a line before it is cut to integers.
#pragma once

#include <limits>
#include <map>
#include <tuple>

#include "ops/multiword/lines.hpp"
#include "tcnum/complex.hpp"
#include "tcnum/convolution.hpp"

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

/// The sums that the fast rule of `ozaki2` spoils, since it does not follow the operands' scale.
struct SpoiltSums {
  Index wrapped = 0;  ///< Too large for the moduli, which give another number in their place.
  Index coarse = 0;   ///< Of a line that keeps at least 10 bits fewer than it would near 1.
  int fewest_bits = std::numeric_limits<int>::max();  ///< Of the largest element of such a line.

  bool any() const { return wrapped + coarse > 0; }
  SpoiltSums& operator+=(const SpoiltSums& other);
};

/// Under any other scheme there are none.
SpoiltSums find_spoilt_sums(const Unit& unit, const Operands& operands, const Schedule& schedule,
                            const Execution& execution);
SpoiltSums find_spoilt_sums(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                            const Execution& execution);
SpoiltSums find_spoilt_sums(const Unit& unit, const ConvolutionOperands& operands,
                            const ConvolutionSchedule& schedule, const Execution& execution);

}  // namespace tcnum::detail
