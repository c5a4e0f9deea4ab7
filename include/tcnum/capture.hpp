// A device's results for directed inputs. Part of tcnum::hardware.
#pragma once

#include "tcnum/device.hpp"
#include "tcnum/generate.hpp"
#include "tcnum/vector_file.hpp"

namespace TCNUM_EXPORT tcnum {

/// Runs the instruction on generate()'s inputs. The recipe's K is rounded up to whole instructions, and each
/// one's result is the next one's c. The metadata names the card, its driver, the instruction and the seed.
VectorFile capture(const Device& device, const Instruction& instruction, const Recipe& recipe = {});

}  // namespace tcnum
