#pragma once

#include <vector>

#include "ptx/syntax/types.hpp"

namespace tcnum::ptx::detail {

struct Token {
  enum class Kind : std::uint8_t {
    name,
    dotted,  ///< A directive or a modifier. Its text lacks the dot.
    number,
    string,  ///< Its text lacks the quotes.
    mark,
    end,
  };

  Kind kind;
  int line;
  std::string_view text;
};

template <class... Parts>
[[noreturn]] void fail_at(int line, const Parts&... parts) {
  fail("line ", line, " of the PTX: ", parts...);
}

/// The tokens of a text, which must outlive it, and a place among them.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  const std::vector<Token>& all() const { return tokens_; }
  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(place_ + ahead, tokens_.size() - 1)];
  }
  bool sees(Token::Kind kind) const { return peek().kind == kind; }
  bool sees(std::string_view mark, std::size_t ahead = 0) const {
    return peek(ahead).kind == Token::Kind::mark && peek(ahead).text == mark;
  }

  /// Throws at the end of the text.
  const Token& next();
  bool take(std::string_view mark);
  bool take_dotted(std::string_view word);
  void expect(std::string_view mark);
  std::string_view expect(Token::Kind kind, std::string_view what);
  /// Up to and with the next such mark.
  void skip_past(std::string_view mark);
  [[noreturn]] void refuse(std::string_view wanted) const;

  /// Counts one level of nesting while it lives, and throws if there are too many.
  class Nesting {
   public:
    explicit Nesting(Tokens& tokens);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --tokens_.depth_; }

   private:
    Tokens& tokens_;
  };

 private:
  std::vector<Token> tokens_;
  std::size_t place_ = 0;
  int depth_ = 0;
};

}  // namespace tcnum::ptx::detail
