// From a finished sum to the stored output.
#pragma once

#include <utility>

#include "format/carrier.hpp"
#include "gemm/scaling.hpp"
#include "kernel/engine.hpp"
#include "reference/problem.hpp"

namespace tcnum::detail {

/// An integer sum stays one only if nothing fractional can meet it.
Registers epilogue_registers(const Problem& problem);

/// What a NaN is stored as, unless it is the unit's own result, untouched.
std::optional<Code> stored_nan(const Problem& problem);

/// The kernel's scales of A and B for one output, at this k; 1 for one that is missing.
std::pair<double, double> scales_at(const Problem& problem, const Position& output, Index k);

/// The rounding to the output's format, before it is keyed by position.
inline Conversion output_conversion(const Schedule& schedule) {
  return {schedule.out_rounding, schedule.out_overflow, mix(schedule.seed, 3)};
}

class Epilogue {
 public:
  Epilogue(const Problem& problem, Observer* observer);

  /// Applies alpha, beta, scales and bias to the tile's sums, in place, and stores them from `d`'s first
  /// element on.
  void store(const Tile& tile, double* sums, const MutableMatrixView& d) const;

 private:
  void apply(const Position& first, Index count, double* sums) const;

  const Problem& problem_;
  Observer* observer_;
  EpilogueRule rule_;
  Carrier out_;
  std::optional<Code> nan_;
};

}  // namespace tcnum::detail
