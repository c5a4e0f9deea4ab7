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

/// A NaN of `from` as a quiet one of the accumulator's format.
TCNUM_PORTABLE Code quiet_nan(const Format& from, Code code, const Format& to) {
  const Code quiet_bit = to.has_infinity() ? Code{1} << (to.fraction_bits + to.padding_bits - 1) : 0;
  return convert_code(from, code, to) | quiet_bit;
}

/// The bits of a sequential block's NaN, under the stepwise rule.
Code stepwise_nan(const Model& model, std::span<const Term> terms, const Number& c, Code c_code);

/// Aligns and adds a block's terms and c in the model's way, short of the accumulator's rounding.
Number sum_block(Datapath& path, std::span<const Term> terms, const Number& c);

}  // namespace tcnum::detail
