#include "model/field_table.hpp"

namespace tcnum::detail {

Settings split_options(std::string_view line) {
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
