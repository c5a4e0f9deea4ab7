// Quantized operands in a file. Part of tcnum::io; docs/guides/quantizing.md has the tensors.
#pragma once

#include <filesystem>
#include <span>

#include "tcnum/quantize.hpp"

namespace TCNUM_EXPORT tcnum {

/// Writes a safetensors file with `a`, `a_scale` and `a_tensor_scale` for side a, and likewise for b. There
/// are two dimensions, or three if there is not one batch. An existing file is replaced only by a complete
/// one.
void write_quantized_file(const std::filesystem::path& path, std::span<const Quantized> operands);

}  // namespace tcnum
