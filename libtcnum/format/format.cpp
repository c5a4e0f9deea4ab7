#include "tcnum/format.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"
#include "tcnum/convert.hpp"

namespace tcnum {
namespace {

using detail::fail;

struct NamedFormat {
  Format format;
  std::array<std::string_view, 5> names;  // Ours, then NumPy's, PyTorch's and the vendors'.
};

constexpr NamedFormat format_names[] = {
    {f64, {"f64", "float64", "double", "fp64"}},
    {f32, {"f32", "float32", "float", "single", "fp32"}},
    {tf32, {"tf32", "tfloat32", "tensorfloat32", "xf32"}},
    {f16, {"f16", "float16", "half", "fp16"}},
    {bf16, {"bf16", "bfloat16"}},
    {e4m3, {"e4m3", "float8_e4m3fn", "e4m3fn", "f8_e4m3"}},
    {e5m2, {"e5m2", "float8_e5m2", "f8_e5m2"}},
    {e4m3fnuz, {"e4m3fnuz", "float8_e4m3fnuz"}},
    {e5m2fnuz, {"e5m2fnuz", "float8_e5m2fnuz"}},
    {e3m2, {"e3m2", "float6_e3m2fn", "e3m2fn"}},
    {e2m3, {"e2m3", "float6_e2m3fn", "e2m3fn"}},
    {e2m1, {"e2m1", "float4_e2m1fn", "e2m1fn", "fp4"}},
    {ue8m0, {"ue8m0", "float8_e8m0fnu", "e8m0", "e8m0fnu"}},
    {ue4m3, {"ue4m3"}},
    {s8, {"s8"}},
    {u8, {"u8"}},
    {s32, {"s32"}},
};

// In the order of Encoding.
constexpr std::array<std::string_view, 5> encoding_suffixes = {"ieee", "fn", "fnuz", "finite", "pow2"};

std::optional<Format> find_named(std::string_view name) {
  const std::string wanted = detail::folded(name);
  for (const auto& [format, names] : format_names) {
    const auto matches = [&](std::string_view each) {
      return !each.empty() && detail::folded(each) == wanted;
    };
    if (std::any_of(names.begin(), names.end(), matches)) return format;
  }
  return std::nullopt;
}

int usual_bias(int exponent_bits, Encoding encoding) {
  return (1 << (std::clamp(exponent_bits, 1, 16) - 1)) - (encoding == Encoding::fnuz ? 0 : 1);
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::optional<int> take_number(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  short value = 0;
  const auto [stop, error] = std::from_chars(text.data() + prefix.size(), text.data() + text.size(), value);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(stop - text.data()));
  return value;
}

std::optional<Format> parse_integer_format(std::string_view text) {
  if (text == "b1") return Format::integer(1, false);  // PTX's name.
  for (const std::string_view prefix : {"s", "i", "int", "u", "uint"}) {
    std::string_view rest = text;
    const auto bits = take_number(rest, prefix);
    if (bits && rest.empty()) return Format::integer(*bits, prefix[0] != 'u');
  }
  return std::nullopt;
}

std::optional<Format> parse_layout(std::string_view text) {
  const bool is_signed = !take(text, "u");
  const auto exponent_bits = take_number(text, "e");
  const auto fraction_bits = take_number(text, "m");
  if (!exponent_bits || !fraction_bits) return std::nullopt;
  Encoding encoding = Encoding::ieee;
  // Backwards, so that "fnuz" is tried before "fn".
  for (std::size_t i = encoding_suffixes.size(); i-- > 0;) {
    if (!take(text, encoding_suffixes[i])) continue;
    encoding = static_cast<Encoding>(i);
    break;
  }
  const int bias = take_number(text, "b").value_or(usual_bias(*exponent_bits, encoding));
  const int padding_bits = take_number(text, "p").value_or(0);
  if (!text.empty()) return std::nullopt;
  return Format{*exponent_bits, *fraction_bits, bias, encoding, is_signed, padding_bits};
}

const char* flaw_of(const Format& format) {
  if (format.fraction_bits < 0 || format.fraction_bits > 64 || format.padding_bits < 0 ||
      format.padding_bits > 64 || format.exponent_bits > 64) {
    return "its fields take 0 to 64 bits each";
  }
  if (format.is_integer()) {
    const bool plain = format.exponent_bits == 0 && format.padding_bits == 0 && format.bias == 0;
    return plain && format.fraction_bits >= 1 && format.bits() <= 64
               ? nullptr
               : "an integer has 2 to 64 bits, or 1 if it is unsigned, and no other field";
  }
  if (format.exponent_bits < 2 || format.exponent_bits > 11) return "exponent_bits must be 2 to 11";
  if (format.encoding == Encoding::power_of_two) {
    if (format.fraction_bits != 0) return "a power of two has no fraction bits";
  } else if (format.fraction_bits < 1 || format.fraction_bits > 52) {
    return "fraction_bits must be 1 to 52";
  }
  if (format.bits() > 64) return "it is wider than 64 bits";
  if (format.encoding == Encoding::fnuz && !format.is_signed) return "fnuz needs a sign bit";
  if (format.bias < -1024 || format.bias > 1074 || format.max_exponent() > 1023 ||
      format.min_exponent() - format.fraction_bits < -1074) {
    return "its bias puts values outside binary64's range";
  }
  return nullptr;
}

}  // namespace

std::span<const Format> named_formats() {
  static constexpr auto formats = [] {
    std::array<Format, std::size(format_names)> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = format_names[i].format;
    return all;
  }();
  return formats;
}

Format parse_format(std::string_view name) {
  std::string lower(name);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  std::string_view text = lower;
  for (const std::string_view package : {"torch.", "numpy.", "np.", "jnp.", "ml_dtypes."})
    take(text, package);

  auto format = find_named(text);
  if (!format) format = parse_integer_format(text);
  if (!format) format = parse_layout(text);
  if (!format) {
    fail("unknown format ", detail::quoted(name), "; use one of ", detail::join(named_formats()),
         ", or a layout such as e6m9");
  }
  validate(*format);
  return *format;
}

std::string to_string(const Format& format) {
  using detail::concat;
  if (format.is_integer()) return concat(format.is_signed ? "s" : "u", format.bits());
  for (const NamedFormat& named : format_names) {
    if (named.format == format) return std::string(named.names[0]);
  }
  const std::string layout =
      concat(format.is_signed ? "e" : "ue", format.exponent_bits, "m", format.fraction_bits);
  const bool plain = format.encoding == Encoding::ieee && !find_named(layout);
  std::string name =
      concat(layout, plain ? "" : encoding_suffixes.at(static_cast<std::size_t>(format.encoding)));
  if (format.bias != usual_bias(format.exponent_bits, format.encoding) || find_named(name)) {
    name += concat("b", format.bias);
  }
  return format.padding_bits == 0 ? name : concat(name, "p", format.padding_bits);
}

void validate(const Format& format) {
  if (const char* flaw = flaw_of(format)) fail("invalid format ", format, ": ", flaw);
}

bool holds(const Format& wide, const Format& narrow) {
  if (narrow.is_signed && !wide.is_signed) return false;
  if (wide.is_integer()) return narrow.is_integer() && wide.fraction_bits >= narrow.fraction_bits;
  if (wide.encoding == Encoding::power_of_two && narrow.encoding != wide.encoding) return false;
  const auto least_exponent = [](const Format& f) {
    return f.is_integer() ? 0 : f.min_exponent() - f.fraction_bits;
  };
  // In two's complement the least number has the largest magnitude.
  const auto largest = [](const Format& f) {
    return convert(f, f.is_integer() && f.is_signed ? f.sign_mask() : f.max_code(), f64) & ~f64.sign_mask();
  };
  return wide.fraction_bits + (narrow.is_integer() ? 1 : 0) >= narrow.fraction_bits &&
         least_exponent(wide) <= least_exponent(narrow) && largest(wide) >= largest(narrow);
}

FormatLimits limits_of(const Format& format) {
  validate(format);
  if (format.is_integer()) fail(format, " is an integer format, so it has no exponent and no unit roundoff");
  const auto two_to = [](int exponent) {
    return to_double(Number{1, exponent, false, Number::Kind::finite});
  };
  return {.precision = format.fraction_bits + 1,
          .min_exponent = format.min_exponent(),
          .max_exponent = format.max_exponent(),
          .eps = two_to(-format.fraction_bits),
          .unit_roundoff = two_to(-format.fraction_bits - 1),
          .max = to_double(format, format.max_code()),
          .smallest_normal = two_to(format.min_exponent()),
          .smallest_subnormal = two_to(format.min_exponent() - format.fraction_bits)};
}

std::string to_hex(const Format& format, Code code) {
  std::string text = "0x";
  for (int shift = 8 * format.bytes() - 4; shift >= 0; shift -= 4)
    text += "0123456789ABCDEF"[(code >> shift) & 15];
  return text;
}

}  // namespace tcnum
