// The arithmetic of one block, d = c + a[0]*b[0] + ... + a[L-1]*b[L-1]. docs/reference/arithmetic.md has the
// rules in full.
//
// The *tag* of an operand is its exponent, or its format's least for a subnormal or zero. A product's tag is
// the sum of its factors' tags, scales included; a zero product has none.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "tcnum/convert.hpp"

namespace TCNUM_EXPORT tcnum {

/// A result is flushed if it lies below the least normal number after rounding with an unbounded exponent.
enum class Subnormals : std::uint8_t {
  keep,
  flush,           ///< To a zero of the same sign.
  flush_positive,  ///< To +0, as is -0.
};

/// What becomes of a product too large for every exponent of the accumulator's format.
enum class ProductOverflow : std::uint8_t { finite, infinite, positive_infinite };

/// Step 1: the products.
struct Multiplication {
  Subnormals operand_subnormals = Subnormals::keep;
  /// Each product is rounded to this format, and takes its tag there. Without one, products are exact.
  std::optional<Format> format = {};
  Rounding rounding = Rounding::rne;
  Subnormals product_subnormals = Subnormals::keep;
  ProductOverflow overflow = ProductOverflow::finite;
  bool exclusive_or = false;  ///< In place of their product, single bits give 1 if they differ.

  friend bool operator==(const Multiplication&, const Multiplication&) = default;
};

/// NVIDIA's block. With E the largest tag among the non-zero terms, c included, but at least the floor, every
/// term is rounded to a multiple of 2^(E - alignment_bits). The results are added exactly.
struct Fused {
  int alignment_bits = 25;
  std::optional<int> exponent_floor = {};
  Rounding alignment_rounding = Rounding::rz;

  friend bool operator==(const Fused&, const Fused&) = default;
};

/// NVIDIA's FP4 block. Each run of products is summed exactly into one term, which is tagged by its scales
/// alone and counts as zero only if every product is. The terms and c are then fused.
struct Grouped {
  int run = 16;
  Fused fused = {};

  friend bool operator==(const Grouped&, const Grouped&) = default;
};

/// FP8 compiled to f16 instructions. Operands are tagged as values of `widened`, and runs of products are
/// dealt in turn to two fused passes, which are chained from zero in the accumulator's format. Then c is
/// added.
struct Interleaved {
  Format widened = f16;
  int run = 2;
  Fused fused = {};
  Rounding pass_rounding = Rounding::rz;

  friend bool operator==(const Interleaved&, const Interleaved&) = default;
};

/// AMD CDNA3 and CDNA4. Products are aligned within groups, the groups are merged in order, and their sum
/// meets c. Every cut but the products' is toward -infinity.
struct Staged {
  int group_size = 8;
  bool strided_groups = false;  ///< Product k joins group `k mod groups`, not `k / group_size`.
  int product_bits = 24;        ///< Kept below the group's largest tag.
  Rounding product_rounding = Rounding::rz;
  int merge_bits = 24;                      ///< Kept below the largest tag so far.
  int sum_bits = 32;                        ///< Kept of the products' sum below E, the largest tag with c's.
  int addend_bits = 24;                     ///< Kept of c below E.
  std::optional<int> addend_cutoff = {};    ///< c is dropped if its tag is more than this below E.
  std::optional<int> normalised_bits = 31;  ///< Kept of the total below its own tag.

  friend bool operator==(const Staged&, const Staged&) = default;
};

/// AMD RDNA4. Products are cut within groups; then the groups' sums and c are cut to one grid, the coarser of
/// `product_bits` below the products' largest tag and `addend_bits` below c's. Cuts are toward -infinity, but
/// a c wholly below a grid that is above the least normal number is dropped.
struct Windowed {
  int group_size = 2;
  int product_bits = 24;
  int addend_bits = 26;

  friend bool operator==(const Windowed&, const Windowed&) = default;
};

/// AMD RDNA3. Magnitudes are cut to the grid of Windowed, and a term whose sign is not c's is negated in
/// ones' complement: it loses one more unit, even if it is zero.
struct Complemented {
  int product_bits = 24;
  int addend_bits = 26;

  friend bool operator==(const Complemented&, const Complemented&) = default;
};

/// A balanced tree of IEEE additions of neighbours in `format`. Its sum is added to c.
struct Pairwise {
  Format format = f32;
  Rounding rounding = Rounding::rne;
  Subnormals subnormals = Subnormals::keep;
  /// If set, each run of this many products has its own tree, and their sums are added to c in turn, in
  /// `format`.
  std::optional<int> run = {};
  Overflow overflow = Overflow::ieee;

