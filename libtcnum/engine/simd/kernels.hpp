// The contract of the SIMD kernels. Each instruction set has its own, compiled from one source.
//
// Lanes are output columns. In a Job, values are doubles and NaN means "declined": it stands for whatever a
// kernel does not compute (an infinity, a NaN, most overflows), reaches exactly the outputs that this
// touches, and leaves them to the engine. A FixedJob or a ThinJob is declined as a whole. Every kernel needs
// a FloatEnvironment that rounds toward zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/simd/recipe.hpp"
#include "reference/inputs.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail::simd {

inline constexpr int panel_rows = 8;
/// A panel is up to four vectors of doubles wide, which is one vector of 16-bit tags.
inline constexpr int panel_vectors = 4;
inline constexpr int max_panel_columns = 32;

/// Of a panel's non-zero elements. Without any, `least` is above `most`.
struct TagRange {
  int least;
  int most;

  /// Whether the tags fit the bytes 64 to 127. Then two of them add up within a byte, and to more than any
  /// sum with the 0 that stands for a zero.
  bool fits_bytes() const { return most - least < 64; }
};

/// A few rows of A, over one chunk of k. Tags and signs fill both halves of a word, ready to be broadcast.
///
/// If the recipe pairs tags and their range fits bytes, `tag_pairs` holds them again, for two k in 16 bits.
struct RowPanel {
  alignas(64) double values[panel_rows][max_depth];
  alignas(64) std::uint32_t tag_pairs[panel_rows][max_depth / 2];
  /// As Recipe::narrow says: floats, or 16-bit integers for two k in each word. Unused rows are zero.
  alignas(64) std::uint32_t narrow[panel_rows][max_depth];
  /// [word][row]: a bit for each product, in Recipe::sign_words() for each group.
  std::uint32_t signs[max_depth][panel_rows];
  alignas(64) std::uint32_t tags[panel_rows][max_depth];
  TagRange range;
  int rows;
};

/// Eight such pieces cover a RowPanel's values and tag pairs, which are most of what the hot loop reads.
inline constexpr Index row_piece_bytes = (sizeof RowPanel::values + sizeof RowPanel::tag_pairs) / 8;

/// A few columns of B, over one chunk of k.
struct ColumnPanel {
  double* values;            ///< [k][vectors x lanes]
  std::uint16_t* tags;       ///< [k][lanes][panel_vectors]: the top 16 bits of the double 2^tag.
  std::uint16_t* tag_pairs;  ///< [k / 2][lanes][panel_vectors]
  std::uint16_t* signs;      ///< [word][lanes][panel_vectors]
  /// [k or pair][2][lanes][2]: each 64 bits hold a column of the vectors v and v + 2, as those of the tags
  /// do.
  std::uint32_t* narrow;
  TagRange range;
  int vectors;
};

/// What later jobs will read, to be fetched during this one. Either may be null.
struct Ahead {
  const double* accumulators;  ///< A full job's, with the same stride.
  const std::byte* rows;       ///< A piece of the next panel of A.
};

/// One pair of panels, and the accumulators between them.
struct Job {
  const Recipe& recipe;
  const RowPanel& a;
  const ColumnPanel& b;
  int depth;  ///< In packed k.
  double* accumulators;
  Index stride;
  /// Room for the results, row after row of `b.vectors` vectors.
  double* results;
  Ahead ahead;
  /// What keys a unit's stochastic roundings: the call, the first output and the chunk's first k.
  const CallKeys& keys;
  Position origin;
  Index begin;
};

/// The sums in fixed point keep the tags of so many rows in one word.
inline constexpr int quad_rows = 4;

/// A few rows of A over one chunk of k, for the sums in fixed point. Unused rows are zero.
struct FixedRows {
  TagRange range;
  int rows;
  int value_bytes;  ///< Which member of the union holds the values.
  std::uint8_t signs[max_depth / least_fixed_run][panel_rows];  ///< Those of a run, at its first k.
  alignas(64) std::int32_t tags[panel_rows / quad_rows][max_depth];
  union {  // Last, so that all that is read of floats lies together.
    alignas(64) float floats[panel_rows * max_depth];
    double doubles[panel_rows * max_depth];
  };
};

/// The same for a few columns of B. Tags and signs fill every byte of a word.
struct FixedColumns {
  void* values;         ///< [k][column] in floats, or in doubles in the order of their anchors.
  std::int32_t* tags;   ///< [k][column]
  std::int32_t* signs;  ///< [k / least_fixed_run][column]
  TagRange range;
  int vectors;  ///< Of doubles, in a row of accumulators.
  /// Whether the significands of each 8 k average at most 31/16. Then 16 products and c sum to less than 64
  /// times the power that they are aligned to.
  bool is_light;
};

/// So many panels of B meet each panel of A in turn, at the least.
inline constexpr int fixed_band_panels = 4;

/// Each of their jobs fetches one such piece of the next FixedRows.
constexpr Index fixed_piece_bytes(Index value_bytes) {
  return (Index{offsetof(FixedRows, floats)} + value_bytes * panel_rows * max_depth) / fixed_band_panels;
}

struct FixedJob {
  const FixedRule& rule;
  const FixedRows& a;
  const FixedColumns& b;
  int depth;
  double* accumulators;
  Index stride;
  Ahead ahead;
};

/// A thin job's k are a multiple of this.
inline constexpr int thin_step = 16;
inline constexpr int thin_zero_tag = -2000;

/// A few rows of one operand, and as many lines of the other as a vector has floats.
struct ThinJob {
  const Recipe& recipe;
  MatrixView wide;  ///< Lines x k, in f16 or bf16. One of its strides is 1.
  int rows;
  const float* values;       ///< [row][k], all finite.
  const std::int32_t* tags;  ///< The same, unbiased.
  float* sums;               ///< [row][line]
};

/// Packs the chunk for `count` rows or columns of the result from `first` on, and pads it with zeros.
template <class Panel>
using Packer = void (*)(const Recipe&, const Inputs&, const Position& first, int count, const Segment& chunk,
                        Panel&);

struct Kernels {
  std::string_view target;
  int lanes;

  Packer<RowPanel> pack_rows;
  Packer<ColumnPanel> pack_columns;
  Packer<FixedRows> pack_fixed_rows;
  Packer<FixedColumns> pack_fixed_columns;

  /// Advances the accumulators through the chunk and returns true; unless one of them or a result is not
  /// finite, or very large. Then it changes none, and `results` holds what the finite ones, and a zero for
  /// each other, came to.
  bool (*advance)(const Job&);
  /// Advances the accumulators and returns true; or, at a value that it does not take, changes none.
  bool (*advance_fixed)(const FixedJob&);
  /// Advances the sums and returns true; or, at a value that it does not take, spoils them and returns false.
  bool (*advance_thin)(const ThinJob&);
};

/// Those that this processor runs, best first.
std::span<const Kernels> supported_kernels();

}  // namespace tcnum::detail::simd
