// Convolution on the CUDA back end.
#pragma once

#include "engine/cuda/engine.hpp"
#include "tcnum/convolution.hpp"

namespace tcnum::detail::cuda {

/// The arguments have been checked. Throws if no kernel takes the unit.
Report convolve(const MutableMatrixView& y, const Unit& unit, const ConvolutionOperands& operands,
                const ConvolutionSchedule& schedule, const Execution& execution, const Limits& limits = {});

}  // namespace tcnum::detail::cuda
