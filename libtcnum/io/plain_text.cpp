#include "io/plain_text.hpp"

#include <algorithm>

#include "format/text.hpp"

namespace tcnum::detail {
namespace {

struct Utf {
  std::string_view mark;
  std::size_t unit_bytes;
  bool big_endian;
};

constexpr Utf wide_encodings[] = {{{"\xFF\xFE\0\0", 4}, 4, false},
                                  {{"\0\0\xFE\xFF", 4}, 4, true},
                                  {"\xFF\xFE", 2, false},
                                  {"\xFE\xFF", 2, true}};

void append_plain(std::string& text, char32_t c) {
  if (c >= 0xFF01 && c <= 0xFF5E) c -= 0xFF01 - '!';  // Full-width forms, from East Asian keyboards.
  switch (c) {
    case 0xFEFF:  // A byte-order mark, a zero-width space and the marks of writing direction.
    case 0x200B:
    case 0x200E:
    case 0x200F: return;
    case '\f':
    case 0xA0:
    case 0x2007:
    case 0x2009:
    case 0x202F:
    case 0x3000: text += ' '; return;
    case 0x2013:
    case 0x2212: text += '-'; return;
    case 0x2018:
    case 0x2019: text += '\''; return;
    case 0x201C:
    case 0x201D: text += '"'; return;
    case 0x221E: text += "inf"; return;
    case 0: fail("it is not text, nor a binary format that is known; read raw elements as FILE:ROWSxCOLUMNS");
    // Nothing beyond ASCII has a meaning in a number or a name.
    default: text += c < 0x80 ? static_cast<char>(c) : '?';
  }
}

/// Removes one character. A byte that starts no UTF-8 sequence is taken as Latin-1.
char32_t take_utf8(std::string_view& bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  std::size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC2 ? 2 : 1;
  char32_t c = first & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (i >= bytes.size() || (bytes[i] & 0xC0) != 0x80) length = 1;
    if (length > 1) c = c << 6 | static_cast<char32_t>(bytes[i] & 0x3F);
  }
  bytes.remove_prefix(length);
  return length == 1 ? first : c;
}

char32_t take_unit(std::string_view& bytes, const Utf& encoding) {
  if (bytes.size() < encoding.unit_bytes) fail("the text is cut short within a character");
  char32_t c = 0;
  for (std::size_t i = 0; i < encoding.unit_bytes; ++i)
    c = c << 8 | static_cast<unsigned char>(bytes[encoding.big_endian ? i : encoding.unit_bytes - 1 - i]);
  bytes.remove_prefix(encoding.unit_bytes);
  return c;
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
  const Utf* wide = std::find_if(std::begin(wide_encodings), std::end(wide_encodings),
                                 [&](const Utf& each) { return bytes.starts_with(each.mark); });
  std::string text;
  text.reserve(bytes.size());
  for (char32_t previous = 0; !bytes.empty();) {
    const char32_t c = wide == std::end(wide_encodings) ? take_utf8(bytes) : take_unit(bytes, *wide);
    if (c != '\n' || previous != '\r') append_plain(text, c == '\r' ? U'\n' : c);
    previous = c;
  }
  if (text.ends_with('\x1A')) text.pop_back();  // DOS's end of file.
  const bool has_markup = text.find("```") != std::string::npos || text.find('\x1B') != std::string::npos;
  return has_markup ? without_markup(text) : text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view trimmed(std::string_view text, std::string_view padding) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

std::vector<std::string_view> split_words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace tcnum::detail
