#include "io/plain_text.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>

namespace tcnum::detail {
namespace {

using namespace std::literals;
using Replacement = std::pair<std::string_view, std::string_view>;

constexpr Replacement byte_order_marks[] = {{"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                            {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                            {"\xFF\xFE", "UTF-16LE"},
                                            {"\xFE\xFF", "UTF-16BE"}};

constexpr Replacement plain_forms[] = {{"\r\n", "\n"},  {"\r", "\n"},     {"\f", " "},      {"\xA0", " "},
                                       {"\u00A0", " "}, {"\u2007", " "},  {"\u2009", " "},  {"\u202F", " "},
                                       {"\u3000", " "}, {"\u2013", "-"},  {"\u2212", "-"},  {"\u2018", "'"},
                                       {"\u2019", "'"}, {"\u201C", "\""}, {"\u201D", "\""}, {"\u221E", "inf"},
                                       {"\uFEFF", ""},  {"\u200B", ""},   {"\u200E", ""},   {"\u200F", ""}};

std::string to_utf8(std::string bytes, std::string_view encoding) {
  std::string text(2 * bytes.size(), '\0');
  std::array places{bytes.data(), text.data()};
  std::array left{bytes.size(), text.size()};
  iconv_t converter = iconv_open("UTF-8", std::string(encoding).c_str());
  iconv(converter, places.data(), left.data(), &places[1], &left[1]);
  iconv_close(converter);
  if (left[0] > 0)
    fail("the text is cut short within a character, or is not the ", encoding, " that its first bytes name");
  text.resize(text.size() - left[1]);
  return text;
}

/// Moves one character from `rest` to `text`. Nothing beyond ASCII has a meaning in a number or a name, so
/// the code page does not matter.
void take_plain(std::string_view& rest, std::string& text) {
  const auto byte = [&](std::size_t i) { return i < rest.size() ? static_cast<unsigned char>(rest[i]) : 0; };
  std::size_t length = 1;
  if (byte(0) == 0)
    fail("it is not text, nor a binary format that is known; read raw elements as FILE:ROWSxCOLUMNS");
  if (byte(0) < 0x80 && byte(0) != '\r' && byte(0) != '\f') {
    text += rest[0];
  } else if (const auto* form =
                 std::ranges::find_if(plain_forms, [&](auto each) { return rest.starts_with(each.first); });
             form != std::end(plain_forms)) {
    text += form->second;
    length = form->first.size();
  } else {
    while (byte(0) >= 0xC2 && (byte(length) & 0xC0) == 0x80) ++length;
    const bool is_full_width = rest.substr(0, 3) >= "\uFF01" && rest.substr(0, 3) <= "\uFF5E" && length == 3;
    text += is_full_width ? static_cast<char>(' ' + (byte(1) & 1) * 64 + (byte(2) & 63)) : '?';
  }
  rest.remove_prefix(length);
}

/// Drops what a copy from a terminal or from Markdown brings along: colours, and fences such as ```json.
std::string without_markup(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const bool at_line_start = plain.empty() || plain.back() == '\n';
    if (at_line_start && text.starts_with("```")) {
      take_line(text);
      plain += '\n';
      continue;
    }
    const std::size_t end = text.starts_with("\x1B[") ? text.find_first_not_of("0123456789;", 2) : 0;
    const bool is_colour = end > 0 && end < text.size() && text[end] == 'm';
    if (!is_colour) plain += text[0];
    text.remove_prefix(is_colour ? end + 1 : 1);
  }
  return plain;
}

}  // namespace

std::string plain_text(std::string_view bytes) {
  for (const auto& [mark, encoding] : byte_order_marks) {
    if (bytes.starts_with(mark)) return plain_text(to_utf8(std::string(bytes), encoding));
  }
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) take_plain(bytes, text);
  if (text.ends_with('\x1A')) text.pop_back();  // DOS's end of file.
  const bool has_markup = text.find("```") != std::string::npos || text.find('\x1B') != std::string::npos;
  return has_markup ? without_markup(text) : text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace tcnum::detail
