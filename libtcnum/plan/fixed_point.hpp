// What the operands' values decide of cuBLAS's emulation of FP64. docs/guides/multiword.md states the rules.
#pragma once

#include <span>

#include "tcnum/schedule.hpp"

namespace tcnum::detail {
namespace fixed_point {

/// The kernel takes k in tiles of this size.
inline constexpr Index tile = 128;
/// The most products that it sums in 32 bits: as many as would fit if each were 255 * 255.
inline constexpr Index longest_sum = 33025;
inline constexpr int most_dynamic_bits = 79;

}  // namespace fixed_point

struct MantissaChoice {
  std::optional<int> bits;  ///< Those that were given or are needed, if any serve.
  Schedule schedule;        ///< With those bits, or without the scheme if the call runs in FP64.
};

/// A real operand has one part, and a complex one two. Their shapes must have been checked.
MantissaChoice choose_mantissa(std::span<const MatrixView> a_parts, std::span<const MatrixView> b_parts,
                               Schedule schedule);

}  // namespace tcnum::detail
