// Runs of products, channels or keys that a kernel leaves out, or adds twice.
#pragma once

#include "check/diagnosis/witnesses.hpp"

namespace tcnum::detail {

struct Run {
  Index begin = 0;
  Index end = 0;
  bool is_repeated = false;
};

/// A tile, a split, or any run at either end of this many, each missing and repeated.
std::vector<Run> likely_runs(Index length);
/// The same, and also each one alone.
std::vector<Run> likely_runs_and_singles(Index length);

/// What one output comes to under each run's slip.
using SumsByRun = std::function<double(const Run&)>;

/// For an output of a product, in which a run counts groups of `size` products.
SumsByRun product_by_run(const Problem& problem, const Position& at, double exact, Index size = 1);

struct FittedRun : Run {
  double misfit = HUGE_VAL;
};

/// The first of those that fit best.
FittedRun find_run(const Witnesses& witnesses, std::span<const Run> runs,
                   const std::function<SumsByRun(const WrongOutput&)>& sums_of);

/// Such as "keys 64 to 127 are missing", for the noun "key". A product's k has no noun.
std::string describe(const Run& run, Index length, std::string_view noun = {});

}  // namespace tcnum::detail
