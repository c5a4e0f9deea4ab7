// Chains whose accumulator is a float. None of them uses an FP64 instruction.
//
// A chain sets `doubt` where floats may not have the range for its block. The general kernel then computes
// that thread's outputs.
#pragma once

#include "engine/cuda/chunks.cuh"

namespace tcnum::detail::cuda {

/// Without a branch, so that a patch's chains interleave.
__device__ inline void doubt_if(bool& doubt, bool condition) { doubt = (int{doubt} | int{condition}) != 0; }

__device__ inline bool is_finite(float x) { return fabsf(x) < float_infinity; }

class FloatAccumulator {
 public:
  using Value = float;

  __device__ float value() const { return sum_; }
  __device__ void forget_tags(const FastRule& /*rule*/) { tags_ = 0; }
  __device__ void meet_tags(unsigned a, unsigned b) { tags_ = __viaddmax_s16x2(a, b, tags_); }
  __device__ void meet_signs(unsigned /*a*/, unsigned /*b*/) {}

 protected:
  /// The largest tag among no terms.
  static constexpr int no_tag = -1022;
  /// Up to this tag, neither a product nor a sum overflows.
  static constexpr int greatest_tag = 100;

  __device__ int tag_of_products() const {
    return (std::max(static_cast<int>(tags_), static_cast<int>(tags_ << 16)) >> 20) + no_tag;
  }

  __device__ int tag_of_addend(const FastRule& rule) const {
    return std::max(exponent_of(sum_), rule.least_addend_tag);
  }

  /// Rounds the sums of all the chains that `for_each` visits, if their format is narrower than f32.
  template <class ForEach>
  __device__ static void narrow(const FastRule& rule, ForEach for_each) {
    const int lift = 23 - rule.fraction_bits;
    if (lift == 0) return;
    if (rule.truncates && rule.least_exponent == -126 && rule.greatest_exponent == 127) {
      for_each([&](FloatAccumulator& chain) { chain.sum_ = as_float(as_word(chain.sum_) & ~0U << lift); });
      return;
    }
    // A power of two whose last place is the result's is added, and taken off again.
    for_each([&](FloatAccumulator& chain) {
      float& sum = chain.sum_;
      const int exponent = std::min(std::max(exponent_of(sum), rule.least_exponent) + lift, 127);
      const float shift = signed_like(sum, as_word(power_of_two(exponent)));
      sum = (rule.truncates ? __fadd_rz(sum, shift) : sum + shift) - shift;
      if (fabsf(sum) > rule.largest_float) sum = signed_like(sum, as_word(float_infinity));
    });
  }

  float sum_;
  unsigned tags_;  ///< Of the next group: the largest so far, for even and for odd k.
};

/// The method of double_chain.cuh, where the aligned sum fits 22 bits: one multiply-add for each product.
class FloatChain : public FloatAccumulator {
 public:
  __device__ void start(const FastRule& /*rule*/, float c, bool& doubt) {
    sum_ = c + 0.0F;  // A NaN becomes quiet, and so survives the loss of its low bits.
    doubt_if(doubt, is_finite(c) && exponent_of(c) >= greatest_tag);
  }

  __device__ void forget_tags(const FastRule& rule) {
    tags_ = tag_word(rule.exponent_floor);
    negatives_ = 0;
  }

  __device__ void meet_signs(unsigned a, unsigned b) { negatives_ += __popc(a & b); }
  __device__ void meet_values(float a, float b) { sum_ = __fmaf_rd(a, b, sum_); }

  __device__ void open(const FastRule& rule, bool& /*doubt*/) {
    const int top = std::max(tag_of_products(), sum_ != 0 ? tag_of_addend(rule) : +no_tag);
    // Bits that the alignment would cut anyway make room for the nudge.
    const float c = as_float(as_word(sum_) & ~0U << (23 - rule.alignment_bits));
    // Beside an infinity or a NaN the exponent wraps around, to that of a harmless number.
    const unsigned base = as_word(power_of_two(top + 23 - rule.alignment_bits)) + (1U << 22);
    sum_ = __fmaf_rd(c, 1 + 0x1p-23F, as_float(base + negatives_ + (c < 0 ? 1 : 0)));
  }

  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool /*ends_block*/, bool& /*doubt*/, ForEach for_each) {
    // The sum is still in the base's binade. Any finite base suits an infinity.
    for_each([](FloatChain& chain) {
      chain.sum_ -=
          as_float(__viaddmin_u32(as_word(chain.sum_) & as_word(float_infinity), 1U << 22, 0x7F000000));
    });
    narrow(rule, for_each);
  }

 private:
  unsigned negatives_;
};

/// A product is exact in f32. Scaled to its group's grid, it converts to an integer, which cuts it toward
/// zero. Beside those integers runs an ordinary sum, which shows the infinities and the NaNs.
class IntegerSum : public FloatAccumulator {
 public:
  __device__ void meet_values(float a, float b) {
    const float product = a * b;
    units_ += static_cast<unsigned>(__float2int_rz(product * scale_));
    sum_ += product;
  }

 protected:
  /// From this tag on, a grid of up to 34 bits is among the normal floats.
  static constexpr int least_tag = -90;

