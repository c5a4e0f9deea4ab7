#include "ops/multiword/remainders.hpp"

#include <cmath>

#include "format/arithmetic.hpp"

namespace tcnum::detail {
namespace {

constexpr int limb_bits = 40;
constexpr double limb_base = 0x1p40;

Limbs multiplied(Limbs x, int factor) {
  double carry = 0;
  for (double& limb : x) {
    const double whole = limb * factor + carry;
    carry = std::floor(whole / limb_base);
    limb = whole - carry * limb_base;
  }
  return x;
}

double roughly(const Limbs& x) { return ((x[3] * limb_base + x[2]) * limb_base + x[1]) * limb_base + x[0]; }

}  // namespace

Remainders::Remainders(std::span<const int> moduli) : product_{1} {
  for (std::size_t n = 0; n < moduli.size(); ++n) {
    product_ = multiplied(product_, moduli[n]);
    Limbs others{1};
    int residue = 1;
    for (const int other : moduli) {
      if (other == moduli[n]) continue;
      others = multiplied(others, other);
      residue = residue * other % moduli[n];
    }
    int inverse = 1;
    while (inverse * residue % moduli[n] != 1) ++inverse;
    weights_[n] = multiplied(others, inverse);
  }
}

double Remainders::reduce(const Limbs& sum) const {
  const double multiple = std::rint(roughly(sum) / roughly(product_));
  const auto pair = [&](std::size_t low) {
    const auto limb = [&](std::size_t n) {
      return Int128{static_cast<std::int64_t>(sum[n] - multiple * product_[n])};
    };
    return limb(low + 1) * (Int128{1} << limb_bits) + limb(low);
  };
  constexpr Int128 half_base = Int128{1} << 2 * limb_bits;
  const Int128 high = pair(2) + (pair(0) >> 2 * limb_bits);
  const Int128 low = pair(0) & (half_base - 1);
  if (high > -(Int128{1} << 46) && high < Int128{1} << 46) return static_cast<double>(high * half_base + low);
  // To fit 128 bits it is first rounded to odd, far below a double's last place.
  return static_cast<double>(high * (half_base >> 32) + (low >> 32 | Int128{(low & 0xFFFFFFFF) != 0})) *
         0x1p32;
}

}  // namespace tcnum::detail
