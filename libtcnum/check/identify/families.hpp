// The units that a search tries.
#pragma once

#include <string>
#include <vector>

#include "tcnum/identify.hpp"

namespace tcnum::detail {

struct NamedUnit {
  Unit unit;
  const Instruction* row = nullptr;
  std::string name = {};  ///< Of the row's reading, if not the first; or, without a row, of the baseline.
};

/// Units with one block's arithmetic. They differ at most in k, and so only in how a ragged run is padded.
struct UnitFamily {
  std::vector<NamedUnit> members;  ///< The best attested first.
  Operands operands;               ///< As these units read them.
  /// The values of Schedule::convert that give them different operands.
  std::vector<std::optional<Rounding>> conversions;
  /// They would have the kernel round wide operands to 16 bits, which the files give no sign of.
  bool needs_cast = false;
};

/// Those whose formats suit the operands and the clues. Their shapes have not been checked.
std::vector<UnitFamily> find_families(const Operands& operands, const Clues& clues, bool with_baselines);

/// For the members that compute the same under `schedule`.
Candidate make_candidate(const std::vector<const NamedUnit*>& members, Schedule schedule);

}  // namespace tcnum::detail
