// Between a convolution's tensors and the matrices of one part, as jobs with a thread for each element.
#pragma once

#include "engine/cuda/jobs.hpp"
#include "ops/convolution/parts.hpp"

namespace tcnum::detail::cuda {

extern Image unfold_image;

/// The places of a part's columns.
struct PartPlaces {
  const Index* listed;  ///< Null if they follow `first` in turn.
  Index first;
  Index per_image;

  /// In a tensor of images x `row` x places.
  constexpr Position at(Index row, Index column) const {
    const Index place = listed != nullptr ? listed[column] : first + column;
    return {place / per_image, row, place % per_image};
  }
};

/// Fills A with the filters, and then B with the images.
struct UnfoldJob {
  static constexpr KernelName kernel{&unfold_image, "tcnum_unfold"};

  MatrixView w;  ///< The part's filters.
  MatrixView x;  ///< Its group's channels.
  Windows windows;
  const UnfoldedTerm* terms;
  PartPlaces places;
  MutableMatrixView a;
  MutableMatrixView b;
};

struct ScatterJob {
  static constexpr KernelName kernel{&unfold_image, "tcnum_scatter"};

  MatrixView d;
  PartPlaces places;
  MutableMatrixView y;  ///< From the part's first filter on.
};

}  // namespace tcnum::detail::cuda
