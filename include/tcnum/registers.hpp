// One instruction on the registers of a warp, for ports of inline PTX and for simulators.
#pragma once

#include <cstddef>
#include <span>

#include "tcnum/fragment.hpp"

namespace TCNUM_EXPORT tcnum {

/// Each is in the order of its Fragment's cells, as `std::uint32_t x[registers][threads]` is. Those that the
/// instruction lacks are left empty.
struct Registers {
  std::span<const std::byte> a;
  std::span<const std::byte> b;
  std::span<const std::byte> c;
  std::span<const std::byte> metadata = {};
  std::span<const std::byte> a_scale = {};
  std::span<const std::byte> b_scale = {};
};

/// Writes the registers of D, which may overlap those of C. Throws, before it writes, if a size is not its
/// Fragment's. Where several threads should hold the same cell, the first is read.
void mma_on_registers(const Instruction& instruction, const Registers& registers, std::span<std::byte> d);

}  // namespace tcnum
