// Lets registers that are never needed at once share their slots, so that a warp's fit the cache.
#pragma once

#include "ptx/machine/program.hpp"

namespace tcnum::ptx::detail {

struct RegisterUse {
  std::uint8_t slots = 1;
  bool is_temporary = false;  ///< It lives only within one instruction.
};

/// Turns the number of each operand's register into its slot. The steps' targets must be steps.
void allocate_registers(Program& program, std::span<const RegisterUse> registers);

}  // namespace tcnum::ptx::detail
