#include "format/text.hpp"

#include <algorithm>
#include <array>

namespace tcnum {
namespace detail {

std::string shortest(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

std::string folded(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z') text += static_cast<char>(c - 'A' + 'a');
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) text += c;
  }
  return text;
}

std::string quoted(std::string_view text) {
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
