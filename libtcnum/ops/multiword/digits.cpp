// The schemes whose words are digits. Each row of A and column of B has a fixed-point grid of its own.
#include <algorithm>
#include <cfloat>

#include "model/schemes.hpp"
#include "ops/multiword/engine.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

/// The exponent of the power of two where a line's grid starts.
int top_of_grid(MultiwordScheme scheme, double peak) {
  int exponent = 0;
  const double fraction = std::frexp(peak, &exponent);
  if (scheme == MultiwordScheme::ozaki1) return exponent + 1;
  if (scheme != MultiwordScheme::cublas_fp64) return exponent;
  // A larger fraction could carry out of the first digit.
  return std::max(exponent + (fraction >= 127.0 / 128 ? 1 : 0), DBL_MIN_EXP - 1);
}

/// ozIMMU takes the exponent's field at its word, which halves a subnormal. A line of them has the scale 0.
void read_as_ozimmu(std::span<double> line, double peak, int top) {
  for (double& x : line) {
    if (std::fabs(x) >= DBL_MIN) {
      x = std::ldexp(x, -top);
    } else {
      x = peak < DBL_MIN ? 0 : std::ldexp(x, -top - 1);
    }
  }
}

std::vector<Matrix> digits_of(Lines lines, const MultiwordPlan& plan, const Format& format,
                              LineExponents& tops) {
  for (Index n = 0; n < lines.count; ++n) {
    const std::optional<double> peak = peak_of(lines[n]);
    const int top = top_of_grid(plan.scheme, peak.value_or(0));
    tops.push_back(peak ? std::optional(top) : std::nullopt);
    if (plan.scheme == MultiwordScheme::ozaki1) {
      read_as_ozimmu(lines[n], peak.value_or(0), top);
    } else if (plan.scheme != MultiwordScheme::cublas_fp64) {
      shift_line(lines[n], -top);
    }
  }
  return plan.scheme == MultiwordScheme::cublas_fp64
             ? cut_into_bytes(lines, tops, format, plan.words)
             : cut_into_digits(lines, format, plan.words, plan.digit_bits(lines.length));
}

}  // namespace

/// Adds `factor` times the pairs' products, which share chains that are short enough to lose nothing.
void MultiwordEngine::add_exactly(const Words& words, std::span<const WordPair> pairs, double factor,
                                  double* sums) {
  const Index size = tile_.size();
  const Index sharing = std::min(std::ssize(pairs), plan_.integers.run);
  const Index run = plan_.integers.run / sharing;
  for (Index first = 0; first < std::ssize(pairs); first += sharing) {
    for (Index begin = 0; begin < segment_.length; begin += run) {
      const Index length = std::min(run, segment_.length - begin);
      double* const part = zeros(0);
      for (const WordPair& pair : pairs.subspan(first, std::min(sharing, std::ssize(pairs) - first)))
        advance(words.a[pair.a], words.b[pair.b], {begin, length, round_up(length, plan_.unit.k)}, part);
      vectorised([=] {
        for (Index n = 0; n < size; ++n) sums[n] += nearest_integer(part[n]) * factor;
      });
    }
  }
}

void MultiwordEngine::add_digits(double* sums) {
  LineExponents rows;
  LineExponents columns;
  const Words words{digits_of(read_lines(Side::a), plan_, word_format(Side::a), rows),
                    digits_of(read_lines(Side::b), plan_, word_format(Side::b), columns)};
  const int bits = plan_.digit_bits(segment_.length);
  const int first_bits = plan_.scheme == MultiwordScheme::cublas_fp64 ? 7 : bits;

  double* const total = zeros(1);
  for (std::span<const WordPair> pairs(pairs_); !pairs.empty();) {
    const int weight = pairs.front().weight();
    const std::span group =
        pairs.first(std::min(pairs_per_sum_, std::ranges::count(pairs, weight, &WordPair::weight)));
    const double factor = std::ldexp(1.0, -2 * first_bits - weight * bits);
    if (usual_format(plan_.scheme) && std::ssize(group) * segment_.length > plan_.integers.run) {
      // The libraries round once for a group, however many chains this unit needs for it.
      double* const whole = zeros(2);
      add_exactly(words, group, factor, whole);
      std::transform(total, total + tile_.size(), whole, total, std::plus{});
    } else {
      add_exactly(words, group, factor, total);
    }
    pairs = pairs.subspan(group.size());
  }
  add_unscaled(tile_, rows, columns, sums, [&](Index n, int row, int column) {
    if (plan_.scheme != MultiwordScheme::ozaki1) return std::ldexp(total[n], row + column);
    // ozIMMU applies one scale after the other.
    return 4 * total[n] * std::ldexp(1.0, row - 1) * std::ldexp(1.0, column - 1);
  });
}

}  // namespace tcnum::detail
