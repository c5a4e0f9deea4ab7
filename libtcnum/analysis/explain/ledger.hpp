// The exact accounts of one output.
#pragma once

#include <span>
#include <vector>

#include "analysis/real.hpp"
#include "reference/problem.hpp"
#include "tcnum/trace.hpp"

namespace tcnum::detail {

/// The errors of one block, as the unit sees them.
struct BlockErrors {
  Real alignment;
  Real rounding;
};

/// The fields are those of ErrorSplit.
struct Ledger {
  Real exact;
  Real conversion;
  Real alignment;
  Real block_rounding;
  Real reduction;
  Real epilogue;
  Real output_rounding;
  Real total;
  std::vector<BlockErrors> blocks;
};

/// From the events of the output at `at`.
Ledger draw_up_ledger(const Problem& problem, const Position& at, std::span<const Event> events);

}  // namespace tcnum::detail
