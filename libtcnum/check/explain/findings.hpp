#pragma once

#include <functional>

#include "tcnum/explain.hpp"

namespace tcnum::detail {

/// Takes an output's events in turn, and adds what is worth telling to the explanation's findings.
std::function<void(const Event&)> collect_findings(Explanation& explanation);

/// Drops the blocks that are not wanted, and that no report would draw or name.
void drop_plain_blocks(Explanation& explanation, const std::vector<Index>& wanted);

/// The format that a step rounds to, if the model names one.
std::optional<Format> format_of_step(const Model& model, Step step);

/// In decimal, to about a double's precision.
std::string decimal(const Number& x);

}  // namespace tcnum::detail
