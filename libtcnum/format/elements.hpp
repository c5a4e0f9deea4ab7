#pragma once

#include "support/progress.hpp"
#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// for_each_position(), for a matrix that may be large: it reports progress, and can be stopped.
void for_each_element(const Shape& shape, auto action) {
  constexpr Index stretch = 1 << 10;
  Steps steps(shape.size() / stretch + 1);
  Index n = 0;
  for_each_position(shape, [&](const Position& at) {
    if (++n % stretch == 0) steps.begin(n / stretch);
    action(at);
  });
}

}  // namespace tcnum::detail
