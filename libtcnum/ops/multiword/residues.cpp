// The schemes whose words are residues, in GEMMul8's steps.
#include "ops/multiword/engine.hpp"
#include "ops/multiword/remainders.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// From -modulus / 2 to below modulus / 2, for any integer of up to 100 bits.
double centred_residue(double x, double modulus) {
  for (int pass = 0; pass < 2; ++pass) x = std::fma(-std::rint(x / modulus), modulus, x);
  return 2 * x == modulus ? -x : x;
}

}  // namespace

void MultiwordEngine::add_residues(double* sums) {
  const auto whole_lines = [&](Side side, LineExponents& exponents) {
    Lines lines = read_lines(side);
    const std::vector<int>* const accurate =
        plan_.scheme == MultiwordScheme::ozaki2_accurate
            ? &accurate_shifts_.of(*inputs_, plan_, side, tile_, segment_)
            : nullptr;
    for (Index n = 0; n < lines.count; ++n) {
      const std::optional<double> peak = peak_of(lines[n]);
      const int shift = accurate != nullptr ? (*accurate)[n] : fast_shift(lines[n], peak.value_or(0), plan_);
      make_whole(lines[n], shift);
      exponents.push_back(peak ? std::optional(-shift) : std::nullopt);
    }
    return lines;
  };
  LineExponents rows;
  LineExponents columns;
  const Lines a = whole_lines(Side::a, rows);
  const Lines b = whole_lines(Side::b, columns);

  // A unit that cannot take a whole residue takes it in digits.
  const int bits = plan_.integers.bits;
  const int digits = plan_.pairs.back().a + 1;
  const auto cut = [&](Lines lines, Side side, double modulus) {
    vectorised([&, to_fraction = std::ldexp(1.0, -digits * bits)] {
      for (double& x : lines.values) x = centred_residue(x, modulus) * to_fraction;
    });
    return cut_into_digits(lines, word_format(side), digits, bits);
  };

  const Remainders remainders(plan_.moduli);
  double* const high = zeros(2);
  double* const low = zeros(3);
  const Index size = tile_.size();
  for (std::size_t m = 0; m < plan_.moduli.size(); ++m) {
    const double modulus = plan_.moduli[m];
    const Words words{cut(a, Side::a, modulus), cut(b, Side::b, modulus)};
    double* const product = zeros(1);
    for (const WordPair& pair : plan_.pairs)
      add_exactly(words, {&pair, 1}, std::ldexp(1.0, (2 * digits - 2 - pair.weight()) * bits), product);
    vectorised([=, weight = remainders.weight(m)] {
      for (Index n = 0; n < size; ++n) {
        const double residue = centred_residue(product[n], modulus);
        high[n] = std::fma(weight.high, residue, high[n]);
        low[n] = std::fma(weight.low, residue, low[n]);
      }
    });
  }
  add_unscaled(tile_, rows, columns, sums, [&](Index n, int row, int column) {
    return std::ldexp(remainders.reduce({high[n], low[n]}), row + column);
  });
}

}  // namespace tcnum::detail
