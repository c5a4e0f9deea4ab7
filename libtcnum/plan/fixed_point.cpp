#include "plan/fixed_point.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "format/carrier.hpp"
#include "support/float_environment.hpp"
#include "support/integers.hpp"
#include "support/progress.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

using Exponent = std::int16_t;

constexpr Index run_of_estimate = 64;
constexpr Exponent exponent_of_zero = -8192;
/// No output has a wider span unless its estimate comes from a zero.
constexpr int widest_span = 4500;

/// As frexp gives it.
Exponent exponent_for_estimate(double x) {
  if (std::isnormal(x)) return static_cast<Exponent>((std::bit_cast<Code>(x) >> 52 & 0x7FF) - 1022);
  return x == 0 || !std::isfinite(x) ? exponent_of_zero : static_cast<Exponent>(std::ilogb(x) + 1);
}

/// The largest and the least exponent in each run of k, for each row of a matrix.
struct RunExponents {
  RunExponents(const MatrixView& matrix, Index batch)
      : lines(matrix.shape.rows),
        runs(divide_up(matrix.shape.columns, run_of_estimate)),
        largest(runs * lines),
        least(runs * lines),
        peaks(lines, exponent_of_zero) {
    const Carrier carrier(matrix.format);
    for (Index run = 0; run < runs; ++run) {
      const Index begin = run * run_of_estimate;
      const Index length = std::min(run_of_estimate, matrix.shape.columns - begin);
      checkpoint(lines * length);
      for (Index line = 0; line < lines; ++line) {
        double high = 0;
        double low = HUGE_VAL;
        read_row(matrix, {matrix.shape.batches == 1 ? 0 : batch, line, begin}, length, [&](Index, Code code) {
          const double size = std::fabs(carrier.widen(code));
          is_finite &= std::isfinite(size);
          high = std::max(high, size);
          low = std::min(low, size);
        });
        largest[run * lines + line] = exponent_for_estimate(high);
        least[run * lines + line] = exponent_for_estimate(low);
        peaks[line] = std::max(peaks[line], largest[run * lines + line]);
      }
    }
  }

  Index lines;
  Index runs;
  std::vector<Exponent> largest;  ///< By run, then by line.
  std::vector<Exponent> least;
  std::vector<Exponent> peaks;  ///< Of each whole line.
  bool is_finite = true;
};

/// The most by which an output's largest product may lie below the product of its lines' largest elements.
int span_of(const RunExponents& a, const RunExponents& b) {
  int span = 0;
  std::vector<Exponent> estimates(b.lines);
  for (Index i = 0; i < a.lines; ++i) {
    checkpoint(a.runs * b.lines);
    std::ranges::fill(estimates, 2 * exponent_of_zero);
    vectorised([&, columns = b.lines] {
      for (Index run = 0; run < a.runs; ++run) {
        const Exponent high = a.largest[run * a.lines + i];
        const Exponent low = a.least[run * a.lines + i];
        for (Index j = 0, n = run * columns; j < columns; ++j, ++n) {
          const Exponent sure =
              std::max(static_cast<Exponent>(high + b.least[n]), static_cast<Exponent>(low + b.largest[n]));
          estimates[j] = std::max(estimates[j], sure);
        }
      }
      for (Index j = 0; j < columns; ++j) span = std::max(span, a.peaks[i] + b.peaks[j] - estimates[j]);
    });
  }
  return span;
}

std::optional<int> count_bits(std::span<const MatrixView> a_parts, std::span<const MatrixView> b_parts,
                              int given) {
  int span = 0;
  const bool is_empty = a_parts[0].shape.size() == 0 || b_parts[0].shape.size() == 0;
  const Index batches = is_empty ? 0 : std::max(a_parts[0].shape.batches, b_parts[0].shape.batches);
  for (Index batch = 0; batch < batches; ++batch) {
    std::vector<RunExponents> a;
    std::vector<RunExponents> b;
    for (const MatrixView& part : a_parts) a.emplace_back(part, batch);
    for (const MatrixView& part : b_parts) b.emplace_back(part.transposed(), batch);
    for (const RunExponents& rows : a) {
      for (const RunExponents& columns : b) {
        if (!rows.is_finite || !columns.is_finite) return std::nullopt;
        if (given == 0) span = std::max(span, span_of(rows, columns));
      }
    }
  }
  if (span > widest_span) return std::nullopt;
  return given > 0 ? given : 54 + span;
}

MantissaChoice choose_for_parts(std::span<const MatrixView> a_parts, std::span<const MatrixView> b_parts,
                                Schedule schedule) {
  const FloatEnvironment environment;
  const int given = schedule.mantissa_bits;
  const std::optional<int> bits = count_bits(a_parts, b_parts, given);
  const bool is_emulated = bits && (given > 0 || *bits <= fixed_point::most_dynamic_bits);
  schedule.mantissa_bits = is_emulated ? *bits : 0;
  if (!is_emulated) schedule.multiword.reset();
  return {bits, schedule};
}

}  // namespace

MantissaChoice choose_mantissa(const Operands& operands, const Schedule& schedule) {
  return choose_for_parts({&operands.a, 1}, {&operands.b, 1}, schedule);
}

MantissaChoice choose_mantissa(const ComplexOperands& operands, const Schedule& schedule) {
  return choose_for_parts(std::array{operands.a.real, operands.a.imag},
                          std::array{operands.b.real, operands.b.imag}, schedule);
}

const Unit& fp64_unit() {
  static const Unit unit = [] {
    Unit chain = fma_chain(f64, f64);
    chain.k = 4;
    return chain;
  }();
  return unit;
}

}  // namespace tcnum::detail
