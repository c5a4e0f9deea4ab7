// Small helpers for messages and names.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tcnum/error.hpp"
#include "tcnum/names.hpp"

namespace tcnum::detail {

/// The fewest digits that read back as `value`.
std::string shortest(double value);

template <class T>
std::string text_of(const T& value) {
  if constexpr (std::is_convertible_v<T, std::string_view>) {
    return std::string(std::string_view(value));
  } else if constexpr (std::is_floating_point_v<T>) {
    return shortest(value);
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    using tcnum::to_string;
    return to_string(value);
  }
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  ((text += text_of(parts)), ...);
  return text;
}

/// How C and Python spell an option: "split_k_size" for "--split-k-size", and "in_format" for "--in".
std::string keyword_of(std::string_view option);

/// Marks a part of a message as the name of an option.
struct OptionName : std::string_view {};

/// Throws an Error; or, if a part is an OptionName, an OptionError for the first of them.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  if constexpr ((std::is_same_v<Parts, OptionName> || ...)) {
    OptionError error(concat(parts...));
    const auto append = [&]<class T>(const T& part) {
      const std::string text = std::is_same_v<T, OptionName> ? keyword_of(text_of(part)) : text_of(part);
      if (std::is_same_v<T, OptionName> && error.field.empty()) error.field = text;
      error.in_keywords += text;
    };
    (append(parts), ...);
    throw OptionError(error);
  } else {
    throw Error(concat(parts...));
  }
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  for (const auto& item : items) text += concat(text.empty() ? "" : separator, item);
  return text;
}

/// Letters and digits alone, in lower case, so that names compare in any case and spacing.
std::string folded(std::string_view name);

std::string_view trimmed(std::string_view text, std::string_view padding = " \t\n");

/// The non-empty stretches between any of `separators`.
std::vector<std::string_view> split_words(std::string_view text, std::string_view separators = " \t\n");

/// In quotes, shortened and with control characters escaped: safe to show whatever its origin. It is an
/// object, so that a call with a std::string does not find std::quoted instead.
inline constexpr struct Quoter { std::string operator()(std::string_view text) const; } quoted;

/// Lines of cells, in columns two spaces apart. `sides` has a '<' or a '>' for each column, which is set to
/// the left or the right; the last one serves any further columns.
std::string lay_out_columns(const std::vector<std::vector<std::string>>& lines, std::string_view sides);

/// The whole of `text` as the nearest double, in any locale and rounding mode. Nothing if it is out of range.
std::optional<double> parse_real(std::string_view text);

/// The whole of `text` as an integer, in decimal or after "0x".
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text) {
  const bool hex = text.starts_with("0x") || text.starts_with("0X");
  if (hex) text.remove_prefix(2);
  Integer value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, hex ? 16 : 10);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

}  // namespace tcnum::detail
