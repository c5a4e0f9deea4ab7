// From a differing output to the fewest terms that still differ.
#pragma once

#include "tcnum/fuzz.hpp"

namespace tcnum::detail {

/// What the device and the emulator make of the same cases.
struct Outcome {
  Matrix device;
  Matrix emulated;
  Report path;

  bool differs(const Position& at) const { return device.code(at) != emulated.code(at); }
};

/// The two sides of a claim.
struct Trial {
  const Device& device;
  const Claim& claim;
  Execution execution;

  Outcome run(const Cases& cases) const;
};

/// `outcome` is that of `cases`, and differs at `at`. The result's `seconds` is left 0.
Counterexample shrink(const Trial& trial, std::uint64_t seed, const Cases& cases, const Outcome& outcome,
                      const Position& at);

}  // namespace tcnum::detail
