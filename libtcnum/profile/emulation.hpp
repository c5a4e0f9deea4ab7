// What cuBLAS decides for a card as it emulates FP64. docs/guides/multiword.md states the rules.
#pragma once

#include "tcnum/profile.hpp"

namespace tcnum::detail {

/// Leaves the order of a product under `cublas-fp64` to the profile's card, unless its schedule has one.
void leave_to_card(Prediction& prediction, const Profile& profile);

}  // namespace tcnum::detail
