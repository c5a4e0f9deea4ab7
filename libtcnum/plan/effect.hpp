#pragma once

#include "plan/problem.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// All that a schedule decides of one product's bits. Two that have equal effects give equal bits.
struct Effect {
  /// Only the shapes and formats of the operands are read. Throws if the schedule does not fit them.
  Effect(const Unit& unit, const Operands& operands, const Schedule& schedule);

  std::vector<PlanStep> steps;
  std::vector<std::uint64_t> constants;  ///< Those that a step, a conversion or the unit uses.

  friend bool operator==(const Effect&, const Effect&) = default;
};

/// The problem of these shapes and formats, with no operand to read.
Problem outline(const Unit& unit, const Operands& operands, const Schedule& schedule);

bool rounds_stochastically(const Unit& unit);

}  // namespace tcnum::detail
