// The Chinese remainder theorem in pairs of doubles, as GEMMul8 has it, for up to 20 moduli of at most 256.
#pragma once

#include <array>
#include <span>

namespace tcnum::detail {

/// About high + low.
struct TwoDoubles {
  double high = 0;
  double low = 0;
};

/// With P the moduli's product, an integer is the sum of its residues times their weights, less a multiple of
/// P.
class Remainders {
 public:
  explicit Remainders(std::span<const int> moduli);

  /// It is 1 modulo the n-th modulus, and 0 modulo the others. With over 6 moduli, the high parts are so
  /// short that their sum is exact.
  const TwoDoubles& weight(std::size_t n) const { return weights_[n]; }

  /// About the integer nearest to zero that differs from `sum` by a multiple of P.
  double reduce(const TwoDoubles& sum) const;

 private:
  TwoDoubles product_;
  double reciprocal_;
  std::array<TwoDoubles, 20> weights_{};
};

}  // namespace tcnum::detail
