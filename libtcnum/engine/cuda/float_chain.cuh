// Chains whose accumulator is a float. None of them uses an FP64 instruction.
#pragma once

#include "engine/cuda/chunks.cuh"
#include "engine/cuda/doubt.cuh"

namespace tcnum::detail::cuda {

__device__ inline bool is_finite(float x) { return fabsf(x) < float_infinity; }

class FloatAccumulator {
 public:
  using Value = float;

  __device__ float value() const { return sum_; }
  __device__ void meet_tags(unsigned a, unsigned b) { tags_ = __viaddmax_s16x2(a, b, tags_); }

 protected:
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
  static constexpr FastMethod method = FastMethod::floats;

  __device__ void start(const FastRule& rule, float c, Doubt& doubt) {
    // Bits that the alignment would cut anyway make room for the nudge. The first addition makes a NaN quiet,
    // so that it survives that. The second keeps -0 from counting as a negative term.
    sum_ = as_float(as_word(c + 0.0F) & ~0U << (23 - rule.alignment_bits)) + 0.0F;
    doubt.raise_if(is_finite(c) && exponent_of(c) >= greatest_float_tag);
  }

  __device__ void forget_tags(const FastRule& rule) {
    tags_ = float_tag_word(rule.exponent_floor);
    negatives_ = 0;
  }

  __device__ void meet_signs(unsigned a, unsigned b) { negatives_ += __popc(a & b); }
  __device__ void meet_values(float a, float b) { sum_ = __fmaf_rd(a, b, sum_); }

  __device__ void open(const FastRule& rule, Doubt& /*doubt*/) {
    constexpr unsigned field = as_word(float_infinity);
    // A zero or a subnormal wraps around to no tag. The floor is at least a subnormal's.
    const unsigned addend =
        __viaddmax_u32(as_word(sum_) & field, 0 - (1U << 23), float_tag_word(rule.least_addend_tag));
    const int top =
        __vimax3_s32(static_cast<int>(tags_), static_cast<int>(tags_ << 16), static_cast<int>(addend));
    // Beside an infinity or a NaN the exponent wraps around, to that of a harmless number.
    const unsigned base = (static_cast<unsigned>(top) & field) +
                          (static_cast<unsigned>(24 - rule.alignment_bits) << 23 | 1U << 22);
    sum_ = __fmaf_rd(sum_, 1 + 0x1p-23F, as_float(base + negatives_ + (as_word(sum_) >> 31)));
  }

  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool /*ends_block*/, Doubt& /*doubt*/,
                               ForEach for_each) {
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
/// zero.
class IntegerSum : public FloatAccumulator {
 public:
  __device__ void forget_tags(const FastRule& /*rule*/) { tags_ = 0; }
  __device__ void meet_values(float a, float b) {
    units_ += static_cast<unsigned>(__float2int_rz(a * b * scale_));
  }
  /// Adds the product to an ordinary sum too, which shows the infinities and the NaNs. Products that are
  /// finite may be left out, unless the rule says otherwise.
  __device__ void estimate(float a, float b) { sum_ = std::fma(a, b, sum_); }

 protected:
  __device__ int tag_of_products() const {
    return (std::max(static_cast<int>(tags_), static_cast<int>(tags_ << 16)) >> 20) + no_tag;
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
  static constexpr FastMethod method = FastMethod::integers;

  __device__ void start(const FastRule& /*rule*/, float c, Doubt& doubt) {
    sum_ = c;
    doubt.raise_if(c != 0 && exponent_of(c) == -127);  // No later sum is a subnormal float.
  }

  __device__ void open(const FastRule& rule, Doubt& doubt) {
    const unsigned field = as_word(sum_) << 1 >> 24;
    int top = tag_of_products();
    if (field - 1 < 254) top = __vimax3_s32(top, static_cast<int>(field) - 127, rule.least_addend_tag);
    doubt.watch(top);
    scale_ =
        power_of_two(rule.alignment_bits - std::max(top, std::max(rule.exponent_floor, +least_float_tag)));
    units_ = static_cast<unsigned>(__float2int_rz(sum_ * scale_));
  }

  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool /*ends_block*/, Doubt& doubt, ForEach for_each) {
    float largest = 0;
    for_each([&](IntegerChain& chain) { largest = fmaxf(largest, chain.size()); });
    if (largest >= rule.least_wrapped)
      for_each([&](IntegerChain& chain) { doubt.raise_if(chain.may_have_wrapped(rule)); });
    // The scale becomes its reciprocal.
    for_each([](IntegerChain& chain) { chain.scale_ = as_float(0x7F000000 - as_word(chain.scale_)); });
    round_units(rule, for_each);
  }

 private:
  __device__ float size() const { return fabsf(__int2float_rz(static_cast<int>(units_))); }

  __device__ bool may_have_wrapped(const FastRule& rule) const {
    return is_finite(sum_) &&
           (rule.least_wrapped > 0 ? size() >= rule.least_wrapped : fabsf(sum_ * scale_) > 0x1.FCp30F);
  }
};

class StagedChain : public IntegerSum {
 public:
  static constexpr FastMethod method = FastMethod::staged;

  __device__ void start(const FastRule& /*rule*/, float c, Doubt& /*doubt*/) {
    sum_ = c;
    start_block();
  }

  __device__ void open(const FastRule& rule, Doubt& doubt) {
    group_top_ = tag_of_products();
    doubt.watch(group_top_);
    scale_ = power_of_two(rule.alignment_bits - std::max(group_top_, +least_float_tag));
    units_ = 0;
  }

  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool ends_block, Doubt& doubt, ForEach for_each) {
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
  __device__ void meet_addend(const Staged& staged, Doubt& doubt) {
    const int c_tag = std::max(exponent_of(c_), -126);
    doubt.watch(std::max(top_, c_ != 0 ? c_tag : +no_tag));
    const int top = __vimax3_s32(top_, c_tag, least_float_tag);
    const bool is_dropped = top - c_tag > staged.addend_cutoff.value_or(1000);
    const int addend = is_dropped ? 0 : __float2int_rd(__fmul_rd(c_, power_of_two(staged.addend_bits - top)));
    std::int64_t total =
        std::int64_t{products_} << (staged.sum_bits - staged.merge_bits) >> std::min(top - top_, 63);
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
