// Runs the clusters of a launch.
#pragma once

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

/// Clusters run on several threads as long as none touches what another writes. Otherwise, and after a fault,
/// all is undone, and they run again in the order of the grid. So no result depends on the threads.
LaunchReport run_grid(const Grid& grid, AddressSpace& space, const Execution& execution);

}  // namespace tcnum::ptx::detail
