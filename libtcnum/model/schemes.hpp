#pragma once

#include "tcnum/schedule.hpp"

namespace tcnum::detail {

/// The format of the unit that a scheme is published for.
constexpr std::optional<Format> usual_format(MultiwordScheme scheme) {
  switch (scheme) {
    case MultiwordScheme::cutlass_3xtf32:
    case MultiwordScheme::triton_tf32x3: return tf32;
    case MultiwordScheme::ootomo_yokota: return f16;
    case MultiwordScheme::bf16x9: return bf16;
    case MultiwordScheme::ozaki1:
    case MultiwordScheme::ozaki2:
    case MultiwordScheme::ozaki2_accurate:
    case MultiwordScheme::cublas_fp64: return s8;
    default: return std::nullopt;
  }
}

/// Whether an output depends on more than its own row and column, so that a product cannot be cut in pieces.
constexpr bool reads_whole_operands(MultiwordScheme scheme) {
  return scheme == MultiwordScheme::ozaki2_accurate || scheme == MultiwordScheme::cublas_fp64;
}

}  // namespace tcnum::detail
