// The fast kernel's contract: which units it takes, and how their operands are packed. fast.cu has the
// method.
#pragma once

#include "engine/cuda/jobs.hpp"

namespace tcnum::detail::cuda {

// The high word of a double.
inline constexpr unsigned sign_bit = 0x80000000;
inline constexpr unsigned exponent_field = 0x7FF00000;
inline constexpr unsigned exponent_unit = 0x00100000;

constexpr unsigned high_word_of_power(int exponent) {
  return static_cast<unsigned>(exponent + f64.bias) * exponent_unit;
}

/// Tags are kept one too small: the same step takes the exponent field of a zero c below every tag.
constexpr unsigned tag_word(int tag) { return high_word_of_power(tag - 1); }

/// The base lies in the middle of the binade whose last place is the quantum.
constexpr unsigned base_offset(int alignment_bits) {
  return high_word_of_power(f64.fraction_bits - alignment_bits) - tag_word(0) + exponent_unit / 2;
}

/// A unit that the fast kernel takes, as that kernel sees it.
struct FastRule {
  int chunks_per_block;  ///< A sparse A is packed dense.
  unsigned base_offset;  ///< From the largest tag's word to the base's high word.
  int exponent_floor;
  int least_addend_tag;

  // The rounding of a block's sum.
  bool truncates;  ///< Otherwise it is to nearest even.
  int fraction_bits;
  int least_exponent;
  int greatest_exponent;
  double largest;

  // The kernel gives +0 for every zero, an infinity on overflow and `nan` for every NaN. Where the model may
  // differ, it marks the outputs that end a pass so and leaves them to the general kernel.
  bool knows_zeros;
  bool knows_specials;
  double nan;
};

/// Nothing if the fast kernel cannot take this fused unit.
std::optional<FastRule> fast_rule(const Unit& unit);

/// A block is cut into chunks of this many k, the last padded with zeros.
inline constexpr int chunk_k = 8;
/// A line is a row of A or a column of B.
inline constexpr int panel_lines = 32;
inline constexpr int panels_down = 2;
inline constexpr int panels_across = 1;
/// The outputs of one thread block.
inline constexpr int tile_rows = panels_down * panel_lines;
inline constexpr int tile_columns = panels_across * panel_lines;
/// The outputs of one thread.
inline constexpr int patch_rows = 4;
inline constexpr int patch_columns = 4;
inline constexpr int tile_threads = tile_rows / patch_rows * tile_columns / patch_columns;

/// One chunk of some lines. Panels lie in the order batch, chunk, line.
///
/// Tags and signs run one block ahead of values, so a pass takes one block's chunks more than it has.
struct alignas(16) Panel {
  double values[chunk_k][panel_lines];
  /// Two k to a word. The sum of A's tag and B's is the top 16 bits of the double 2^(product's tag - 1).
  std::uint32_t tags[chunk_k / 2][panel_lines];
  /// A's word and B's have one bit in common for each negative product.
  std::uint32_t signs[panel_lines];
};

struct PackedOperand {
  Panel* panels;
  int panels_per_chunk;
  int chunks;

  constexpr Panel* at(Index batch, Index chunk, Index panel) const {
    return panels + (batch * chunks + chunk) * panels_per_chunk + panel;
  }
};

/// Packs a pass of one operand. It has a thread for each line, chunk of the pass and batch.
struct PackJob {
  static constexpr KernelName kernel{&fast_image, "tcnum_pack"};

  DeviceInputs inputs;
  FastRule rule;
  Slab slab;
  Pass pass;
  bool is_a;
  PackedOperand packed;

  constexpr Index threads() const {
    return slab.shape.batches * pass.blocks * rule.chunks_per_block * packed.panels_per_chunk * panel_lines;
  }
};

/// Advances accumulators through a packed pass. It has a thread block for each tile and batch.
struct FastJob {
  static constexpr KernelName truncating{&fast_image, "tcnum_fast_truncating"};
  static constexpr KernelName rounding{&fast_image, "tcnum_fast_rounding"};

  FastRule rule;
  Shape shape;
  int blocks;
  PackedOperand a;
  PackedOperand b;
  double* values;
  std::uint8_t* marks;  ///< Set to 1 where the value was left as it was, else to 0.
};

}  // namespace tcnum::detail::cuda
