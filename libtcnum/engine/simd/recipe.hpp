// A unit, restated for lanes of doubles. docs/performance.md explains the method.
#pragma once

#include <array>
#include <cstdint>

#include "tcnum/unit.hpp"

namespace tcnum::detail::simd {

/// The most k that are packed, and that a kernel advances through, at a time.
inline constexpr int max_depth = 256;
inline constexpr int max_groups = 4;

/// Operands' tags, scales included, lie within this distance of 0. That leaves a double's range room for what
/// follows.
inline constexpr int max_operand_tag = 145;
/// The largest tag of products that are all zero: below every real one.
inline constexpr int empty_tag = -300;
/// The tag of a zero operand: any product with it is far below `empty_tag` and every grid.
inline constexpr int zero_tag = -510;

/// The kernels, one for each way of summing and two that are quicker for special cases of one.
enum class Method : std::uint8_t {
  truncating,  ///< Fused, with terms cut toward zero.
  fused,
  grouped,
  interleaved,
  staged,
  windowed,
  complemented,
  pairwise,
  sequential,
  exact,
  integer,  ///< Exact, on integers.
};

/// Why no kernel takes the unit, or nullptr if one does.
const char* obstacle(const Unit& unit);

struct Recipe {
  /// `unit` must meet no obstacle().
  explicit Recipe(const Unit& unit);

  const Model& model;
  Method method = Method::exact;
  int span;   ///< The k that a block covers. A sparse A is packed with its zeros.
  int group;  ///< This many packed k share a largest tag.
  int k;      ///< Of an instruction.
  int depth;  ///< Whole instructions, up to max_depth.
  int tag_floor = empty_tag;

  /// Whether products are made a hair too large, and zeros tiny, so that rounding one down shows its sign.
  bool nudged = false;
  /// Where each k of a chunk is packed, so that a group's products are neighbours.
  std::array<std::uint8_t, max_depth> slot{};
  bool permuted = false;

  /// Whether groups are long enough to gain from comparing two tags at a time.
  bool pairs_tags() const {
    return counts_negatives() && group >= 8 && group % 2 == 0 && (method != Method::staged || group == span);
  }
  bool counts_negatives() const { return nudged && method != Method::complemented; }
  /// Counts the bits of a product's significand, scales included.
  int product_precision() const;
  /// A group's signs take a word for every 16 products.
  int sign_words() const { return (group + 15) / 16; }
};

}  // namespace tcnum::detail::simd
