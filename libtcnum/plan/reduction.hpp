// The additions that each Reduction makes.
#pragma once

#include <functional>

#include "tcnum/schedule.hpp"

namespace tcnum::detail {

/// Sums `count` parts on a stack: `push` pushes a part, by its number, and `add` joins the top two values.
/// K may have left some of the `planned` parts empty.
void add_up(Reduction reduction, Index count, const std::function<void(Index)>& push,
            const std::function<void()>& add, Index planned = 0);

}  // namespace tcnum::detail
