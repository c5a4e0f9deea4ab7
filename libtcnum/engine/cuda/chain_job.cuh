// How a fast kernel takes a slab's values, and gives them back.
#pragma once

#include <type_traits>

#include "engine/cuda/fast.hpp"
#include "scalar/float32.hpp"

namespace tcnum::detail::cuda {

constexpr bool is_in(const Shape& shape, const Position& place) {
  return place.row < shape.rows && place.column < shape.columns;
}

/// Zero beyond the slab's edges.
template <class Value>
__device__ Value load_value(const ChainJob& job, const Position& place) {
  if (!is_in(job.slab.shape, place)) return 0;
  const double value = job.accumulators.at(place);
  if constexpr (std::is_same_v<Value, double>) {
    return value;
  } else {
    return as_float(static_cast<std::uint32_t>(job.rule.single.narrow(value)));
  }
}

/// Stores the value, or marks its output and leaves it as it was.
template <class Value>
__device__ __noinline__ void store_value(const ChainJob& job, Position place, Value value, bool doubt) {
  const Shape& shape = job.slab.shape;
  if (!is_in(shape, place)) return;
  const FastRule& rule = job.rule;
  const bool is_known =
      !doubt && (std::isfinite(value) ? value != 0 || rule.knows_zeros : rule.knows_specials);
  job.marks[(place.batch * shape.rows + place.row) * shape.columns + place.column] = is_known ? 0 : 1;
  if (!is_known) return;
  double& to = job.accumulators.at(place);
  if (std::isnan(value)) {
    to = rule.nan;
  } else if constexpr (std::is_same_v<Value, double>) {
    to = value;
  } else {
    to = rule.single.widen(as_word(value + 0.0F));
  }
}

}  // namespace tcnum::detail::cuda
