#pragma once

#include "check/diagnosis/diagnosis.hpp"

namespace tcnum::detail {

/// Products that a kernel leaves out, or adds twice.
struct RunOfK {
  Index begin = 0;
  Index end = 0;
  bool is_repeated = false;
  double misfit = 0;
};

/// The one that fits best: a tile, a split, or any run at either end of K.
std::optional<RunOfK> find_run_of_k(const Witnesses& witnesses);

std::string to_string(const RunOfK& run, Index k);

}  // namespace tcnum::detail
