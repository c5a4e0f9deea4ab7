#pragma once

namespace tcnum::detail {

inline constexpr int max_instruction_k = 1 << 26;

/// With this many bits below the largest tag, the longest block still sums within 120 bits.
inline constexpr int max_alignment_bits = 104;

}  // namespace tcnum::detail
