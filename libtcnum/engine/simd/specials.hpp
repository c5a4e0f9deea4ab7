// What the infinities and NaNs among a chunk's operands make of each output, without its finite products.
#pragma once

#include <bitset>

#include "engine/simd/kernels.hpp"
#include "support/scratch.hpp"

namespace tcnum::detail::simd {

/// A bit for each k of a chunk.
using Places = std::bitset<max_depth>;

/// An output's products that are not finite.
struct SpecialProducts {
  Places places;
  bool has_nan_operand = false;
  double sum = 0;    ///< Theirs: 0 without any, and otherwise an infinity or a NaN.
  double bound = 0;  ///< On the magnitudes of the other products, together. Infinite if none is known.
};

/// Reads each row of A and column of B when it is first asked for.
class SpecialValues {
 public:
  /// For a job's rows, and for a band of up to `columns`.
  SpecialValues(Index columns, Memory* memory) : columns_(columns), lines_(memory) {}

  void start_band(const Inputs& inputs, const Segment& chunk, Index first_column);
  SpecialProducts of(const Position& at);

 private:
  struct Line {
    Index index = -1;  ///< Of the row or column that was read.
    Places stored = {};
    Places nan = {};
    Places infinite = {};
    Places zero = {};
    Places negative = {};
    double largest = 0;  ///< Of the finite magnitudes.
  };

  void read(Line& line, Side side, const Position& at) const;

  Index columns_;
  Scratch<Line> lines_;  ///< The rows, and then the columns.
  bool is_stale_ = true;
  const Inputs* inputs_ = nullptr;
  Segment chunk_;
  Index first_column_ = 0;
};

}  // namespace tcnum::detail::simd
