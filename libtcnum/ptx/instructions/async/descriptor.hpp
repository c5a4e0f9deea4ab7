// What a tensor map holds.
#pragma once

#include <string>

#include "tcnum/tensor_map.hpp"

namespace tcnum::ptx::detail {

inline constexpr int most_dimensions = 5;

/// A kernel may start from zeros and set each field by itself, so a map is checked whenever it is used.
struct Descriptor {
  using Element = TiledTensor::Element;
  using Interleave = TiledTensor::Interleave;

  /// The unit that a swizzle moves.
  enum class Atom : std::uint8_t { bytes16, bytes32, bytes32_flip8, bytes64 };

  std::uint64_t address = 0;
  /// Libraries clear a bit here after they have called the driver.
  std::uint64_t ignored = 0;
  std::array<std::uint64_t, most_dimensions - 1> strides = {};
  std::array<std::uint32_t, most_dimensions> last_index = {};
  std::array<std::uint32_t, most_dimensions> box = {};
  std::array<std::uint32_t, most_dimensions> skipped = {};  ///< The element strides, less one.
  std::uint32_t last_dimension = 0;
  Element element = Element::u8;
  Interleave interleave = Interleave::none;
  std::uint8_t swizzle = 0;  ///< 1, 2 or 3 for a span of 32, 64 or 128 bytes.
  Atom atom = Atom::bytes16;
  std::uint8_t fills_with_nan = 0;
  std::array<std::uint8_t, 11> unused = {};

  int rank() const { return static_cast<int>(last_dimension) + 1; }
  /// In global memory.
  std::uint32_t element_bits() const;
  /// Whether each 16 elements are spread over 16 bytes of shared memory.
  bool is_padded() const { return element >= Element::b4x16_p64; }
  bool is_float() const { return element >= Element::f16 && element <= Element::tf32_ftz; }
  /// Of the box's first dimension, in shared memory.
  std::uint32_t row_bytes() const { return is_padded() ? box[0] : box[0] * element_bits() / 8; }
  std::uint32_t swizzle_span() const { return 16U << swizzle; }

  /// The first of the driver's rules that it breaks, or an empty string.
  std::string flaw() const;
};

static_assert(sizeof(Descriptor) == sizeof(TensorMap));

}  // namespace tcnum::ptx::detail
