// From an operand's codes to the values and tags that the fast kernels multiply.
#pragma once

#include "engine/cuda/fast.hpp"
#include "engine/cuda/operands.cuh"
#include "scalar/float32.hpp"

namespace tcnum::detail::cuda {

/// For an exponent of a normal float.
__device__ inline float power_of_two(int exponent) {
  return as_float(static_cast<unsigned>(exponent + 127) << 23);
}

/// The k of a chunk's places.
struct ChunkPlaces {
  __device__ ChunkPlaces(const FastRule& rule, const Pass& pass, int chunk) {
    const int group = chunk / rule.chunks_per_group;
    const int place = chunk % rule.chunks_per_group * chunk_k;
    const int in_block = group % rule.groups;
    step = rule.staged.strided_groups ? rule.groups : 1;
    first = pass.segment.begin + pass.offset + Index{group - in_block} * rule.group_span +
            in_block * (rule.staged.strided_groups ? 1 : rule.group_span) + place * step;
    count = rule.group_span - place;
  }

  __device__ Index k(int i) const { return first + i * step; }

  Index first;
  int step;
  int count;  ///< From here on they are no products of the group.
};

/// An operand, times its scale. A zero is +0.
template <class Value>
struct Element {
  Value value = 0;
  unsigned tag = half_tag_of_zero;  ///< That of a zero for an infinity or a NaN too.
};

__device__ inline Element<float> decode(const FloatDecoder& format, std::uint32_t code) {
  const std::uint32_t magnitude = (code & (format.sign - 1)) >> format.padding_bits;
  const std::uint32_t sign = (code & format.sign) != 0 ? float_sign : 0;
  if (magnitude == 0) return {sign != 0 && format.negative_zero_is_nan ? +gpu_nan : 0.0F};
  if (magnitude > format.largest)
    return {magnitude == format.infinity ? as_float(sign | as_word(float_infinity)) : +gpu_nan};
  // As an f32 the fields are right but for the bias, even those of a subnormal.
  return {as_float(sign | magnitude << (23 - format.fraction_bits)) * power_of_two(127 - format.bias),
          half_tag(std::max(static_cast<int>(magnitude >> format.fraction_bits), 1) - format.bias)};
}

}  // namespace tcnum::detail::cuda
