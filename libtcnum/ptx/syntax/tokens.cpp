#include "ptx/syntax/tokens.hpp"

#include <algorithm>

#include "ptx/syntax/limits.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_word_letter(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

/// The length of the token that `rest` starts with, whose first character is settled.
std::size_t word_length(std::string_view rest, Token::Kind kind) {
  const bool is_decimal = rest.size() > 1 && (rest[0] != '0' || rest[1] == '.');
  std::size_t end = 1;
  while (end < rest.size()) {
    const char c = rest[end];
    const bool is_sign =
        (c == '+' || c == '-') && is_decimal && (rest[end - 1] == 'e' || rest[end - 1] == 'E');
    if (kind == Token::Kind::dotted && rest.substr(end, 2) == "::") {
      end += 2;
    } else if (is_word_letter(c) || (kind == Token::Kind::number && (c == '.' || is_sign))) {
      ++end;
    } else {
      break;
    }
  }
  return end;
}

/// The length of a comment or a string that starts with `open` characters.
std::size_t length_until(std::string_view rest, std::size_t open, std::string_view close, int line) {
  const std::size_t end = rest.find(close, open);
  if (end == std::string_view::npos) fail_at(line, quoted(rest.substr(0, open)), " is never closed");
  return end + close.size();
}

}  // namespace

Tokens::Tokens(std::string_view text) {
  if (text.size() > most_text_bytes)
    fail("the PTX has ", text.size(), " bytes, and the limit is ", most_text_bytes);
  if (text.starts_with("\177ELF")) fail("this is a cubin, and not PTX; compile with nvcc -ptx");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  // A compiler's buffer ends in a zero.
  while (text.ends_with('\0')) text.remove_suffix(1);
  int line = 1;
  while (!text.empty()) {
    const char c = text[0];
    std::size_t length = 1;
    const auto add = [&](Token::Kind kind, std::size_t before = 0, std::size_t after = 0) {
      tokens_.push_back({kind, line, text.substr(before, length - before - after)});
    };
    if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (text.starts_with("/*")) {
      length = length_until(text, 2, "*/", line);
    } else if (c == '"') {
      length = length_until(text, 1, "\"", line);
      add(Token::Kind::string, 1, 1);
    } else if (c == '.' || c == '%' || is_word_letter(c)) {
      const Token::Kind kind = c == '.'      ? Token::Kind::dotted
                               : is_digit(c) ? Token::Kind::number
                                             : Token::Kind::name;
      length = word_length(text, kind);
      add(kind, c == '.' ? 1 : 0);
    } else if (std::string_view("{}[](),;:@!|+-*/<>=&^~").find(c) != std::string_view::npos) {
      if (text.starts_with("<<") || text.starts_with(">>")) length = 2;
      add(Token::Kind::mark);
    } else if (c != ' ' && (c < '\t' || c > '\r')) {
      fail_at(line, quoted(text.substr(0, 1)), " is no part of PTX",
              c == '#' ? "; run the preprocessor first" : "");
    }
    line += static_cast<int>(std::ranges::count(text.substr(0, length), '\n'));
    text.remove_prefix(length);
  }
  tokens_.push_back({Token::Kind::end, line, {}});
}

const Token& Tokens::next() {
  if (sees(Token::Kind::end)) refuse("more");
  return tokens_[place_++];
}

bool Tokens::take(std::string_view mark) {
  if (!sees(mark)) return false;
  ++place_;
  return true;
}

bool Tokens::take_dotted(std::string_view word) {
  if (!sees(Token::Kind::dotted) || peek().text != word) return false;
  ++place_;
  return true;
}

void Tokens::expect(std::string_view mark) {
  if (!take(mark)) refuse(quoted(mark));
}

std::string_view Tokens::expect(Token::Kind kind, std::string_view what) {
  if (!sees(kind)) refuse(what);
  return next().text;
}

void Tokens::skip_past(std::string_view mark) {
  while (!take(mark)) next();
}

void Tokens::refuse(std::string_view wanted) const {
  if (sees(Token::Kind::end)) fail_at(peek().line, "the text ends, where ", wanted, " should follow");
  fail_at(peek().line, quoted(concat(sees(Token::Kind::dotted) ? "." : "", peek().text)), " stands where ",
          wanted, " should");
}

Tokens::Nesting::Nesting(Tokens& tokens) : tokens_(tokens) {
  if (tokens.depth_ == most_depth) fail_at(tokens.peek().line, "it nests more than ", most_depth, " deep");
  ++tokens.depth_;
}

}  // namespace tcnum::ptx::detail
