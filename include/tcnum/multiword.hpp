// Precise products from imprecise units: each operand is cut into words, and the unit multiplies pairs of
// words. Schedule::multiword chooses a scheme for matmul() and for all that takes its arguments.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tcnum/complex.hpp"
#include "tcnum/execution.hpp"
#include "tcnum/operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace TCNUM_EXPORT tcnum {

/// What is known of a scheme.
struct SchemeFacts {
  std::optional<Format> format = {};    ///< Of the unit that it is published for, and takes by default.
  std::string_view source = {};         ///< Whose steps it follows; empty if they are tcnum's own.
  bool measured = false;                ///< It gives every bit of a result that was captured from a GPU.
  bool gives_published_errors = false;  ///< It gives the errors that its authors measured, to six digits.
  bool takes_words = false;             ///< Schedule::words chooses their number.

  friend bool operator==(const SchemeFacts&, const SchemeFacts&) = default;
};

SchemeFacts facts_of(MultiwordScheme scheme);

/// The formats of A, B and the accumulator, and the instruction's k, as the rest of a schedule sees them.
/// Under a multiword scheme this is a wider unit that rounds only once in each instruction, and otherwise it
/// is `unit`. Throws if the scheme cannot run on `unit`.
Unit apparent_unit(const Unit& unit, const Schedule& schedule);

/// The count that the dynamic mode of `cublas-fp64` finds for A and B; above 79 it multiplies in FP64. Unset
/// if it finds none, as for an infinity, a NaN, or an output with zeros on both sides in every run of 64 k.
std::optional<int> needed_mantissa_bits(const Operands& operands);
std::optional<int> needed_mantissa_bits(const ComplexOperands& operands);

/// Where the words' products are added. Additions outside the unit are IEEE, in f32; or in f64 if the
/// accumulator or the schedule's output is wider than that.
enum class Accumulate : std::uint8_t {
  /// In the unit. Floating point: one accumulator takes every pair of words, an instruction at a time.
  /// Integers: the pairs of equal weight share one.
  inside,
  /// Each pair of words is a whole product of its own, and these are added outside.
  separate,
  /// As `separate`, and every instruction starts from zero, so that the unit never rounds a long sum. An
  /// integer unit does not round, so there the two are the same.
  outside,
};

EnumNames enum_names(Accumulate);

/// On a floating-point unit, each word is the rounded remainder of those before it. Unless the pairs share an
/// accumulator, remainders are scaled up by 2^fraction_bits so that they do not underflow.
///
/// On an integer unit this is Ozaki's scheme: each row of A and column of B is put on one fixed-point grid
/// and cut into signed digits, of 7 bits for s8.
///
/// The default is 3xTF32 on a tf32 unit and split f16 on an f16 one. bf16 takes 3 words and 3, 6 or 9
/// products.
struct Multiword {
  int words = 2;
  /// How many pairs (i, j) are multiplied, in the order of i + j, then of i. 0 means those with i + j <
  /// words. They are added in the opposite order, the least first.
  int products = 0;
  Accumulate accumulate = Accumulate::inside;
  Rounding rounding = Rounding::rne;  ///< Of a floating-point word.

  friend bool operator==(const Multiword&, const Multiword&) = default;
};

/// matmul() with one of the three general schemes, on a dense, unscaled unit. The result is in the
/// accumulator's format for `inside`, otherwise in f32 (f64 if f32 cannot hold the accumulator); from an
/// integer unit it is in f64. An operand's infinity or NaN, or an overflow of its first word, makes the
/// outputs that it reaches infinite or NaN.
Matrix multiword_matmul(const Unit& unit, const Operands& operands, const Multiword& scheme = {},
                        const Execution& execution = {});

}  // namespace tcnum
