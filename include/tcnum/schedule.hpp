// What a kernel does around the instruction. A schedule changes bits. docs/reference/schedules.md has the
// rules in full.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tcnum/fields.hpp"
#include "tcnum/matrix.hpp"

namespace TCNUM_EXPORT tcnum {

/// How the partial sums of split-K are added.
enum class Reduction : std::uint8_t {
  in_order,
  reversed,
  tree,      ///< Neighbours first.
  in_place,  ///< In order, with the running total rounded to the partial sums' format after each addition.
  /// Each split runs the epilogue, and stores a running total to which the next adds its own sum, unrounded.
  serial,
  halves,         ///< Of 2h sums, the i-th first takes the (i + h)-th, and so on, as a warp's shuffles do.
  paired_halves,  ///< Neighbours in pairs, and then the pairs' sums by halves.
  reversed_tree,  ///< A tree from the last sum to the first.
  /// As cuBLAS joins the blocks of a dot product: every 128th in order, then by halves down to 32 sums, then
  /// every fourth of those in order, and last the four in order.
  in_fours,
  /// Of P splits, all but the last are dealt in turn to ceil(P / 2) buffers, which the last then takes in
  /// order. P is `split_k_count`, even if K leaves some splits empty.
  buffered,
  last_first,  ///< As `buffered`, with a buffer for each split: the last sum takes the others in order.
};

/// Where C enters.
enum class Addend : std::uint8_t {
  automatic,  ///< `chain` if there is one chain, nothing scales it or C, and no epilogue is named;
              ///< otherwise `epilogue`.
  chain,      ///< As the c of the first instruction.
  epilogue,
};

/// How alpha, beta and the bias meet the sum s. cuBLAS has kernels of each kind. `store` rounds to nearest
/// even in the output's format, as when a second step reads back what the first wrote.
enum class EpilogueOrder : std::uint8_t {
  fused_alpha,  ///< fma(alpha, s, beta * c) + bias.
  fused_beta,   ///< fma(beta, c, alpha * s) + bias.
  late_c,       ///< store(alpha * s) + beta * c + bias.
  late_bias,    ///< store(fma(alpha, s, beta * c)) + bias.
};

/// How the four real products of a complex one meet.
enum class ComplexTerms : std::uint8_t {
  by_a,      ///< Each instruction runs with A's real parts, and then with its imaginary ones.
  by_b,      ///< The same with B's.
  pairs,     ///< The parts lie side by side along k, so one instruction takes half as many products.
  separate,  ///< Each is a whole product, as it always is under a multiword scheme.
};

/// The order of the fused multiply-adds of a complex alpha s + beta c, by the kernels of cuBLAS that have it.
enum class ComplexEpilogue : std::uint8_t {
  xmma,
  each_split,  ///< As `xmma`, but alpha multiplies each split's sum.
  cutlass,
  split_k,
  small,
  gemv,
  stream_k,  ///< As `cutlass`, but zeros stand in for a C that is not read.
};

/// How a precise product is made on an imprecise unit: each operand is cut into *words* in the unit's format,
/// and the unit multiplies pairs of words. docs/guides/multiword.md gives each scheme's steps.
enum class MultiwordScheme : std::uint8_t {
  // These three take any format and any number of words, and are those of tcnum::Accumulate.
  inside,
  separate,
  outside,
  // These follow their sources, and take operands in f32.
  cutlass_3xtf32,
  triton_tf32x3,
  ootomo_yokota,
  bf16x9,
  // These give results in f64.
  ozaki1,           ///< Digits, on one fixed-point grid for each row of A and column of B.
  ozaki2,           ///< Residues, joined by the Chinese remainder theorem. The scales come from norms.
  ozaki2_accurate,  ///< The same, with scales that come from a product of the magnitudes.
  /// cuBLAS's emulation of FP64, in digits of 8 bits. resolve() adds the splits that it has on a card.
  cublas_fp64,
};

EnumNames enum_names(MultiwordScheme);
EnumNames enum_names(Reduction);
EnumNames enum_names(Addend);
EnumNames enum_names(EpilogueOrder);
EnumNames enum_names(ComplexTerms);
EnumNames enum_names(ComplexEpilogue);

/// What each of a kernel's scales covers. A length of 0 means the whole side.
struct ScaleLayout {
  Index lines = 0;  ///< Rows of A, or columns of B.
  Index k = 0;

  constexpr ScaleLayout(Index line_count = 0, Index length = 0) : lines(line_count), k(length) {}
  /// From "tensor"; "row", "column" or "vector"; or lines by k, such as "1x128".
  explicit ScaleLayout(std::string_view name);

