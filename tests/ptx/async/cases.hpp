// Launches of cuda/kernels.cu, which tools/ptx/async_capture.cpp makes on a card and the tests replay.
#pragma once

#include <optional>
#include <string>

#include "ptx/async/cuda/job.hpp"
#include "tcnum/tensor_map.hpp"

namespace tcnum::test {

struct AsyncCase {
  std::string name;
  std::string kernel;  ///< Empty if the map is only encoded.
  Job job = {};
  /// Its address counts from the start of the memory.
  std::optional<ptx::TiledTensor> tensor = {};
  ptx::TiledTensor::Element values = ptx::TiledTensor::Element::u32;
  std::uint32_t blocks = 1;
  std::uint32_t threads = 1;
  std::uint32_t cluster = 1;

  /// Hostile values, drawn from its name.
  std::vector<std::byte> memory() const;
  ptx::TiledTensor tensor_at(std::uint64_t memory) const;
};

std::vector<AsyncCase> async_cases();

/// What a capture keeps of the memory after a launch.
std::string digest_of(std::span<const std::byte> memory);

}  // namespace tcnum::test
