// What cuBLAS decides for a card as it emulates FP64. docs/guides/multiword.md states the rules.
#pragma once

#include "tcnum/profile.hpp"

namespace tcnum::detail {

/// The schedule, with those fields of `source` that cut K. Any of them replaces the card's splits.
Schedule with_cuts_of(const Schedule& source, Schedule schedule);

/// Leaves the splits of a product under `cublas-fp64` to the profile's card, unless its schedule cuts K.
void leave_to_card(Prediction& prediction, const Profile& profile);

}  // namespace tcnum::detail
