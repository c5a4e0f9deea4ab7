#pragma once

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

/// The text at a generic address, up to its zero.
std::string read_text(Warp& warp, int lane, std::uint64_t address);

/// As CUDA's vprintf, whose arguments lie in turn at `arguments`, each aligned to its size. Returns their
/// number.
int print_formatted(Warp& warp, int lane, std::uint64_t format, std::uint64_t arguments);

}  // namespace tcnum::ptx::detail
