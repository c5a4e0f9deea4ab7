#pragma once

#include "format/carrier.hpp"
#include "scalar/float32.hpp"

namespace tcnum::detail {

/// A register as a GPU stores it: to nearest even, and every NaN as the positive one with all bits set.
TCNUM_PORTABLE Code stored_code(const Carrier& format, float x) {
  return format.narrow(is_nan_bits(x) ? std::bit_cast<double>(~Code{0} >> 1) : x);
}

}  // namespace tcnum::detail
