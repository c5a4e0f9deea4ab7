// Asks the GPU's profile which orders its library would run for a design's call.
#pragma once

#include "check/verdict/design.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::detail {

/// One that has this unit, with a shipped profile if any such has; null if the unit is not in the catalog.
const Architecture* architecture_with(const Unit& unit);

/// A unit does not say which card has it, so that is taken to be the one that was measured, if any.
Profile profile_of(const Architecture& architecture);

struct LibraryOrder {
  KernelDesign design;
  const Instruction* row;
  /// The profile gives this very order for the call. Otherwise it only cannot rule it out.
  bool is_predicted;
  bool is_measured;  ///< That prediction is no assumption.
};

/// Those that keep the sums of splits in the output's format, the predicted ones first.
std::vector<LibraryOrder> narrow_library_orders(const KernelDesign& design);

}  // namespace tcnum::detail
