// The contract of the SIMD kernels. Each instruction set has its own, compiled from one source.
//
// Values are doubles, and lanes are output columns. NaN means "declined": it stands for whatever a kernel
// does not compute (an infinity, a NaN, an overflow), reaches exactly the outputs that this touches, and
// sends them to the reference. Every kernel needs a FloatEnvironment that rounds toward zero.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "kernel/simd/recipe.hpp"
#include "model/plan.hpp"
#include "reference/inputs.hpp"

namespace tcnum::detail::simd {

inline constexpr int panel_rows = 8;
/// A panel is up to four vectors of doubles wide, which is one vector of 16-bit tags.
inline constexpr int panel_vectors = 4;
inline constexpr int max_panel_columns = 32;

/// Of a panel's non-zero elements. Without any, `least` is above `most`.
struct TagRange {
  int least;
  int most;
};

/// A few rows of A, over one chunk of k. Tags and signs fill both halves of a word, ready to be broadcast.
struct RowPanel {
  alignas(64) double values[panel_rows][max_depth];
  alignas(64) std::uint32_t tags[panel_rows][max_depth];
  std::uint32_t signs[panel_rows]
                     [max_depth];  ///< A bit for each product, in Recipe::sign_words() for each group.
  TagRange range;
  int rows;
};

/// A few columns of B, over one chunk of k.
struct ColumnPanel {
  double* values;        ///< [k][vectors x lanes]
  std::uint16_t* tags;   ///< [k][lanes][panel_vectors]: the top 16 bits of the double 2^tag.
  std::uint16_t* signs;  ///< [word][panel_vectors x lanes]
  TagRange range;
  int vectors;
};

/// One pair of panels, and the accumulators between them.
struct Job {
  const Recipe& recipe;
  const RowPanel& a;
  const ColumnPanel& b;
  int depth;
  double* accumulators;
  Index stride;
  /// Room for the results, row after row of `b.vectors` vectors.
  double* results;
};

struct Kernels {
  std::string_view target;
  int lanes;

  /// Both pack the chunk for `count` rows or columns of the result from `first` on, and pad it with zeros.
  void (*pack_rows)(const Recipe&, const Inputs&, const Position& first, int count, const Segment& chunk,
                    RowPanel&);
  void (*pack_columns)(const Recipe&, const Inputs&, const Position& first, int count, const Segment& chunk,
                       ColumnPanel&);

  /// Advances the accumulators through the chunk and returns true; unless one of them is not finite or a
  /// result is declined. Then it changes none, and `results` holds what the finite ones, and a zero for each
  /// other, came to.
  bool (*advance)(const Job&);
};

/// Those that this processor runs, best first.
std::span<const Kernels> supported_kernels();

}  // namespace tcnum::detail::simd
