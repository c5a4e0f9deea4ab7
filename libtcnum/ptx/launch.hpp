// A launch, held to the kernel's declarations and the card's limits.
#pragma once

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

int most_threads_of(const Function& kernel);

/// Throws an Error that names the limit or the argument.
Grid grid_of(const Program& program, const Function& kernel, const Card& card, const Launch& launch,
             const std::vector<Argument>& arguments);

}  // namespace tcnum::ptx::detail