  friend bool operator==(const Pairwise&, const Pairwise&) = default;
};

/// Chains of IEEE fused multiply-adds in `format`, from +0. Their sums are added in order, and then to c.
struct Sequential {
  Format format = f32;
  Rounding rounding = Rounding::rne;
  Subnormals subnormals = Subnormals::keep;
  int chains = 1;            ///< Product k joins chain `k mod chains`.
  bool descending = false;   ///< A chain takes its last product first.
  bool from_addend = false;  ///< The first chain starts from c, which is then not added again.

  friend bool operator==(const Sequential&, const Sequential&) = default;
};

/// The exact sum of c and the products. With a block of one, a fused multiply-add.
struct Exact {
  friend bool operator==(const Exact&, const Exact&) = default;
};

/// Steps 2 and 3: alignment and addition.
using Summation =
    std::variant<Fused, Grouped, Interleaved, Staged, Windowed, Complemented, Pairwise, Sequential, Exact>;

enum class ZeroSign : std::uint8_t {
  positive,   ///< Every zero result is +0.
  underflow,  ///< A non-zero sum that rounds to zero keeps its sign; a zero sum is +0.
  ieee,       ///< As `underflow`, and a zero sum is signed as IEEE 754 signs it.
};

/// Step 4: the sum becomes the result, which is the next block's c.
struct Accumulation {
  Format format = f32;  ///< Of c and of the result.
  /// If set, the sum is rounded to this format, and then cut toward zero to `format`.
  std::optional<Format> rounded_to = {};
  Rounding rounding = Rounding::rne;
  Overflow overflow = Overflow::ieee;               ///< Of a finite sum.
  Subnormals addend_subnormals = Subnormals::keep;  ///< Of the c that an instruction starts from.
  Subnormals result_subnormals = Subnormals::keep;
  ZeroSign zero_sign = ZeroSign::ieee;
  /// For an instruction whose registers of C, or of D, are narrower than `format`. The c that it starts from,
  /// or its result, is rounded to nearest even in this format, and stays a code of `format`.
  std::optional<Format> addend_format = {};
  std::optional<Format> result_format = {};

  friend bool operator==(const Accumulation&, const Accumulation&) = default;
};

enum class NanRule : std::uint8_t {
  fixed,        ///< Always `invalid`.
  propagate,    ///< b's NaN, else c's, else a's, made quiet; otherwise `invalid`.
  keep_addend,  ///< `operand` for a NaN in a or b; else `invalid` if the products are; else c's NaN, made
                ///< quiet.
  stepwise,     ///< x86's, for a Sequential sum. Each multiply-add passes on a's NaN, else b's, else its
                ///< addend's, and each addition that of c or the earlier chain, made quiet. An invalid step
                ///< gives `invalid`.
};

/// The bits of a NaN result, in the accumulator's format. A missing code is the positive one of all ones.
struct Nans {
  NanRule rule = NanRule::fixed;
  std::optional<Code> invalid = {};
  std::optional<Code> operand = {};

  friend bool operator==(const Nans&, const Nans&) = default;
};

/// Block scales: every `block` consecutive k share one scale of a and one of b, which multiply their
/// products.
struct Scaling {
  Format format = ue8m0;
  int block = 32;

  friend bool operator==(const Scaling&, const Scaling&) = default;
};

struct Model {
  Format a = f16;
  Format b = f16;
  int block_size = 16;  ///< L, the number of products between two roundings of the accumulator.
  Multiplication multiplication = {};
  Summation summation = {};
  Accumulation accumulation = {};
  Nans nans = {};
  std::optional<Scaling> scaling = {};
  std::uint64_t seed = 0;  ///< With the output's position and k, keys every stochastic rounding.

  friend bool operator==(const Model&, const Model&) = default;
};

/// The longest block, but for Exact, which has no limit.
inline constexpr int max_block_size = 128;

EnumNames enum_names(Subnormals);
EnumNames enum_names(ProductOverflow);
EnumNames enum_names(ZeroSign);
EnumNames enum_names(NanRule);

/// The alternative's name in lower case, such as "fused".
std::string to_string(const Summation& summation);
std::string to_string(const Model& model);

}  // namespace tcnum
