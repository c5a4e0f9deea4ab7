// The schemes whose words are integers. Each row of A and column of B is scaled by a power of two of its own.
#include <algorithm>
#include <cmath>

#include "ops/multiword/engine.hpp"
#include "ops/multiword/remainders.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// What each line was divided by. It is unset for a line with an infinity or a NaN, whose outputs are NaN.
using LineExponents = std::vector<std::optional<int>>;

/// For magnitudes below 2^51. Unlike std::rint, it is vectorised.
constexpr double nearest_integer(double x) { return x + 0x1.8p52 - 0x1.8p52; }

/// Scales a line so that its largest magnitude is from 1/2 to below 1. One that is not finite becomes zeros.
std::optional<int> normalise_line(std::span<double> line) {
  if (!std::ranges::all_of(line, [](double x) { return std::isfinite(x); })) {
    std::ranges::fill(line, 0.0);
    return std::nullopt;
  }
  double largest = 0;
  for (const double x : line) largest = std::max(largest, std::fabs(x));
  int exponent = 0;
  std::frexp(largest, &exponent);
  for (double& x : line) x = std::ldexp(x, -exponent);
  return exponent;
}

/// Scales a line so that its norm is at most `norm` and over half of that, and cuts it toward zero to
/// integers.
std::optional<int> make_line_whole(std::span<double> line, double norm) {
  const std::optional<int> exponent = normalise_line(line);
  double squares = 0;
  for (const double x : line) squares += x * x;
  if (squares == 0) return exponent;
  const int shift = std::ilogb(norm / std::sqrt(squares));
  const double factor = std::ldexp(1.0, shift);
  for (double& x : line) x = std::trunc(x * factor);
  return *exponent - shift;
}

/// From -modulus / 2 to below modulus / 2, for any integer of up to 100 bits.
double centred_residue(double x, double modulus) {
  for (int pass = 0; pass < 2; ++pass) x = std::fma(-std::rint(x / modulus), modulus, x);
  return 2 * x == modulus ? -x : x;
}

/// Cuts lines of fractions into digits, toward zero and the most significant first. This uses them up.
std::vector<Matrix> cut_into_digits(std::span<double> fractions, Index lines, const Format& format, int count,
                                    int bits) {
  const Index size = std::ssize(fractions);
  std::vector<Matrix> digits(count, Matrix(format, {1, lines, size / lines}));
  const Carrier carrier(format);
  const double base = std::ldexp(1.0, bits);
  const Code mask = low_bits(format.bits());
  for (Matrix& word : digits) {
    write_row(word.mutable_view(), {}, size, [&, is_integer = format.is_integer()](Index n) {
      const auto digit = static_cast<std::int64_t>(fractions[n] * base);
      fractions[n] = fractions[n] * base - static_cast<double>(digit);
      return is_integer ? static_cast<Code>(digit) & mask : carrier.narrow(static_cast<double>(digit));
    });
  }
  return digits;
}

/// Adds `value_at` each place of the tile, once its row's and column's scales are undone.
void add_unscaled(const Tile& tile, const LineExponents& rows, const LineExponents& columns, double* sums,
                  const auto& value_at) {
  for (Index i = 0; i < tile.rows; ++i) {
    for (Index j = 0; j < tile.columns; ++j) {
      const Index n = i * tile.stride + j;
      const double value = rows[i] && columns[j] ? std::ldexp(value_at(n), *rows[i] + *columns[j]) : NAN;
      // A chain's first value keeps its sign if it underflows.
      sums[n] = std::bit_cast<Code>(sums[n]) == 0 ? value : sums[n] + value;
    }
  }
}

}  // namespace

