#pragma once

#include <optional>

#include "reference/datapath.hpp"

namespace tcnum::detail {

/// The sum of the terms that are not finite, if there are any.
TCNUM_PORTABLE std::optional<Number> non_finite_sum(std::span<const Term> terms, const Number& c) {
  Number sum = c;
  for (const Term& term : terms) {
    if (!term.value.is_finite()) sum = add(sum, term.value, Rounding::rne);
  }
  return sum.is_finite() ? std::nullopt : std::optional(sum);
}

/// Aligns and adds a block's terms and c in the model's way, short of the accumulator's rounding.
Number sum_block(Datapath& path, std::span<const Term> terms, const Number& c);

}  // namespace tcnum::detail
