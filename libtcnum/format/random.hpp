// Randomness as a pure function of a seed and a position, so that the order of the work cannot change it.
#pragma once

#include <cstdint>

#include "tcnum/matrix.hpp"

namespace tcnum::detail {

inline constexpr std::uint64_t mix_step = 0x9E3779B97F4A7C15;
inline constexpr std::uint64_t first_mix_factor = 0xBF58476D1CE4E5B9;
inline constexpr std::uint64_t second_mix_factor = 0x94D049BB133111EB;

/// The finaliser of SplitMix64 (Steele, Lea and Flood), over a key and one more word.
constexpr std::uint64_t mix(std::uint64_t key, std::uint64_t word) {
  std::uint64_t z = key + (word + 1) * mix_step;
  z = (z ^ (z >> 30)) * first_mix_factor;
  z = (z ^ (z >> 27)) * second_mix_factor;
  return z ^ (z >> 31);
}

constexpr std::uint64_t key_at(std::uint64_t seed, const Position& at) {
  for (const Index word : {at.batch, at.row, at.column}) seed = mix(seed, static_cast<std::uint64_t>(word));
  return seed;
}

constexpr Position operator+(const Position& x, const Position& y) {
  return {x.batch + y.batch, x.row + y.row, x.column + y.column};
}

/// `how`, for the element at one position.
constexpr Conversion conversion_at(Conversion how, const Position& at) {
  if (how.rounding == Rounding::stochastic) how.seed = key_at(how.seed, at);
  return how;
}

}  // namespace tcnum::detail
