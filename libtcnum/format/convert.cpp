#include "tcnum/convert.hpp"

#include "format/arithmetic.hpp"

namespace tcnum {
namespace {

using detail::low_bits;

Code convert_nan(const Format& from, Code code, const Format& to) {
  const bool signed_nans = from.encoding != Encoding::fnuz && to.has_nan();
  const Code sign = signed_nans && (code & from.sign_mask()) != 0 ? to.sign_mask() : 0;
  if (!to.has_infinity()) return sign | detail::default_nan(to);
  const Code leading = from.has_infinity() ? code >> from.padding_bits << (64 - from.fraction_bits) : 0;
  const Code payload = leading >> (64 - to.fraction_bits);
  const Code fraction = payload != 0 ? payload : Code{1} << (to.fraction_bits - 1);
  return sign | (low_bits(to.exponent_bits) << to.fraction_bits | fraction) << to.padding_bits;
}

}  // namespace

EnumNames enum_names(Rounding /*unused*/) {
  static constexpr std::string_view names[] = {"rne", "rna", "rz", "ru", "rd", "odd", "stochastic"};
  return {"rounding", names};
}

EnumNames enum_names(Overflow /*unused*/) {
  static constexpr std::string_view names[] = {"ieee", "infinity", "saturate", "wrap"};
  return {"overflow rule", names};
}

Code convert(const Format& from, Code code, const Format& to, const Conversion& how) {
  Number x = detail::unpack(from, code);
  if (x.is_nan()) return convert_nan(from, code, to);
  if (x.is_infinite() && how.overflow == Overflow::saturate) x = detail::finite(x.negative, 1, 2 * f64.bias);
  return detail::pack(to, x, how);
}

double to_double(const Format& format, Code code) {
  return std::bit_cast<double>(convert(format, code, f64));
}

Code from_double(const Format& format, double value, const Conversion& how) {
  return convert(f64, std::bit_cast<Code>(value), format, how);
}

}  // namespace tcnum
