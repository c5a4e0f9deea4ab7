// The fast kernels' contract: which units they take, and how the operands are packed. The methods are in
// double_chain.cuh and float_chain.cuh.
#pragma once

#include "engine/cuda/jobs.hpp"

namespace tcnum::detail::cuda {

extern Image pack_image;
extern Image tiles_image;
extern Image thin_image;

// The high word of a double.
inline constexpr unsigned sign_bit = 0x80000000;
inline constexpr unsigned exponent_field = 0x7FF00000;
inline constexpr unsigned exponent_unit = 0x00100000;

constexpr unsigned high_word_of_power(int exponent) {
  return static_cast<unsigned>(exponent + f64.bias) * exponent_unit;
}

/// Tags are kept one too small: the same step takes the exponent field of a zero c below every tag.
constexpr unsigned tag_word(int tag) { return high_word_of_power(tag - 1); }

/// An operand's half of a product's tag. That of a zero makes the sum negative.
constexpr unsigned half_tag(int tag) { return (tag_word(tag) - tag_word(0) / 2) >> 16; }
inline constexpr unsigned half_tag_of_zero = 0xC000;

// The same for the method on floats, whose tags line up with a float's exponent.
constexpr unsigned float_tag_word(int tag) { return static_cast<unsigned>(tag + 126) << 23; }
constexpr unsigned float_half_tag(unsigned half) {
  return half == half_tag_of_zero ? half : (half - half_tag(-63)) << 3;
}

/// What a method adds its products in. All but the first use no FP64 instruction.
enum class FastMethod : std::uint8_t {
  doubles,
  floats,    ///< For short alignments, as in FP8.
  integers,  ///< For a fused unit.
  staged,    ///< In integers too.
};

/// A unit as one method sees it.
struct FastRule {
  FastMethod method;
  // A group is the products that share a largest tag. A fused block is one group. A sparse A is packed dense.
  int groups = 1;  ///< In a block.
  int group_span = 0;
  int chunks_per_group = 0;

  int alignment_bits = 0;  ///< Of the products.
  int exponent_floor = 0;
  int least_addend_tag = 0;
  Staged staged = {};
  /// For the method on integers. A sum that has wrapped around is at least this large; if that cannot be
  /// told, it is 0, and an ordinary sum must always run beside.
  float least_wrapped = 0;

  // The rounding of a block's sum.
  bool truncates = false;  ///< Otherwise it is to nearest even.
  int fraction_bits = 0;
  int least_exponent = 0;
  int greatest_exponent = 0;
  double largest = 0;
  float largest_float = 0;

  // A kernel gives +0 for every zero, an infinity on overflow and `nan` for every NaN. Where the model may
  // differ, it marks the outputs that end a pass so and leaves them to the general kernel.
  bool knows_zeros = false;
  bool knows_specials = false;
  double nan = 0;
  Carrier single{f32};  ///< Converts between floats and doubles with integers alone.

  constexpr int chunks_per_block() const { return groups * chunks_per_group; }
  /// The methods on floats also mark the outputs that come near the ends of f32's range.
  constexpr bool may_mark() const { return method != FastMethod::doubles || !knows_zeros || !knows_specials; }
};

/// Nothing if the method cannot take this unit.
std::optional<FastRule> fast_rule(const Unit& unit, FastMethod method);

/// A group is cut into chunks of this many k, the last padded with zeros.
inline constexpr int chunk_k = 8;
/// A tile takes this many chunks at a time.
constexpr int chunks_per_stage(FastMethod method) { return method == FastMethod::floats ? 2 : 1; }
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
/// Tags and signs run one group ahead of values, so a pass takes one group's chunks more than it has.
template <class Value>
struct alignas(16) Panel {
  Value values[chunk_k][panel_lines];
  /// Two k to a word. The sum of A's tag and B's is the top 16 bits of the number 2^(product's tag - 1).
  std::uint32_t tags[chunk_k / 2][panel_lines];
  /// A's word and B's have one bit in common for each negative product, in a half of its own for each chunk
  /// of a stage. The methods on integers note here whether the chunk's own values have an infinity or a NaN.
  std::uint32_t signs[panel_lines];
};

struct PackedOperand {
  void* panels;
  int panels_per_chunk;
  int chunks;

  template <class Value>
  constexpr Panel<Value>* at(Index batch, Index chunk, Index panel) const {
    return static_cast<Panel<Value>*>(panels) + (batch * chunks + chunk) * panels_per_chunk + panel;
  }
};

/// Reads the codes of a format that f32 holds in a few operations.
struct FloatDecoder {
  // Masks of a code, and codes without their sign.
  std::uint32_t sign;
  std::uint32_t magnitude;
  std::uint32_t largest;
  std::uint32_t infinity;  ///< All ones if there is none.
  // Powers of two that move the fields to their places in an f32.
  std::uint32_t sign_lift;
  std::uint32_t magnitude_lift;
  float rebias;
  int exponent_place;
  unsigned half_tag_of_field_0;
  bool negative_zero_is_nan;
};

/// Nothing unless the operand's words are such codes, which the unit takes as they are.
std::optional<FloatDecoder> float_decoder(const Model& model, const Source& operand);

/// Packs a pass of one operand. It has a thread for each line, chunk of the pass and batch.
struct PackJob {
  static constexpr KernelName kernel{&pack_image, "tcnum_pack"};

  DeviceInputs inputs;
  FastRule rule;
  Slab slab;
  Pass pass;
  bool is_a;
  std::optional<FloatDecoder> decoder;
  PackedOperand packed;

  constexpr Index threads() const {
    return slab.shape.batches * pass.blocks * rule.chunks_per_block() * packed.panels_per_chunk * panel_lines;
  }
};

/// A slab's accumulators on their way through a pass.
struct ChainJob {
  FastRule rule;
  Slab slab;
  Pass pass;
  Accumulators accumulators;
  std::uint8_t* marks;  ///< In row-major order: 1 where the value was left as it was, else 0.
};

/// Runs a packed pass. It has a thread block for each tile and batch.
struct TileJob : ChainJob {
  PackedOperand a;
  PackedOperand b;

  KernelName kernel() const {
    constexpr const char* names[] = {"tcnum_tiles_doubles", "tcnum_tiles_floats", "tcnum_tiles_integers",
                                     "tcnum_tiles_staged"};
    const bool rounds_doubles = rule.method == FastMethod::doubles && !rule.truncates;
    return {&tiles_image,
            rounds_doubles ? "tcnum_tiles_doubles_to_nearest" : names[static_cast<int>(rule.method)]};
  }
};

/// Runs a pass of a few rows, straight from the operands. It has a thread block for each `columns` and batch.
struct ThinJob : ChainJob {
  static constexpr int rows = 16;
  static constexpr int columns = 32;
  static constexpr int threads = rows * columns;
  static constexpr int chunks = 16;  ///< That are read at a time.

  static constexpr bool takes(const FastRule& rule) {
    return chunks % rule.chunks_per_block() == 0 &&
           rule.chunks_per_group <= (rule.method == FastMethod::staged ? 1 : 4);
  }

  MatrixView a;
  MatrixView b;  ///< Transposed.
  FloatDecoder a_decoder;
  FloatDecoder b_decoder;
  int batches_per_b;

  KernelName kernel() const {
    return {&thin_image, rule.method == FastMethod::staged ? "tcnum_thin_staged" : "tcnum_thin_integers"};
  }
};

}  // namespace tcnum::detail::cuda
