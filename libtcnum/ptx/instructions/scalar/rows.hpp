// The instructions that work lane by lane, by family.
#pragma once

#include "ptx/decode/table.hpp"

namespace tcnum::ptx::detail {

Rows bit_rows();
Rows comparison_rows();
Rows conversion_rows();
Rows float_rows();
Rows function_rows();
Rows integer_rows();

/// A cvt with .relu or .satfinite, or with a format that is packed or is no type of a register.
bool is_narrow_cvt(const Operation& operation);
void decode_narrow_cvt(Decoder& decoder);

}  // namespace tcnum::ptx::detail