  /// `top` if it is in range. It may also be that of no terms.
  __device__ static int checked(int top, bool& doubt) {
    const int held = std::min(std::max(top, +least_tag), +greatest_tag);
    doubt_if(doubt, held != top && top != no_tag);
    return held;
  }

  /// Sets every finite sum to its `units_` times its `scale_`, rounded to the accumulator's format.
  template <class ForEach>
  __device__ static void round_units(const FastRule& rule, ForEach for_each) {
    const auto convert_all = [&](auto convert) {
      for_each([&](IntegerSum& chain) {
        const float value = convert(static_cast<int>(chain.units_)) * chain.scale_;
        chain.sum_ = is_finite(chain.sum_) ? value : chain.sum_;
      });
    };
    if (rule.truncates) {
      convert_all([](int units) { return __int2float_rz(units); });
    } else if (rule.fraction_bits == 23) {
      convert_all([](int units) { return __int2float_rn(units); });
    } else {
      // To odd, which the narrower rounding cannot tell from the exact sum.
      convert_all([](int units) {
        const float down = __int2float_rd(units);
        return (as_word(down) & 1) != 0 ? down : __int2float_ru(units);
      });
    }
    narrow(rule, for_each);
  }

  float scale_;
  unsigned units_;  ///< It may wrap around on the way.
};

class IntegerChain : public IntegerSum {
 public:
  __device__ void start(const FastRule& /*rule*/, float c, bool& /*doubt*/) { sum_ = c; }

  __device__ void open(const FastRule& rule, bool& doubt) {
    const int top = std::max(tag_of_products(), sum_ != 0 && is_finite(sum_) ? tag_of_addend(rule) : +no_tag);
    scale_ = power_of_two(rule.alignment_bits - std::max(checked(top, doubt), rule.exponent_floor));
    units_ = static_cast<unsigned>(__float2int_rz(sum_ * scale_));
  }

  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool /*ends_block*/, bool& doubt, ForEach for_each) {
    for_each([&](IntegerChain& chain) {
      const float estimate = fabsf(chain.sum_ * chain.scale_);
      doubt_if(doubt, estimate > 0x1.FCp30F && estimate < float_infinity);
      chain.scale_ = as_float(0x7F000000 - as_word(chain.scale_));  // Its reciprocal.
    });
    round_units(rule, for_each);
  }
};

class StagedChain : public IntegerSum {
 public:
  __device__ void start(const FastRule& /*rule*/, float c, bool& /*doubt*/) {
    sum_ = c;
    start_block();
  }

  __device__ void open(const FastRule& rule, bool& doubt) {
    group_top_ = tag_of_products();
    scale_ = power_of_two(rule.alignment_bits - checked(group_top_, doubt));
    units_ = 0;
  }

  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool ends_block, bool& doubt, ForEach for_each) {
    for_each([&](StagedChain& chain) { chain.merge(rule.staged); });
    if (!ends_block) return;
    for_each([&](StagedChain& chain) { chain.meet_addend(rule.staged, doubt); });
    round_units(rule, for_each);
    for_each([](StagedChain& chain) { chain.start_block(); });
  }

 private:
  __device__ void start_block() {
    c_ = is_finite(sum_) ? sum_ : 0;
    products_ = 0;
    top_ = no_tag;
  }

  __device__ void merge(const Staged& staged) {
    const int top = std::max(top_, group_top_);
    const auto group = static_cast<int>(units_ << (staged.merge_bits - staged.product_bits));
    products_ = static_cast<int>(static_cast<unsigned>(products_ >> std::min(top - top_, 31)) +
                                 static_cast<unsigned>(group >> std::min(top - group_top_, 31)));
    top_ = top;
  }

  /// Leaves the block's sum in `units_`, rounded to odd, and their worth in `scale_`.
  __device__ void meet_addend(const Staged& staged, bool& doubt) {
    const int c_tag = std::max(exponent_of(c_), -126);
    const int top = checked(std::max(top_, c_ != 0 ? c_tag : +no_tag), doubt);
    const bool is_dropped = top - c_tag > staged.addend_cutoff.value_or(1000);
    const int addend = is_dropped ? 0 : __float2int_rd(__fmul_rd(c_, power_of_two(staged.addend_bits - top)));
    std::int64_t total = std::int64_t{products_} << (staged.sum_bits - staged.merge_bits) >>
                         std::min(std::max(top - top_, 0), 63);
    total += std::int64_t{addend} << (staged.sum_bits - staged.addend_bits);

    const int lead = 63 - __clzll(total < 0 ? -total : total);
    total &= ~std::int64_t{0} << std::max(lead - staged.normalised_bits.value_or(64), 0);
    const int dropped = std::max(lead - 28, 0);
    units_ = static_cast<unsigned>(total >> dropped) |
             ((static_cast<unsigned>(total) & ~(~0U << dropped)) != 0 ? 1 : 0);
    scale_ = power_of_two(top - staged.sum_bits + dropped);
  }

  float c_;
  int group_top_;
  int top_;       ///< Among the block's groups so far.
  int products_;  ///< Their sum, in units `merge_bits` below that.
};

}  // namespace tcnum::detail::cuda
