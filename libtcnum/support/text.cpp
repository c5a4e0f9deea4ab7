#include "support/text.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cerrno>
#include <cfenv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#if __has_include(<xlocale.h>)
#include <xlocale.h>
#endif

namespace tcnum {
namespace detail {

std::string shortest(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

// libc++ has std::from_chars for doubles only from version 20.
std::optional<double> parse_real(std::string_view text) {
  static const auto c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string digits(text);
  char* stop = nullptr;
  // The C library may read the mode from the x87 unit, which FloatEnvironment leaves alone.
  std::fenv_t callers{};
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  errno = 0;
  const double value = strtod_l(digits.c_str(), &stop, c_locale);
  const bool out_of_range = errno == ERANGE && (value == 0 || std::isinf(value));
  std::fesetenv(&callers);
  if (digits.empty() || stop != digits.c_str() + digits.size() || out_of_range) return std::nullopt;
  return value;
}

std::string folded(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z') text += static_cast<char>(c - 'A' + 'a');
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) text += c;
  }
  return text;
}

std::string_view trimmed(std::string_view text, std::string_view padding) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  // find_first_of() would search the separators anew for each character.
  std::bitset<256> separates;
  for (const unsigned char c : separators) separates.set(c);
  std::vector<std::string_view> words;
  for (std::size_t start = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size() && !separates[static_cast<unsigned char>(text[end])]) continue;
    if (end > start) words.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

std::string keyword_of(std::string_view option) {
  std::string keyword(option.substr(option.starts_with("--") ? 2 : 0));
  std::replace(keyword.begin(), keyword.end(), '-', '_');
  return keyword == "in" || keyword == "acc" || keyword == "out" ? keyword + "_format" : keyword;
}

std::string lay_out_columns(const std::vector<std::vector<std::string>>& lines, std::string_view sides) {
  std::vector<std::string> texts(lines.size());
  for (std::size_t column = 0; column < lines.front().size(); ++column) {
    std::size_t width = 0;
    for (const auto& cells : lines) width = std::max(width, cells[column].size());
    const bool to_left = sides[std::min(column, sides.size() - 1)] == '<';
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const std::string gap(width - lines[i][column].size(), ' ');
      texts[i] += (to_left ? lines[i][column] + gap : gap + lines[i][column]) + "  ";
    }
  }
  for (std::string& text : texts) text.erase(text.find_last_not_of(' ') + 1);
  return join(texts, "\n");
}

std::string Quoter::operator()(std::string_view text) const {
  constexpr std::size_t longest = 120;
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string safe = "'";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    safe += byte >= 0x20 && byte < 0x7F ? std::string{c}
                                        : std::string{'\\', 'x', digits[byte / 16], digits[byte % 16]};
  }
  return safe + (text.size() > longest ? "...'" : "'");
}

}  // namespace detail

std::size_t EnumNames::find(std::string_view name) const {
  const std::string wanted = detail::folded(name);
  const auto match =
      std::find_if(names.begin(), names.end(), [&](auto each) { return detail::folded(each) == wanted; });
  if (match == names.end())
    detail::fail("unknown ", noun, " ", detail::quoted(name), "; use one of ", detail::join(names));
  return static_cast<std::size_t>(match - names.begin());
}

}  // namespace tcnum
