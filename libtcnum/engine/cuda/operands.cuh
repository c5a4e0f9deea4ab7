// Reading and writing matrices on the device, where every element is aligned.
#pragma once

#include "engine/cuda/jobs.hpp"

namespace tcnum::detail::cuda {

__device__ inline Index thread_index() { return Index{blockIdx.x} * threads_per_block + threadIdx.x; }

constexpr Index offset_of(const Strides& strides, const Position& at) {
  return at.batch * strides.batch + at.row * strides.row + at.column * strides.column;
}

__device__ inline Code load(const MatrixView& view, const Position& at) {
  const Index offset = offset_of(view.strides, at);
  switch (view.format.bytes()) {
    case 1: return static_cast<const std::uint8_t*>(view.data)[offset];
    case 2: return static_cast<const std::uint16_t*>(view.data)[offset];
    case 4: return static_cast<const std::uint32_t*>(view.data)[offset];
    default: return static_cast<const std::uint64_t*>(view.data)[offset];
  }
}

__device__ inline void store(const MutableMatrixView& view, const Position& at, Code code) {
  const Index offset = offset_of(view.strides, at);
  switch (view.format.bytes()) {
    case 1: static_cast<std::uint8_t*>(view.data)[offset] = static_cast<std::uint8_t>(code); break;
    case 2: static_cast<std::uint16_t*>(view.data)[offset] = static_cast<std::uint16_t>(code); break;
    case 4: static_cast<std::uint32_t*>(view.data)[offset] = static_cast<std::uint32_t>(code); break;
    default: static_cast<std::uint64_t*>(view.data)[offset] = code;
  }
}

__device__ inline Code load(const Source& source, const Position& at) {
  return source.converted(load(source.view, at), at);
}

/// The k of the element that a sparse A stores at this position, or `otherwise` if it is past the row's end.
__device__ inline Index stored_k(const DeviceInputs& inputs, const Position& at, Index otherwise) {
  if (at.column >= inputs.a.view.shape.columns) return otherwise;
  const Index within_group = inputs.sparse_group - 1;
  return (2 * at.column & ~within_group) | (static_cast<Index>(load(*inputs.a_index, at)) & within_group);
}

/// Padding shares the scales of its block, and has scales of 1 where the whole block is padding.
__device__ inline Code load_scale(const Source& scales, const Position& at, bool is_padding) {
  return is_padding ? pack(scales.format, finite(false, 1, 0), {.overflow = Overflow::saturate})
                    : load(scales, at);
}

}  // namespace tcnum::detail::cuda
