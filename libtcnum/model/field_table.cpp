#include "model/field_table.hpp"

namespace tcnum::detail {

void check_printable(std::string_view line) {
  if (!std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; }))
    fail(quoted(line), " has a character that is not printable ASCII");
}

Settings split_options(std::string_view line) {
  check_printable(line);
  Settings settings;
  bool lacks_value = false;
  for (const std::string_view word : split_words(line)) {
    const bool is_option = word.starts_with("--");
    if (!is_option && !lacks_value) fail(quoted(word), " is no option, and follows none");
    if (is_option)
      settings.emplace_back(word, "true");
    else
      settings.back().second = word;
    lacks_value = is_option;
  }
  return settings;
}

}  // namespace tcnum::detail
