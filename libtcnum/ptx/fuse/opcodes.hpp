// What ptxas's optimiser makes of each opcode.
#pragma once

#include "ptx/link/code.hpp"
#include "scalar/float32.hpp"

namespace tcnum::ptx::detail::fusion {

using tcnum::detail::flushed;

/// A modifier that marks an operation in f32 as one lane of an f32x2. No PTX can spell it.
inline constexpr std::string_view lane_mark = "(lane)";

enum class Answer : std::uint8_t { no, maybe, yes };

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices);

/// What an operation's modifiers say of its arithmetic.
struct Form {
  explicit Form(const Operation& operation);
  Form() = default;

  std::optional<Type> type = {};    ///< The first.
  std::optional<Type> source = {};  ///< The last.
  std::string_view rounding = {};
  bool flushes = false;
  bool saturates = false;
  /// It has no lists, and no modifier that rewriting would lose. The decoder must see any other as it is.
  bool is_plain = true;

  /// Its operands and its result have one floating-point type, and it may be rewritten.
  bool is_real() const { return is_plain && type && is_float(*type) && type == source; }
};

/// Whether its first operand is written.
bool has_results(const Operation& operation);
/// Whether it stays though nothing reads its results.
bool has_effect(const Operation& operation);
/// Whether ptxas has turned it into a branch or a call by the time that it fuses.
Answer becomes_branch(const Operation& operation, const Card& card);
/// Whether its guard becomes a branch around it, and not a choice between two results.
bool is_jumped_over(const Operation& operation);

/// From a kernel's parameters, or from .const.
bool loads_constant(const Operation& operation);

/// div.full, div.approx or rcp.approx in f32, which multiply by a reciprocal.
struct Division {
  bool shrinks_large = false;  ///< Both operands are scaled by 1/4 if the divisor exceeds 2^126.
  bool grows_tiny = false;     ///< They are scaled by 2^24 if it is subnormal.
  bool flushes = false;

  static constexpr float large = 0x1p126F;
  static constexpr float tiny = 0x1p-126F;
  static constexpr float shrink = 0x1p-2F;
  static constexpr float growth = 0x1p24F;

  float scale_for(float divisor) const;
  /// Of a constant divisor after scaling. It is correctly rounded, unlike the special unit's.
  float reciprocal_of(float divisor) const;
};

/// Unset for rcp.approx.ftz, which is the special unit's alone.
std::optional<Division> division_of(const Operation& operation);

}  // namespace tcnum::ptx::detail::fusion
