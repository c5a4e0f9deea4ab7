// A fused block in one double-precision multiply-add for each product.
//
// The sum starts from a base whose last place is the block's quantum, 2^(E - F). A multiply-add rounded down
// then adds exactly floor(a b), in quanta. The unit wants a b cut toward zero. So every a, and c, is nudged a
// hair away from zero: that changes no positive term's floor, and puts every negative term's floor exactly
// one quantum below its cut. The sum starts one quantum higher for each negative term.
//
// While the FP64 units sum one block, the integer units look ahead: they find the next one's largest tag, two
// products at a time, and count its negative products from masks of signs. Infinities and NaNs run through
// the doubles as they run through the unit.
#pragma once

#include "engine/cuda/doubt.cuh"
#include "engine/cuda/fast.hpp"

namespace tcnum::detail::cuda {

__device__ inline unsigned high_word(double x) { return static_cast<unsigned>(__double2hiint(x)); }

__device__ inline double from_words(unsigned high, unsigned low) {
  return __hiloint2double(static_cast<int>(high), static_cast<int>(low));
}

/// One output's chain. Between blocks its sum is the accumulator.
template <bool truncates>
class DoubleChain {
 public:
  using Value = double;
  static constexpr FastMethod method = FastMethod::doubles;

  __device__ void start(const FastRule& rule, double c, Doubt& /*doubt*/) {
    sum_ = __dadd_rn(c, 0.0);  // -0 would count as a negative term.
    tag_addend(rule);
  }

  __device__ double value() const { return sum_; }

  __device__ void forget_tags(const FastRule& rule) {
    tags_ = tag_word(rule.exponent_floor) | tag_word(rule.exponent_floor) >> 16;
    negatives_ = 0;
  }

  __device__ void meet_tags(unsigned a, unsigned b) { tags_ = __viaddmax_s16x2(a, b, tags_); }
  __device__ void meet_signs(unsigned a, unsigned b) { negatives_ += __popc(a & b); }
  __device__ void meet_values(double a, double b) { sum_ = __fma_rd(a, b, sum_); }

  /// Makes the accumulator the first term of the block whose tags and signs were met.
  __device__ void open(const FastRule& rule, Doubt& /*doubt*/) {
    const int top =
        __vimax3_s32(static_cast<int>(tags_), static_cast<int>(tags_ << 16), static_cast<int>(addend_tag_));
    // The base lies in the middle of the binade whose last place is the quantum.
    const unsigned base =
        (static_cast<unsigned>(top) & exponent_field) +
        (high_word_of_power(f64.fraction_bits - rule.alignment_bits) - tag_word(0) + exponent_unit / 2);
    sum_ = __fma_rd(sum_, 1 + 0x1p-52, from_words(base, negatives_ + (high_word(sum_) >> 31)));
  }

  /// Ends the block of every chain that `for_each` visits.
  template <class ForEach>
  __device__ static void close(const FastRule& rule, bool /*ends_block*/, Doubt& /*doubt*/,
                               ForEach for_each) {
    // A zero's word counts for neither: it is large if unsigned, and negative if signed.
    unsigned least = ~0U;
    int greatest = 0;
    for_each([&](DoubleChain& chain) {
      const unsigned word = chain.take_off_base();
      least = std::min(least, word);
      greatest = std::max(greatest, static_cast<int>(word));
    });
    const bool may_overflow = greatest >= static_cast<int>(tag_word(rule.greatest_exponent));
    if (truncates && !may_overflow &&
        least >= tag_word(std::max(rule.least_exponent, rule.least_addend_tag))) {
      for_each([&](DoubleChain& chain) { chain.cut(rule); });
      return;
    }
    for_each([&](DoubleChain& chain) { chain.round(rule); });
    if (may_overflow) for_each([&](DoubleChain& chain) { chain.overflow(rule); });
  }

 private:
  /// Leaves the block's exact sum, and returns its exponent as a tag's word.
  __device__ unsigned take_off_base() {
    // The sum is still in the base's binade, which saves keeping the base. Any finite one suits an infinity.
    const unsigned base =
        __viaddmin_u32(high_word(sum_) & exponent_field, exponent_unit / 2, high_word_of_power(f64.bias));
    sum_ = __dsub_rn(sum_, from_words(base, 0));
    addend_tag_ = (high_word(sum_) & exponent_field) - exponent_unit;
    return addend_tag_;
  }

  /// Rounds a zero, or a sum in the normal range, toward zero.
  __device__ void cut(const FastRule& rule) {
    sum_ = std::bit_cast<double>(std::bit_cast<Code>(sum_) & ~Code{0}
                                                                 << (f64.fraction_bits - rule.fraction_bits));
  }

  /// Rounds any sum, by adding and taking off a power of two whose last place is the result's. Too large a
  /// result is left for overflow().
  __device__ void round(const FastRule& rule) {
    const int lift = f64.fraction_bits - rule.fraction_bits;
    const int power = __viaddmax_s32(static_cast<int>(high_word(sum_) & exponent_field),
                                     lift * static_cast<int>(exponent_unit),
                                     static_cast<int>(high_word_of_power(rule.least_exponent + lift)));
    const double shift = from_words(static_cast<unsigned>(power) | (high_word(sum_) & sign_bit), 0);
    sum_ = __dsub_rn(truncates ? __dadd_rz(sum_, shift) : __dadd_rn(sum_, shift), shift);
    tag_addend(rule);
  }

  __device__ void overflow(const FastRule& rule) {
    if (fabs(sum_) > rule.largest) sum_ = from_words((high_word(sum_) & sign_bit) | exponent_field, 0);
  }

  __device__ void tag_addend(const FastRule& rule) {
    addend_tag_ =
        __viaddmax_u32(high_word(sum_) & exponent_field, 0 - exponent_unit, tag_word(rule.least_addend_tag));
  }

  double sum_;
  // Of the next block.
  unsigned addend_tag_;
  unsigned tags_;  ///< The largest so far, for even and for odd k.
  unsigned negatives_;
};

}  // namespace tcnum::detail::cuda
