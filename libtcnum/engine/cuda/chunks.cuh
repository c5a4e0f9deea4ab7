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

/// An operand, times its scale.
template <class Value>
struct Element {
  Value value = 0;
  unsigned tag = half_tag_of_zero;  ///< That of a zero for an infinity or a NaN too.
};

__device__ inline bool is_special(const FloatDecoder& format, std::uint32_t code) {
  return (code & format.magnitude) > format.largest ||
         (format.negative_zero_is_nan && (code & (2 * format.sign - 1)) == format.sign);
}

/// Of a code that is not special.
__device__ inline Element<float> decode_finite(const FloatDecoder& format, std::uint32_t code) {
  const std::uint32_t magnitude = code & format.magnitude;
  // As an f32 the fields are right but for the bias, even those of a subnormal.
  const std::uint32_t bits = (code * format.sign_lift & float_sign) | magnitude * format.magnitude_lift;
  const unsigned tag = 16 * std::max(magnitude >> format.exponent_place, 1U) + format.half_tag_of_field_0;
  return {as_float(bits) * format.rebias, magnitude != 0 ? tag : half_tag_of_zero};
}

/// A zero is +0.
__device__ inline Element<float> decode(const FloatDecoder& format, std::uint32_t code) {
  const Element<float> finite = decode_finite(format, code);
  if (!is_special(format, code)) return {finite.value + 0.0F, finite.tag};
  return {(code & format.magnitude) == format.infinity
              ? signed_like(as_float(code * format.sign_lift), as_word(float_infinity))
              : +gpu_nan};
}

}  // namespace tcnum::detail::cuda
