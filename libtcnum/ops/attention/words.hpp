// CUTLASS's 3xTF32, as its attention kernel cuts the operands.
#pragma once

#include "scalar/float32.hpp"
#include "support/integers.hpp"
#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// A line of `length` values as three runs of words for each step: the low ones in run `low_run`, and the
/// high ones in the other two. The residue is padded to a tile.
struct WordLine {
  // CUTLASS takes k in steps of 8, and four steps make a tile. Each chain ends after the first step of a
  // tile.
  static constexpr Index step = 8;
  static constexpr Index tile = 32;
  static constexpr Index first_chain = 3 * step;
  static constexpr Index later_chains = 3 * tile;

  Index length;
  Index residue;
  Index low_run;

  constexpr Index gap() const { return round_up(residue, tile) - residue; }
  constexpr Index words() const { return 3 * round_up(length + gap(), step); }

  /// Writes the words of the j-th value. Those of no value must be zeros.
  constexpr void set(std::uint32_t* line, Index j, float value) const {
    const std::uint32_t high = as_word(value) & 0xFFFFE000;
    const float rest = value - as_float(high);
    // The unit cuts the word, so half a step more rounds it to nearest.
    const std::uint32_t low = as_word(rest) + (exponent_of(rest) < 128 ? 0x1000 : 0);
    const Index k = j < residue ? j : j + gap();
    for (Index run = 0; run < 3; ++run)
      line[(k / step * 3 + run) * step + k % step] = run == low_run ? low : high;
  }
};

}  // namespace tcnum::detail
