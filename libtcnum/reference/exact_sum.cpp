#include "reference/exact_sum.hpp"

#include "format/arithmetic.hpp"

namespace tcnum::detail {

void ExactSum::cover(int from, int to) {
  if (begin_ == end_) begin_ = end_ = from;
  while (begin_ > from) digits_[--begin_] = 0;
  while (end_ < to) digits_[end_++] = 0;
}

void ExactSum::add(const Number& finite_term) {
  if (finite_term.is_zero()) return;
  const int place = finite_term.exponent - least_exponent;
  int digit = place / digit_bits;
  // Two digits above the term take the carries and the sign.
  cover(digit, (lead(finite_term) - least_exponent) / digit_bits + 3);

  const std::int64_t sign = finite_term.negative ? -1 : 1;
  const int shift = place % digit_bits;
  digits_[digit] += sign * static_cast<std::uint32_t>(finite_term.significand << shift);
  for (Uint128 rest = finite_term.significand >> (digit_bits - shift); rest != 0; rest >>= digit_bits) {
    digits_[++digit] += sign * static_cast<std::uint32_t>(rest);
  }
}

bool ExactSum::propagate_carries() {
  std::int64_t carry = 0;
  for (int i = begin_; i < end_; ++i) {
    carry += digits_[i];
    digits_[i] = static_cast<std::uint32_t>(carry);
    carry >>= digit_bits;
  }
  return carry < 0;
}

Number ExactSum::take() {
  const bool negative = propagate_carries();
  if (negative) {
    for (int i = begin_; i < end_; ++i) digits_[i] = -digits_[i];
    propagate_carries();
  }
  Number sum = zero(negative);
  for (int i = end_ - 1; i >= begin_; --i) {
    const int room = std::min(digit_bits, 124 - width_of(sum.significand));
    sum.significand =
        sum.significand << room | shift_right_sticky(static_cast<Uint128>(digits_[i]), digit_bits - room);
    if (room > 0) sum.exponent = least_exponent + (i + 1) * digit_bits - room;
  }
  return sum;
}

}  // namespace tcnum::detail
