#pragma once

#include <span>
#include <string>
#include <vector>

#include "tcnum/explain.hpp"

namespace tcnum::detail {

/// What is worth telling of an output's events. `out` is its format.
std::vector<Finding> find_notable_events(const Model& model, const Format& out,
                                         std::span<const Event> events);

/// The format that a step rounds to, if the model names one.
std::optional<Format> format_of_step(const Model& model, Step step);

/// In decimal, to about a double's precision.
std::string decimal(const Number& x);

}  // namespace tcnum::detail
