// The special function unit on other types than f32.
#pragma once

#include <cstdint>

namespace tcnum::ptx::detail {

// These read the upper word of the operand, and leave the lower word of the result 0.
double coarse_rcp(double x);
double coarse_rsqrt(double x);

// From bits to bits.
std::uint32_t ex2_of_f16(std::uint32_t x);
std::uint32_t ex2_of_bf16(std::uint32_t x);
std::uint32_t tanh_of_f16(std::uint32_t x);
std::uint32_t tanh_of_bf16(std::uint32_t x);

}  // namespace tcnum::ptx::detail
