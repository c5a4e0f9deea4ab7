// How a GPU's threads join their values.
#pragma once

#include <cstdint>
#include <functional>

namespace tcnum::detail {

inline constexpr int warp_size = 32;

/// As a warp's shuffles do: of 2h values that lie `stride` apart, the i-th takes the (i + h)-th, and so on.
/// `count` is rounded up to a power of two, and the values past it are left out. Overwrites the values.
template <class T, class Join = std::plus<>>
constexpr T join_by_halves(T* values, std::int64_t count, std::int64_t stride = 1, Join join = {}) {
  std::int64_t half = 1;
  while (2 * half < count) half *= 2;
  for (; half > 0; half /= 2) {
    for (std::int64_t i = 0; i + half < count && i < half; ++i)
      values[i * stride] = join(values[i * stride], values[(i + half) * stride]);
  }
  return values[0];
}

/// Neighbours first, then neighbouring pairs, and so on. Overwrites the values.
constexpr float join_by_neighbours(float* values, std::int64_t count, std::int64_t stride = 1) {
  for (std::int64_t step = 1; step < count; step *= 2) {
    for (std::int64_t i = 0; i + step < count; i += 2 * step)
      values[i * stride] += values[(i + step) * stride];
  }
  return values[0];
}

/// Each run of `width` threads joins by halves, and then those runs do.
template <class T, class Join = std::plus<>>
T join_block(T* values, std::int64_t threads, std::int64_t width = warp_size, Join join = {}) {
  for (std::int64_t first = 0; first < threads; first += width)
    join_by_halves(values + first, width, 1, join);
  return join_by_halves(values, threads / width, width, join);
}

}  // namespace tcnum::detail
