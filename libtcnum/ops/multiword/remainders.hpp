// The Chinese remainder theorem, for up to 20 moduli of at most 256.
#pragma once

#include <array>
#include <span>

namespace tcnum::detail {

/// An integer as the sum of limbs[n] * 2^(40 n). A double holds a limb with room for sums of small multiples.
using Limbs = std::array<double, 4>;

/// With P the moduli's product, an integer is the sum of its residues times their weights, less a multiple of
/// P.
class Remainders {
 public:
  explicit Remainders(std::span<const int> moduli);

  /// It is 1 modulo the n-th modulus, and 0 modulo the others.
  const Limbs& weight(std::size_t n) const { return weights_[n]; }

  /// The integer nearest to zero that differs from `sum` by a multiple of P, rounded to nearest even. It must
  /// not be close to P / 2.
  double reduce(const Limbs& sum) const;

 private:
  Limbs product_;
  std::array<Limbs, 20> weights_{};
};

}  // namespace tcnum::detail
