// Where floats may not have the range for a block, the general kernel computes all of that thread's outputs.
#pragma once

#include <algorithm>

namespace tcnum::detail::cuda {

/// The largest tag among no terms.
inline constexpr int no_tag = -1022;
/// From this tag on, a grid of up to 34 bits is among the normal floats.
inline constexpr int least_float_tag = -90;
/// Up to this tag, neither a product nor a sum overflows.
inline constexpr int greatest_float_tag = 100;

class Doubt {
 public:
  /// Notes a group's largest tag, which may be `no_tag`.
  __device__ void watch(int tag) {
    least_ = __viaddmin_u32(static_cast<unsigned>(tag), -no_tag - 1, least_);
    greatest_ = std::max(greatest_, tag);
  }

  __device__ void raise_if(bool condition) { least_ = condition ? 0 : least_; }
  __device__ bool is_raised() const {
    return least_ < least_float_tag - no_tag - 1 || greatest_ > greatest_float_tag;
  }

 private:
  unsigned least_ = ~0U;  ///< Counted from just above `no_tag`, which so wraps around.
  int greatest_ = 0;
};

}  // namespace tcnum::detail::cuda
