// What the host hands to a kernel. Each kernel takes one job by value, whose views point into device memory.
#pragma once

#include "format/carrier.hpp"
#include "reference/inputs.hpp"

namespace tcnum::detail::cuda {

/// The code that nvcc made of one source file. Null in a build without CUDA.
using Image = const unsigned char* const;
extern Image general_image;

struct KernelName {
  Image* image;
  const char* name;
};

/// In a block of any kernel that has a thread for each element.
inline constexpr int threads_per_block = 128;

/// The part of the result in hand, of fewer than 2^31 outputs.
struct Slab {
  Position origin;
  Shape shape;

  constexpr Index size() const { return shape.batches * shape.rows * shape.columns; }

  /// In the result, of the n-th output in row-major order.
  constexpr Position position(Index n) const { return origin + place(n); }

  /// The same within the slab.
  constexpr Position place(Index n) const {
    // A GPU divides 64-bit numbers slowly.
    const auto columns = static_cast<std::uint32_t>(shape.columns);
    const auto rows = static_cast<std::uint32_t>(shape.rows);
    const auto index = static_cast<std::uint32_t>(n);
    return {index / columns / rows, index / columns % rows, index % columns};
  }
};

/// Where a slab's values lie.
struct Accumulators {
  double* values;
  Index batch_stride;
  Index row_stride;

  static Accumulators dense(double* values, const Shape& shape) {
    return {values, shape.rows * shape.columns, shape.columns};
  }

  constexpr double& at(const Position& place) const {
    return values[place.batch * batch_stride + place.row * row_stride + place.column];
  }
};

/// Inputs, with a unit of its own.
struct DeviceInputs {
  Unit unit;
  Source a;
  Source b;
  std::optional<MatrixView> a_index = {};
  std::optional<Source> a_scale = {};
  std::optional<Source> b_scale = {};
  int block_span = unit.block_span();
  int sparse_group = unit.sparse_group();
  CallKeys keys = {};
  int batches_per_b = 1;  ///< Each batch of B serves this many of A's.

  constexpr Position in_b(Index batch, Index k, Index column) const {
    return {batches_per_b == 1 ? batch : batch / batches_per_b, k, column};
  }
};

/// Some consecutive blocks of a segment.
struct Pass {
  Segment segment;
  Index offset = 0;  ///< In k, from the segment's beginning.
  int blocks = 0;
  /// If positive, each run of this many blocks is a chain from zero, which is then added to the value in f32.
  int promoted_blocks = 0;

  /// The k from which on products are padding.
  constexpr Index end() const { return segment.begin + segment.length; }
};

/// Advances accumulators through a pass, in integer arithmetic, for any fused or staged model.
struct GeneralJob {
  static constexpr KernelName kernel{&general_image, "tcnum_general"};

  DeviceInputs inputs;
  Carrier accumulator;
  Slab slab;
  Pass pass;
  Accumulators accumulators;
  Index threads;  ///< They take the outputs in turn.
  /// If given, only the outputs marked here are advanced, and their blocks may be counted.
  const std::uint8_t* marks = nullptr;
  unsigned long long* marked_blocks = nullptr;
};

}  // namespace tcnum::detail::cuda
