// The descriptors through which a kernel copies boxes of a tensor, with the tensor memory accelerator (TMA).
// Part of tcnum::ptx.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tcnum/names.hpp"

namespace TCNUM_EXPORT tcnum {
namespace ptx {

/// The arguments of cuTensorMapEncodeTiled. Each enumerator has the driver's number, and each list starts at
/// the dimension whose elements are neighbours in memory.
struct TiledTensor {
  enum class Element : std::uint8_t {
    u8,
    u16,
    u32,
    s32,
    u64,
    s64,
    f16,
    f32,
    f64,
    bf16,
    f32_ftz,
    tf32,  ///< Is rounded as it is loaded.
    tf32_ftz,
    b4x16,      ///< Two to a byte.
    b4x16_p64,  ///< The same, but in shared memory each 16 take 16 bytes.
    b6x16_p32,  ///< Each 16 take 12 bytes, and in shared memory 16.
  };
  enum class Interleave : std::uint8_t { none, bytes16, bytes32 };
  enum class Swizzle : std::uint8_t {
    none,
    bytes32,
    bytes64,
    bytes128,
    bytes128_atom32,
    bytes128_atom32_flip8,
    bytes128_atom64,
  };

  Element element = Element::u8;
  const void* address = nullptr;
  std::vector<std::uint64_t> shape = {};
  std::vector<std::uint64_t> strides = {};  ///< In bytes, of every dimension but the first.
  std::vector<std::uint32_t> box = {};
  std::vector<std::uint32_t> element_strides = {};  ///< Empty means ones.
  Interleave interleave = Interleave::none;
  Swizzle swizzle = Swizzle::none;
  bool fills_with_nan = false;  ///< What lies outside the tensor is loaded as NaNs, not as zeros.
};

/// Takes the place of a CUtensorMap, with a layout of its own. A launch must also be given the tensor's
/// memory, as in `Argument(map, {{data, bytes}})`.
struct alignas(64) TensorMap {
  std::array<std::byte, 128> bytes = {};
};

/// Throws an Error that names the cause, wherever cuTensorMapEncodeTiled would fail.
TensorMap encode_tensor_map(const TiledTensor& tensor);

using tcnum::operator<<;
EnumNames enum_names(TiledTensor::Element);
EnumNames enum_names(TiledTensor::Interleave);
EnumNames enum_names(TiledTensor::Swizzle);

}  // namespace ptx
}  // namespace tcnum
