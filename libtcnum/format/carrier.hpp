// Tiles of values travel as doubles, which hold every code of every accumulator, a NaN's payload included.
#pragma once

#include <bit>

#include "format/arithmetic.hpp"
#include "tcnum/matrix.hpp"

namespace tcnum::detail {

/// to_double() and from_double() for many values of one format, with a short cut for normal numbers and
/// zeros.
class Carrier {
 public:
  Carrier() = default;
  explicit Carrier(const Format& format) : format_(format) {
    if (format.encoding == Encoding::power_of_two || format.is_integer() || !format.is_signed ||
        format.bias > f64.bias)
      return;
    shift_ = f64.fraction_bits - format.fraction_bits;
    sign_shift_ = f64.bits() - format.bits();
    rebias_ = static_cast<Code>(f64.bias - format.bias) << f64.fraction_bits;
    least_ = rebias_ + (Code{1} << f64.fraction_bits);
    span_ = (format.max_code() >> format.padding_bits << shift_) + rebias_ - least_;
    has_zero_ = true;
  }

  TCNUM_PORTABLE double widen(Code code) const {
    if (code == 0 && has_zero_) return 0;
    const Code top = code << sign_shift_;
    const Code magnitude = ((top & ~sign_) >> sign_shift_ >> format_.padding_bits << shift_) + rebias_;
    return std::bit_cast<double>(magnitude - least_ < span_ ? magnitude | (top & sign_)
                                                            : convert_rarely(format_, code, wide(), {}));
  }

  TCNUM_PORTABLE Code narrow(double value, const Conversion& how = {}) const {
    const auto bits = std::bit_cast<Code>(value);
    if (bits == 0 && has_zero_) return 0;
    if ((bits & ~sign_) - least_ >= span_ || how.rounding != Rounding::rne)
      return convert_rarely(wide(), bits, format_, how);
    const Code magnitude = (bits & ~sign_) - rebias_;
    const Code nudge = shift_ == 0 ? 0 : (Code{1} << (shift_ - 1)) - 1 + ((magnitude >> shift_) & 1);
    return (magnitude + nudge) >> shift_ << format_.padding_bits | (bits & sign_) >> sign_shift_;
  }

 private:
  /// f64 by value, as device code cannot refer to the constant.
  static constexpr Format wide() { return Format::ieee(f64.exponent_bits, f64.fraction_bits); }

  /// Kept out of line, so that the short cuts melt into their callers' loops.
  [[gnu::noinline]] TCNUM_PORTABLE static Code convert_rarely(const Format& from, Code code, const Format& to,
                                                              const Conversion& how) {
    return convert_code(from, code, to, how);
  }

  static constexpr Code sign_ = f64.sign_mask();

  Format format_;
  int shift_ = 0;
  int sign_shift_ = 0;
  Code rebias_ = 0;
  // The doubles' magnitudes that take the short cut; none for a format that has no short cut.
  Code least_ = 0;
  Code span_ = 0;
  bool has_zero_ = false;
};

/// Calls `action(column, code)` along `count` elements of a row.
template <class Action>
void read_row(const MatrixView& view, const Position& first, Index count, Action action) {
  view.with_word([&](auto word) {
    const auto* from = static_cast<const std::byte*>(view.address(first));
    const Index step = view.strides.column * Index{sizeof word};
    for (Index j = 0; j < count; ++j) {
      std::memcpy(&word, from + j * step, sizeof word);
      action(j, Code{word});
    }
  });
}

/// Stores `code_of(column)` along `count` elements of a row.
template <class CodeOf>
void write_row(const MutableMatrixView& view, const Position& first, Index count, CodeOf code_of) {
  view.with_word([&](auto word) {
    auto* to = static_cast<std::byte*>(view.address(first));
    const Index step = view.strides.column * Index{sizeof word};
    for (Index j = 0; j < count; ++j) {
      word = static_cast<decltype(word)>(code_of(j));
      std::memcpy(to + j * step, &word, sizeof word);
    }
  });
}

}  // namespace tcnum::detail
