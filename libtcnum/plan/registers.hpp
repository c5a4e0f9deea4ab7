#pragma once

#include <cmath>
#include <cstdint>

#include "support/portable.hpp"
#include "tcnum/format.hpp"

namespace tcnum::detail {

/// The format in which a kernel computes beside this accumulator.
inline Format register_format(const Format& accumulator) {
  return accumulator.is_integer() ? s32 : holds(f32, accumulator) ? f32 : f64;
}

/// A kernel's arithmetic outside the unit, on values carried as doubles. It needs the default
/// FloatEnvironment.
class Registers {
 public:
  /// `format` is one that register_format() gives.
  explicit constexpr Registers(const Format& format)
      : kind_(format.is_integer()   ? Kind::integer
              : format.bits() == 32 ? Kind::single
                                    : Kind::wide) {}

  /// Rounds a value into a register. Sums and products of floats may pass through a double on the way, as it
  /// has more than twice their precision.
  TCNUM_PORTABLE double load(double x) const {
    if (kind_ == Kind::single) return static_cast<float>(x);
    if (kind_ == Kind::wide) return x;
    return std::fabs(x) < 0x1p63 ? static_cast<std::int32_t>(static_cast<std::int64_t>(x)) : 0;
  }

  TCNUM_PORTABLE double add(double x, double y) const { return load(x + y); }
  TCNUM_PORTABLE double multiply(double x, double y) const { return load(x * y); }
  TCNUM_PORTABLE double multiply_add(double x, double y, double z) const {
    if (kind_ != Kind::single) return load(std::fma(x, y, z));
    return std::fma(static_cast<float>(x), static_cast<float>(y), static_cast<float>(z));
  }

 private:
  enum class Kind : std::uint8_t { single, wide, integer };

  Kind kind_;
};

}  // namespace tcnum::detail
