// The steps of attention between its products, as jobs for the GPU.
#pragma once

#include "engine/cuda/jobs.hpp"
#include "ops/attention/finish.hpp"
#include "ops/attention/words.hpp"

namespace tcnum::detail::cuda {

extern Image softmax_image;

struct QueryProgress {
  float most;
  float rescale;
  Index tiles_done;
};

/// The queries in hand, and their memory. Each array has a part for each query, in the slab's order.
struct QueryStates {
  AttentionRule rule;
  Slab queries;   ///< Heads by rows, with one column.
  Index columns;  ///< Of the result.

  QueryProgress* progress;
  double* scores;     ///< [key of the tile]
  void* weights;      ///< The same, as the unit's operands.
  float* lanes;       ///< [slice][lane]
  double* outputs;    ///< [copy][column]
  SplitSums* splits;  ///< [split], and after those two more copies if varying results are counted.
  float* room;        ///< [the same][2 columns]

  constexpr Index outputs_per_query() const { return rule.output_copies() * columns; }
  constexpr Index splits_per_query() const {
    return rule.schedule.splits * (rule.schedule.slices_in_any_order ? 3 : 1);
  }
};

/// Ends the split before `split`, if there is one, and starts that. It has a thread for each query.
struct NextSplitJob : QueryStates {
  static constexpr KernelName kernel{&softmax_image, "tcnum_next_split"};

  Index split;
};

/// Turns a tile's scores into weights, and rescales the outputs. It has a thread for each query of `part`.
struct WeighJob : QueryStates {
  static constexpr KernelName kernel{&softmax_image, "tcnum_weigh"};

  Slab part;
  Index first_key;
  Index keys;
  std::optional<MatrixView> mask;
  Index heads_per_mask;
  Carrier mask_format;
  Format weight_format;
  Carrier weight_carrier;
  std::optional<Carrier> narrow_accumulator;
};

/// Joins the splits, and stores the results. It has a thread for each query.
struct FinishJob : QueryStates {
  static constexpr KernelName kernel{&softmax_image, "tcnum_finish_queries"};

  MutableMatrixView o;
  Carrier o_format;
  std::optional<MutableMatrixView> lse;
  Carrier lse_format;
  unsigned long long* varying;  ///< Of the outputs, and of the lses.
  std::optional<MatrixView> sinks;
  Carrier sink_format;
};

/// Cuts each row of a matrix into words. It has a thread for each element.
struct WordsJob {
  static constexpr KernelName kernel{&softmax_image, "tcnum_words"};

  MatrixView rows;
  Carrier format;
  WordLine line;
  std::uint32_t* words;
};

}  // namespace tcnum::detail::cuda
