// What the host hands to a kernel. Each kernel takes one job by value, whose views point into device memory.
#pragma once

#include "format/carrier.hpp"
#include "reference/inputs.hpp"

namespace tcnum::detail::cuda {

/// The code that nvcc made of one source file. Null in a build without CUDA.
using Image = const unsigned char* const;
extern Image general_image;
extern Image fast_image;
extern Image steps_image;

struct KernelName {
  Image* image;
  const char* name;
};

/// In a block of any kernel that has a thread for each element.
inline constexpr int threads_per_block = 128;

/// The part of the result in hand, of fewer than 2^31 outputs. Its values lie in row-major arrays of doubles.
struct Slab {
  Position origin;
  Shape shape;

  constexpr Index size() const { return shape.batches * shape.rows * shape.columns; }

  /// In the result, of the n-th value.
  constexpr Position position(Index n) const {
    // A GPU divides 64-bit numbers slowly.
    const auto columns = static_cast<std::uint32_t>(shape.columns);
    const auto rows = static_cast<std::uint32_t>(shape.rows);
    const auto index = static_cast<std::uint32_t>(n);
    return {origin.batch + index / columns / rows, origin.row + index / columns % rows,
            origin.column + index % columns};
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
};

/// Some consecutive blocks of a segment.
struct Pass {
  Segment segment;
  Index offset = 0;  ///< In k, from the segment's beginning.
  int blocks = 0;

  /// The k from which on products are padding.
  constexpr Index end() const { return segment.begin + segment.length; }
};

/// Advances accumulators through a pass, in integer arithmetic, for any fused model.
struct GeneralJob {
  static constexpr KernelName kernel{&general_image, "tcnum_general"};

  DeviceInputs inputs;
  Fused fused;
  Carrier accumulator;
  Slab slab;
  Pass pass;
  double* values;
  /// If given, only the outputs marked here are advanced, and their blocks are counted.
  const std::uint8_t* marks = nullptr;
  unsigned long long* marked_blocks = nullptr;
};

}  // namespace tcnum::detail::cuda
