// A field's value from text. Each function throws an Error that quotes what it cannot read.
#pragma once

#include "format/text.hpp"
#include "tcnum/format.hpp"

namespace tcnum::detail {

template <class T>
void read(std::string_view text, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    static constexpr std::string_view names[] = {"false", "true"};
    value = EnumNames{"truth value", names}.find(text) == 1;
  } else if constexpr (std::is_integral_v<T>) {
    const auto number = parse_integer<T>(text);
    if (!number)
      fail(quoted(text), " is not ", std::is_signed_v<T> ? "a " : "an unsigned ", 8 * sizeof(T),
           "-bit integer");
    value = *number;
  } else if constexpr (std::is_floating_point_v<T>) {
    const char* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data(), end, value);
    if (error != std::errc{} || stop != end) fail(quoted(text), " is not a number");
  } else if constexpr (std::is_same_v<T, Format>) {
    value = parse_format(text);
  } else {
    value = parse<T>(text);
  }
}

template <class T>
void read(std::string_view text, std::optional<T>& value) {
  if (const std::string word = folded(text); word == "none" || word == "null") return value.reset();
  T fresh{};
  read(text, fresh);
  value = fresh;
}

}  // namespace tcnum::detail
