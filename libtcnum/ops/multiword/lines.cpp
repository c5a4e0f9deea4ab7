#include "ops/multiword/lines.hpp"

#include <algorithm>
#include <cfloat>

#include "support/vectorised.hpp"
#include "tcnum/convert.hpp"

namespace tcnum::detail {

Lines::Lines(const Inputs& inputs, Side side, Index batch, Index first, Index line_count,
             const Segment& segment)
    : count(line_count), length(segment.length), values(count * length) {
  const bool is_a = side == Side::a;
  const Source& source = is_a ? inputs.a : inputs.b;
  const MatrixView by_lines = is_a ? source.view : source.view.transposed();
  const bool rounds = !holds(source.format, by_lines.format);
  const Carrier carrier(rounds ? source.format : by_lines.format);
  // Lines that lie across memory are read a few k at a time, so that neighbours find theirs in the cache.
  const Index stretch = std::abs(by_lines.strides.column) > std::abs(by_lines.strides.row) ? 8 : length;
  for (Index begin = 0; begin < length; begin += stretch) {
    for (Index n = 0; n < count; ++n) {
      const Position start{batch, first + n, segment.begin + begin};
      double* const to = &values[n * length + begin];
      read_row(by_lines, start, std::min(stretch, length - begin), [&](Index k, Code code) {
        const Index along = start.column + k;
        if (rounds)
          code = source.converted(
              code, is_a ? Position{batch, start.row, along} : Position{batch, along, start.row});
        to[k] = carrier.widen(code);
      });
    }
  }
}

std::optional<double> peak_of(std::span<double> line) {
  // The codes of magnitudes ascend as they do, and end with the infinity and the NaNs.
  Code largest = 0;
  vectorised([&] {
    for (const double x : line) largest = std::max(largest, std::bit_cast<Code>(x) & low_bits(63));
  });
  if (const auto peak = std::bit_cast<double>(largest); std::isfinite(peak)) return peak;
  std::ranges::fill(line, 0.0);
  return std::nullopt;
}

void shift_line(std::span<double> line, int exponent) {
  if (std::abs(exponent) >= -DBL_MIN_EXP) {
    for (double& x : line) x = std::ldexp(x, exponent);
    return;
  }
  vectorised([=, factor = std::ldexp(1.0, exponent)] {
    for (double& x : line) x *= factor;
  });
}

std::vector<Matrix> cut_into_digits(Lines& fractions, const Format& format, int count, int bits) {
  std::vector<Matrix> digits(count, Matrix(format, {1, fractions.count, fractions.length}));
  const Carrier carrier(format);
  const double base = std::ldexp(1.0, bits);
  const Code mask = low_bits(format.bits());
  const std::span rest(fractions.values);
  for (Matrix& word : digits) {
    write_row(word.mutable_view(), {}, std::ssize(rest), [&, is_integer = format.is_integer()](Index n) {
      const auto digit = static_cast<std::int64_t>(rest[n] * base);
      rest[n] = rest[n] * base - static_cast<double>(digit);
      return is_integer ? static_cast<Code>(digit) & mask : carrier.narrow(static_cast<double>(digit));
    });
  }
  return digits;
}

std::vector<Matrix> cut_into_bytes(Lines& lines, std::span<const std::optional<int>> exponents,
                                   const Format& format, int count) {
  std::vector<Matrix> digits(count, Matrix(s8, {1, lines.count, lines.length}));
  // A significand, moved by less than a byte, fills eight digits. `places` says how many zeros follow them.
  std::vector<std::uint64_t> eights(lines.length);
  std::vector<std::uint64_t> places(lines.length);
  for (Index n = 0; n < lines.count; ++n) {
    const std::int64_t lift = 8 * count - 1 - exponents[n].value_or(0) - 1075;
    vectorised(
        [&, from = lines[n].data(), length = lines.length, eight = eights.data(), place = places.data()] {
          for (Index k = 0; k < length; ++k) {
            const auto code = std::bit_cast<std::int64_t>(from[k]);
            const std::int64_t field = code >> 52 & 0x7FF;
            const std::int64_t significand =
                (code & ((std::int64_t{1} << 52) - 1)) | std::min<std::int64_t>(field, 1) << 52;
            const std::int64_t shift = std::max<std::int64_t>(field, 1) + lift;
            const std::int64_t up = std::max<std::int64_t>(shift, 0);
            const std::int64_t size = significand >> std::min<std::int64_t>(up - shift, 63) << (up & 7);
            // With 128 more, every digit is an unsigned byte.
            constexpr std::uint64_t bias = 0x8080808080808080;
            eight[k] = (static_cast<std::uint64_t>(code < 0 ? -size : size) + bias) ^ bias;
            place[k] = static_cast<std::uint64_t>(up >> 3);
          }
        });
    for (int digit = 0; digit < count; ++digit) {
      auto* const to = static_cast<std::uint8_t*>(digits[digit].mutable_view().address({0, n, 0}));
      vectorised([=, length = lines.length, eight = eights.data(), place = places.data()] {
        for (Index k = 0; k < length; ++k) {
          const std::uint64_t byte = static_cast<std::uint64_t>(count - 1 - digit) - place[k];
          to[k] = static_cast<std::uint8_t>(eight[k] >> (8 * byte & 63) & (byte < 8 ? 0xFF : 0));
        }
      });
    }
  }
  if (format != s8) {
    for (Matrix& word : digits) word = convert(word, format);
  }
  return digits;
}

}  // namespace tcnum::detail