/// Adds `factor` times the pairs' products, which share chains that are short enough to lose nothing.
void MultiwordEngine::add_exactly(const Words& words, std::span<const WordPair> pairs, double factor,
                                  double* sums) {
  const Index run = plan_.integers.run / std::ssize(pairs);
  const Index size = tile_.size();
  for (Index begin = 0; begin < segment_.length; begin += run) {
    const Index length = std::min(run, segment_.length - begin);
    double* const part = zeros(0);
    for (const WordPair& pair : pairs)
      advance(words.a[pair.a], words.b[pair.b], {begin, length, round_up(length, plan_.unit.k)}, part);
    vectorised([=] {
      for (Index n = 0; n < size; ++n) sums[n] += nearest_integer(part[n]) * factor;
    });
  }
}

void MultiwordEngine::add_digits(double* sums) {
  const int bits = plan_.integers.bits;
  LineExponents rows;
  LineExponents columns;
  const auto cut = [&](Side side, LineExponents& exponents) {
    Lines lines = read_lines(side);
    for (Index n = 0; n < lines.count; ++n) exponents.push_back(normalise_line(lines[n]));
    return cut_into_digits(lines.values, lines.count, word_format(side), plan_.words, bits);
  };
  const Words words{cut(Side::a, rows), cut(Side::b, columns)};

  double* const total = zeros(1);
  for (std::span pairs(plan_.pairs); !pairs.empty();) {
    const int weight = pairs.front().weight();
    const Index sharing =
        plan_.scheme == MultiwordScheme::inside ? std::ranges::count(pairs, weight, &WordPair::weight) : 1;
    add_exactly(words, pairs.first(sharing), std::ldexp(1.0, -(weight + 2) * bits), total);
    pairs = pairs.subspan(sharing);
  }
  add_unscaled(tile_, rows, columns, sums, [&](Index n) { return total[n]; });
}

void MultiwordEngine::add_residues(double* sums) {
  const double norm = plan_.largest_norm();
  LineExponents rows;
  LineExponents columns;
  Lines a = read_lines(Side::a);
  Lines b = read_lines(Side::b);
  for (Index n = 0; n < a.count; ++n) rows.push_back(make_line_whole(a[n], norm));
  for (Index n = 0; n < b.count; ++n) columns.push_back(make_line_whole(b[n], norm));

  // A unit that cannot take a whole residue takes it in digits.
  const int bits = plan_.integers.bits;
  const int digits = plan_.pairs.back().a + 1;
  const auto cut = [&](const Lines& lines, Side side, double modulus) {
    std::vector<double> residues(lines.values.size());
    const double to_fraction = std::ldexp(1.0, -digits * bits);
    vectorised([&] {
      for (std::size_t n = 0; n < residues.size(); ++n)
        residues[n] = centred_residue(lines.values[n], modulus) * to_fraction;
    });
    return cut_into_digits(residues, lines.count, word_format(side), digits, bits);
  };

  const Remainders remainders(plan_.moduli);
  const std::array limbs{zeros(2), zeros(3), zeros(4), zeros(5)};
  const Index size = tile_.size();
  for (std::size_t m = 0; m < plan_.moduli.size(); ++m) {
    const double modulus = plan_.moduli[m];
    const Words words{cut(a, Side::a, modulus), cut(b, Side::b, modulus)};
    double* const product = zeros(1);
    for (const WordPair& pair : plan_.pairs)
      add_exactly(words, {&pair, 1}, std::ldexp(1.0, (2 * digits - 2 - pair.weight()) * bits), product);
    vectorised([=, weight = remainders.weight(m)] {
      for (Index n = 0; n < size; ++n) product[n] -= nearest_integer(product[n] * (1 / modulus)) * modulus;
      for (std::size_t limb = 0; limb < limbs.size(); ++limb) {
        for (Index n = 0; n < size; ++n) limbs[limb][n] += product[n] * weight[limb];
      }
    });
  }
  add_unscaled(tile_, rows, columns, sums, [&](Index n) {
    return remainders.reduce({limbs[0][n], limbs[1][n], limbs[2][n], limbs[3][n]});
  });
}

}  // namespace tcnum::detail
