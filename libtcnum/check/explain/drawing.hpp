#pragma once

#include <string>

#include "tcnum/explain.hpp"

namespace tcnum::detail {

/// A line for each term and sum, with its bits in columns of equal weight.
std::string draw_block(const Model& model, const ExplainedBlock& block);

/// What the marks in a drawing mean.
inline constexpr const char* drawing_key =
    "x is a 1 that is lost and . a 0 in a lost place; > stands for more bits further right.";

}  // namespace tcnum::detail
