#pragma once

#include "reference/inputs.hpp"
#include "reference/observer.hpp"

namespace tcnum::detail {

/// The reference: chains one output's blocks over a segment, from the accumulator `c`, for any valid unit.
Code run_chain(const Inputs& inputs, const Position& output, const Segment& segment, Code c,
               Observer* observer = nullptr);

}  // namespace tcnum::detail
