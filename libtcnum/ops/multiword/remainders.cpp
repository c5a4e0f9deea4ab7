#include "ops/multiword/remainders.hpp"

#include <bit>
#include <cmath>

#include "format/arithmetic.hpp"

namespace tcnum::detail {
namespace {

/// An integer of up to 158 bits: upper * 2^32 + lower, with `lower` from 0 to below 2^32.
struct LongInteger {
  Int128 upper = 0;
  Int128 lower = 1;

  static LongInteger carried(Int128 upper, Int128 lower) {
    return {upper + (lower >> 32), lower & 0xFFFFFFFF};
  }

  LongInteger times(int factor) const { return carried(upper * factor, lower * factor); }

  /// For a whole `x` that is not negative.
  LongInteger minus(double x) const {
    return carried(upper - static_cast<Int128>(x * 0x1p-32),
                   lower - static_cast<Int128>(std::fmod(x, 0x1p32)));
  }

  double rounded() const {
    constexpr Int128 limit = Int128{1} << 90;
    if (upper > -limit && upper < limit) return static_cast<double>(upper * (Int128{1} << 32) + lower);
    // It is first rounded to odd, far below a double's last place.
    return static_cast<double>(upper | Int128{lower != 0}) * 0x1p32;
  }
};

/// The high part is a multiple of `step`, and at most the whole.
TwoDoubles cut_at_step(const LongInteger& whole, double step) {
  double high = std::floor(whole.rounded() / step) * step;
  if (whole.minus(high).upper < 0) high -= step;
  return {high, whole.minus(high).rounded()};
}

}  // namespace

Remainders::Remainders(std::span<const int> moduli) {
  LongInteger product;
  unsigned largest_residues = 0;
  for (const int modulus : moduli) {
    product = product.times(modulus);
    largest_residues += modulus / 2;
  }
  product_ = {product.rounded(), product.minus(product.rounded()).rounded()};
  const double rough = 1 / product_.high;
  reciprocal_ = std::fma(rough, std::fma(-product_.high, rough, 1) - product_.low * rough, rough);

  const int kept = 53 - static_cast<int>(std::bit_width(largest_residues - 1));
  const double step = moduli.size() <= 6 ? 1 : std::ldexp(2.0, std::ilogb(product_.high) - kept);
  for (std::size_t n = 0; n < moduli.size(); ++n) {
    LongInteger others;
    int residue = 1;
    for (const int other : moduli) {
      if (other == moduli[n]) continue;
      others = others.times(other);
      residue = residue * other % moduli[n];
    }
    int inverse = 1;
    while (inverse * residue % moduli[n] != 1) ++inverse;
    weights_[n] = cut_at_step(others.times(inverse), step);
  }
}

double Remainders::reduce(const TwoDoubles& sum) const {
  const double multiple = std::rint(reciprocal_ * sum.high);
  return std::fma(-product_.low, multiple, std::fma(-product_.high, multiple, sum.high) + sum.low);
}

}  // namespace tcnum::detail
