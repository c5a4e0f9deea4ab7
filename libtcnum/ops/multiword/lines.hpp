// Rows of A or columns of B, which the schemes scale and cut.
#pragma once

#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "engine/engine.hpp"
#include "plan/problem.hpp"
#include "tcnum/operands.hpp"

namespace tcnum::detail {

/// A segment's part of some rows of A, or columns of B, with a line for each.
struct Lines {
  Lines(const Inputs& inputs, Side side, Index batch, Index first, Index line_count, const Segment& segment);

  std::span<double> operator[](Index line) { return std::span(values).subspan(line * length, length); }
  MatrixView matrix() const { return view(values.data(), count, length); }

  Index count;
  Index length;
  std::vector<double> values;
};

/// The largest magnitude of a line. One with an infinity or a NaN has none, and becomes zeros.
std::optional<double> peak_of(std::span<double> line);

/// Multiplies a line by 2^`exponent`.
void shift_line(std::span<double> line, int exponent);

/// Cuts lines of fractions into digits, toward zero and the most significant first. This uses them up.
std::vector<Matrix> cut_into_digits(Lines& fractions, const Format& format, int count, int bits);

/// Cuts lines of fractions below 127/128 toward zero, and writes them in `count` digits from -128 to 127. The
/// first counts in units of 2^-7. Each line is first divided by 2 to its exponent.
std::vector<Matrix> cut_into_bytes(Lines& lines, std::span<const std::optional<int>> exponents,
                                   const Format& format, int count);

/// For magnitudes below 2^51. Unlike std::rint, it is vectorised.
constexpr double nearest_integer(double x) { return x + 0x1.8p52 - 0x1.8p52; }

/// The power of two that each line was divided by. It is unset for one that is not finite.
using LineExponents = std::vector<std::optional<int>>;

/// Adds `unscale(place, row's exponent, column's exponent)` to each sum of the tile, or else a NaN.
void add_unscaled(const Tile& tile, const LineExponents& rows, const LineExponents& columns, double* sums,
                  const auto& unscale) {
  for (Index i = 0; i < tile.rows; ++i) {
    for (Index j = 0; j < tile.columns; ++j) {
      const Index n = i * tile.stride + j;
      const double value = rows[i] && columns[j] ? unscale(n, *rows[i], *columns[j]) : NAN;
      // A chain's first value keeps its sign if it underflows.
      sums[n] = std::bit_cast<Code>(sums[n]) == 0 ? value : sums[n] + value;
    }
  }
}

}  // namespace tcnum::detail
