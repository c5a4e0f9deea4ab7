// The names of instructions, as the catalog and as assemblers spell them, and what a name tells.
#pragma once

#include "scalar/joins.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum::detail {

enum class PtxFamily : std::uint8_t { mma, wmma, wgmma, tcgen05, none };

std::string to_string(PtxFamily family);
PtxFamily ptx_family(const Instruction& row);

/// PTX's name for a format.
std::string ptx_type(const Format& format);

/// How many elements of A or B share a byte of an NVIDIA instruction's registers.
int elements_per_byte(const Instruction& row);

/// The rows that a name stands for, in the catalog's order. It is the catalog's own, or any that the
/// assembler takes. `architecture` is one of architectures().
std::vector<const Instruction*> rows_spelled(const Architecture& architecture, std::string_view name);

}  // namespace tcnum::detail
