// What several layers ask of a model.
#pragma once

#include "tcnum/model.hpp"

namespace tcnum::detail {

inline constexpr Format s4 = Format::integer(4, true);
inline constexpr Format u4 = Format::integer(4, false);
inline constexpr Format b1 = Format::integer(1, false);

/// Whether something is done to c where an instruction starts or ends, so that its length matters.
constexpr bool acts_at_instructions(const Accumulation& how) {
  return how.addend_subnormals != Subnormals::keep || how.addend_format || how.result_format;
}

// The formats of an instruction's registers.
constexpr Format c_format(const Accumulation& how) { return how.addend_format.value_or(how.format); }
constexpr Format d_format(const Accumulation& how) { return how.result_format.value_or(how.format); }

}  // namespace tcnum::detail
