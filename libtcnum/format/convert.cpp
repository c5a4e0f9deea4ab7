#include "tcnum/convert.hpp"

#include "format/arithmetic.hpp"
#include "support/text.hpp"

namespace tcnum {

EnumNames enum_names(Rounding /*unused*/) {
  static constexpr std::string_view names[] = {"rne", "rna", "rz", "ru", "rd", "odd", "stochastic"};
  return {"rounding", names};
}

EnumNames enum_names(Overflow /*unused*/) {
  static constexpr std::string_view names[] = {"ieee", "infinity", "saturate", "wrap"};
  return {"overflow rule", names};
}

void validate(const Conversion& how) {
  using detail::fail, detail::OptionName;
  if (how.random_bits < 1 || how.random_bits > 64)
    fail(OptionName{"--random-bits"}, " is ", how.random_bits, "; it must be from 1 to 64");
  if (how.fraction_rounding > Rounding::rz)
    fail(OptionName{"--fraction-rounding"}, " is ", how.fraction_rounding, "; use rne, rna or rz");
}

std::uint64_t SeedStream::next() { return position++ == 0 ? seed : detail::mix(seed, position); }

Code convert(const Format& from, Code code, const Format& to, const Conversion& how) {
  validate(how);
  return detail::convert_code(from, code, to, how);
}

double to_double(const Format& format, Code code) {
  return std::bit_cast<double>(convert(format, code, f64));
}

Code from_double(const Format& format, double value, const Conversion& how) {
  return convert(f64, std::bit_cast<Code>(value), format, how);
}

}  // namespace tcnum
