// Where errors are too large: in single outputs, tiles, rows, columns, batches or the whole.
#pragma once

#include "check/verdict/outputs.hpp"

namespace tcnum::detail {

/// The most that the RMS of this many scores may be.
double limit_for(double count);

struct Outliers {
  double ratio = 0;
  double margin = 0;
  std::vector<Index> numbers = {};  ///< Ascending.
  std::vector<std::vector<double>> heat_map = {};
};

/// A score is the magnitude of an output's error, over a right kernel's there. It is negative if that is not
/// known. Where the scores of right kernels, if any are given, rise and fall together, they count as fewer.
Outliers find_outliers(const CheckedOutputs& outputs, std::vector<float> scores,
                       std::span<const std::vector<float>> right_scores);

}  // namespace tcnum::detail
