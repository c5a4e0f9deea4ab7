// The special function unit of an NVIDIA GPU, as it was measured on an H100. Each function is the PTX
// instruction NAME.approx.ftz.f32; tanh has no .ftz. docs/reference/operations.md has the rules.
//
// But in tanh, a subnormal operand or result counts as a zero of its sign. Every NaN is 0x7FFFFFFF. The
// floating-point environment has no effect. For whole arrays, apply_operation() in <tcnum/operations.hpp> is
// faster.
#pragma once

#include "tcnum/export.h"

namespace TCNUM_EXPORT tcnum {
namespace sfu {

float ex2(float x);    ///< 2^x.
float rcp(float x);    ///< 1 / x.
float rsqrt(float x);  ///< 1 / sqrt(x).
float lg2(float x);    ///< The logarithm to base 2.
float sqrt(float x);
float tanh(float x);
float sin(float x);
float cos(float x);

}  // namespace sfu
}  // namespace tcnum
