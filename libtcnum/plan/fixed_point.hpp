// What the operands' values decide of cuBLAS's emulation of FP64. docs/guides/multiword.md states the rules.
#pragma once

#include "tcnum/complex_operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::detail {
namespace fixed_point {

/// The kernel takes k in tiles of this size.
inline constexpr Index tile = 128;
/// The most products that it sums in 32 bits: as many as would fit if each were 255 * 255.
inline constexpr Index longest_sum = 33025;
inline constexpr int most_dynamic_bits = 79;

/// cuBLAS computes a column of several outputs as the transposed product, in which A and B change places.
constexpr bool swaps_operands(const Shape& result) { return result.columns == 1 && result.rows > 1; }

}  // namespace fixed_point

struct MantissaChoice {
  std::optional<int> bits;  ///< Those that were given or are needed, if any serve.
  Schedule schedule;        ///< With those bits, or without the scheme if the call runs in FP64.
};

/// The operands' shapes must have been checked.
MantissaChoice choose_mantissa(const Operands& operands, const Schedule& schedule);
MantissaChoice choose_mantissa(const ComplexOperands& operands, const Schedule& schedule);

/// Multiplies where cuBLAS gives up its emulation, as mma.m8n8k4 does.
const Unit& fp64_unit();

}  // namespace tcnum::detail