  friend bool operator==(const ScaleLayout&, const ScaleLayout&) = default;
};

std::string to_string(const ScaleLayout& layout);

/// The default is one chain through ascending k, from C, stored in the accumulator's format.
///
/// Arithmetic outside the unit is IEEE, to nearest even, in f32 (f64 for an accumulator that f32 cannot
/// hold). Integer sums wrap. A length of 0 turns its feature off.
struct Schedule {
  /// Rounds operands into the unit's formats. Unset means to nearest even. A tf32 unit is given f32 words,
  /// to which a wider value is first rounded to nearest even, and unset means that it truncates them.
  std::optional<Rounding> convert = {};
  Overflow convert_overflow = Overflow::ieee;

  Index split_k_size = 0;   ///< Each run of this many k is summed from zero.
  Index split_k_count = 0;  ///< Or: this many runs, each of a whole number of tiles.
  Index split_k_tile = 0;   ///< The tile for `split_k_count`; 0 means the instruction's k.
  /// With `split_k_count`, deals the tiles to the splits in turn, not in runs.
  bool split_k_interleaved = false;
  std::optional<Format> partial_format = {};  ///< Each split's sum is rounded to this.
  Reduction reduction = Reduction::in_order;

  /// Within a split, the chain restarts from zero after this many k, and the chains' sums are added in order.
  Index promote_every = 0;
  /// Within a split, the products left over from tiles of this size come first, padded with zeros to a tile.
  Index residue_first = 0;

  Addend addend = Addend::automatic;
  double alpha = 1;
  double beta = 1;                             ///< With 0, C is not read.
  std::optional<EpilogueOrder> epilogue = {};  ///< Unset means `fused_alpha`, if there is an epilogue at all.

  std::optional<Format> out = {};  ///< Unset means the accumulator's format.
  Rounding out_rounding = Rounding::rne;
  Overflow out_overflow = Overflow::ieee;

  /// With an element's position, keys every stochastic rounding, the unit's too. In a loop, take each call's
  /// from a SeedStream.
  std::uint64_t seed = 0;

  /// Unset means that it is inferred from the scales' shape, as Operands describes.
  std::optional<ScaleLayout> a_scale_layout = {};
  std::optional<ScaleLayout> b_scale_layout = {};

  /// Where the result lies in a whole of which it is a slice, so that it draws the whole's random numbers.
  Index row_offset = 0;
  Index column_offset = 0;

  /// Within a split, runs of `lane_run` places are dealt to this many lanes in turn. Each lane has chains of
  /// its own, and `promote_every` counts its own products. A lane is a thread of a GEMV, or a warp of sliced
  /// K.
  Index lanes = 0;
  Index lane_run = 0;                              ///< 0 means the instruction's k.
  Reduction lane_reduction = Reduction::in_order;  ///< Not `in_place` or `serial`.

  /// With `split_k_count`, gives the splits equally many tiles, and one more to as many of the last as need
  /// it.
  bool split_k_balanced = false;

  /// Makes each chain a multiword product. The other fields then apply as they would on apparent_unit().
  std::optional<MultiwordScheme> multiword = {};
  int words = 0;  ///< Of each operand, or the moduli of `ozaki2`; 0 means the scheme's usual number.
  /// How many pairs (i, j) of words are multiplied, in the order of i + j, then of i. 0 means those with
  /// i + j < words.
  int word_products = 0;
  /// Those that `cublas-fp64` keeps. 0 is its dynamic mode, which takes needed_mantissa_bits().
  int mantissa_bits = 0;

  /// Without `split_k_size` and `split_k_count`, a new split starts at each of these k, which ascend.
  std::optional<Extents> split_k_at = {};

  /// These are for complex operands.
  double alpha_imag = 0;
  double beta_imag = 0;
  ComplexTerms complex_terms = ComplexTerms::by_a;
  ComplexEpilogue complex_epilogue = ComplexEpilogue::xmma;

  /// The last so many products are left out, as some kernels of cuBLAS do by mistake. The others are summed
  /// as if K ended there.
  Index drop_last = 0;

  friend bool operator==(const Schedule&, const Schedule&) = default;
};

/// Rows and columns of a result that have a schedule of their own, as some tiles do under stream-K.
struct Region {
  Position origin;
  Shape shape;
  Schedule schedule;

  friend bool operator==(const Region&, const Region&) = default;
};

/// Throws an Error that names the first field that is out of range or at odds with another.
void validate(const Schedule& schedule);

const FieldTable<Schedule>& field_table(const Schedule*);

std::string to_string(const Schedule& schedule);

}  // namespace tcnum
