// A schedule lowered to steps. The CPU, the GPU, the bounds and `explain` all read these, and nothing else
// of the schedule.
//
// Each output has a stack of values. A step writes the value at its `level`, and may read that one and the
// one above it.
#pragma once

#include <vector>

#include "format/random.hpp"
#include "plan/registers.hpp"
#include "reference/inputs.hpp"

namespace tcnum::detail {

enum class Action : std::uint8_t {
  start,         ///< Zero, or if x is C, that rounded to the accumulator's format.
  chain,         ///< The unit advances the value through `segment`.
  add,           ///< Adds the value above.
  scale,         ///< x, rounded.
  multiply_add,  ///< x plus the rounded y, in one fused operation.
  round,
  store,  ///< Rounds as `round` does, and writes the output.
};

/// A value times a factor. The factor is the constant times the product of the kernel's scales that are
/// named.
struct Scaled {
  enum class Value : std::uint8_t { own, above, c, bias };
  enum class Constant : std::uint8_t { one, alpha, beta };

  Value value = Value::own;
  Constant constant = Constant::one;
  bool a_scale = false;
  bool b_scale = false;

  constexpr int factor_count() const { return int{constant != Constant::one} + int{a_scale} + int{b_scale}; }

  friend bool operator==(const Scaled&, const Scaled&) = default;
};

struct PlanStep {
  Action action = Action::start;
  Format format = {};  ///< Of the value that it writes.
  Scaled x = {};
  Scaled y = {};
  /// For any step but a chain, `begin` alone counts: it is the k whose scales apply.
  Segment segment = {};
  Rounding rounding = Rounding::rne;
  Overflow overflow = Overflow::ieee;
  bool in_epilogue = false;
  std::uint8_t level = 0;

  /// Of a value on the stack.
  constexpr int level_of(const Scaled& operand) const {
    return level + int{operand.value == Scaled::Value::above};
  }

  friend bool operator==(const PlanStep&, const PlanStep&) = default;
};

/// What the steps refer to by name.
struct PlanConstants {
  double alpha = 1;
  double beta = 1;
  std::uint64_t seed = 0;
  std::optional<Code> nan = {};  ///< What a NaN is stored as, unless it is the unit's own result, untouched.
  Position origin = {};          ///< Of the result within a whole, for stochastic rounding.

  constexpr double of(Scaled::Constant name) const {
    return name == Scaled::Constant::alpha ? alpha : name == Scaled::Constant::beta ? beta : 1;
  }

  /// As registers form it. A scale that is not named must be given as 1.
  TCNUM_PORTABLE double factor(const Registers& r, const Scaled& x, double a_scale, double b_scale) const {
    return r.multiply(r.load(of(x.constant)), r.multiply(r.load(a_scale), r.load(b_scale)));
  }

  /// Of a `round` or a `store`, before it is keyed by position.
  constexpr Conversion conversion(const PlanStep& step) const {
    const auto k = static_cast<std::uint64_t>(step.segment.begin);
    return {step.rounding, step.overflow, step.action == Action::store ? seed : mix(seed, k)};
  }
};

/// It has no step that cannot change a value, so schedules that must give the same bits tend to have equal
/// steps.
struct Plan {
  std::vector<PlanStep> steps;  ///< The last is the only `store`.
  PlanConstants constants;
  int depth = 1;  ///< Of the stack.
};

}  // namespace tcnum::detail
