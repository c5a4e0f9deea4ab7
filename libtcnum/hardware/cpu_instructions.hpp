// The real matrix instructions of this processor. They need only the core library, which suits a cross build.
#pragma once

#include "tcnum/catalog.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// 16 rows of A and 16 columns of B, each of which is one instruction's k codes from the start of its line.
struct alignas(64) CpuTile {
  static constexpr int side = 16;

  std::uint32_t a[side][side];
  std::uint32_t b[side][side];
  std::uint32_t c[side][side];  ///< And D.
};

struct CpuInstruction {
  std::string_view name;
  std::string_view target;  ///< Of the least architecture that has it.
  void (*run)(CpuTile&);
};

/// Those that this processor has, with the most capable architecture's first.
std::span<const CpuInstruction> cpu_instructions();
const CpuInstruction* find_cpu_instruction(std::string_view name);

/// As Device::run(), for a row of the catalog that find_cpu_instruction() finds.
Matrix run_cpu_instruction(const Instruction& row, const Operands& operands);

std::string processor_name();

}  // namespace tcnum::detail
