#include "hardware/cpu_instructions.hpp"
#include "support/text.hpp"
#include "tcnum/device.hpp"

namespace tcnum {

Cpu::Cpu() : card_{detail::processor_name()} {
  if (detail::cpu_instructions().empty())
    detail::fail("this processor, ", card_.name,
                 ", has none of AMX, AVX512-BF16 and Arm's BF16 instructions");
  card_.target = detail::cpu_instructions().front().target;
}

Card Cpu::card() const { return card_; }

bool Cpu::has(const Instruction& instruction) const {
  return detail::find_cpu_instruction(instruction.name) != nullptr;
}

Matrix Cpu::run(const Instruction& instruction, const Operands& operands) const {
  if (!has(instruction)) detail::fail("this processor, ", card_.name, ", cannot run ", instruction);
  return detail::run_cpu_instruction(
      find_instruction(instruction.architecture, Query{.name = instruction.name}), operands);
}

}  // namespace tcnum
