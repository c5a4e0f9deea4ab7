#include "ptx/syntax/terms.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace tcnum::ptx::detail {
namespace {

using Kind = Term::Kind;

Term number_term(const Token& token) {
  std::string_view text = token.text;
  const auto digits = [&](std::size_t skipped, int base) {
    std::uint64_t value = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(text.data() + skipped, end, value, base);
    if (error != std::errc{} || stop != end)
      fail_at(token.line, quoted(token.text), " is no number of 64 bits");
    return value;
  };
  const char letter = text.size() > 1 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : ' ';
  if (letter == 'f' && text.size() == 10) return {Kind::float32, digits(2, 16)};
  if (letter == 'd' && text.size() == 18) return {Kind::float64, digits(2, 16)};
  if (letter != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    const std::optional<double> value = tcnum::detail::parse_real(text);
    if (!value) fail_at(token.line, quoted(text), " is no number");
    return {Kind::float64, std::bit_cast<std::uint64_t>(*value)};
  }
  if (text.ends_with('U')) text.remove_suffix(1);
  if (letter == 'x' || letter == 'b') return {Kind::integer, digits(2, letter == 'x' ? 16 : 2)};
  return {Kind::integer, digits(0, text[0] == '0' ? 8 : 10)};
}

struct Operator {
  std::string_view mark;
  int precedence;
  std::uint64_t (*apply)(std::uint64_t, std::uint64_t);
};

std::uint64_t signed_quotient(std::uint64_t x, std::uint64_t y) {
  if (y == ~std::uint64_t{0}) return 0 - x;
  return static_cast<std::uint64_t>(static_cast<std::int64_t>(x) / static_cast<std::int64_t>(y));
}

constexpr std::array<Operator, 9> operators{{
    {"|", 1, [](auto x, auto y) { return x | y; }},
    {"^", 2, [](auto x, auto y) { return x ^ y; }},
    {"&", 3, [](auto x, auto y) { return x & y; }},
    {"<<", 4, [](auto x, auto y) { return x << (y & 63); }},
    {">>", 4,
     [](auto x, auto y) { return static_cast<std::uint64_t>(static_cast<std::int64_t>(x) >> (y & 63)); }},
    {"+", 5, [](auto x, auto y) { return x + y; }},
    {"-", 5, [](auto x, auto y) { return x - y; }},
    {"*", 6, [](auto x, auto y) { return x * y; }},
    {"/", 6, signed_quotient},
}};

Term parse_expression(Tokens& tokens, int least_precedence = 0);

Term parse_name(Tokens& tokens) {
  Term term{Kind::name, 0, std::string(tokens.expect(Token::Kind::name, "an operand"))};
  if (term.name == "_") return {Kind::sink};
  if (term.name == "WARP_SZ") return {Kind::integer, 32};
  // A variable in .global or .const has one address.
  if (term.name == "generic" && tokens.take("(")) {
    term = parse_expression(tokens);
    tokens.expect(")");
  }
  while (tokens.sees(Token::Kind::dotted)) term.name += concat(".", tokens.next().text);
  return term;
}

Term parse_factor(Tokens& tokens) {
  const Tokens::Nesting nesting(tokens);
  if (tokens.sees(Token::Kind::number)) return number_term(tokens.next());
  if (tokens.take("(")) {
    Term inner = parse_expression(tokens);
    tokens.expect(")");
    return inner;
  }
  if (!tokens.sees("-") && !tokens.sees("+") && !tokens.sees("!") && !tokens.sees("~"))
    return parse_name(tokens);
  const Token& sign = tokens.next();
  Term term = parse_factor(tokens);
  const bool is_real = term.kind == Kind::float32 || term.kind == Kind::float64;
  if (sign.text == "!" && term.kind == Kind::name) {
    term.is_negated = !term.is_negated;
  } else if (sign.text == "-" && is_real) {
    term.value ^= std::uint64_t{1} << (term.kind == Kind::float32 ? 31 : 63);
  } else if (sign.text != "+") {
    if (term.kind != Kind::integer) fail_at(sign.line, quoted(sign.text), " needs a number");
    term.value = sign.text == "-"   ? 0 - term.value
                 : sign.text == "~" ? ~term.value
                                    : std::uint64_t{term.value == 0};
  }
  return term;
}

Term parse_expression(Tokens& tokens, int least_precedence) {
  Term left = parse_factor(tokens);
  while (true) {
    const auto* const found =
        std::ranges::find_if(operators, [&](const Operator& each) { return tokens.sees(each.mark); });
    if (found == operators.end() || found->precedence <= least_precedence) return left;
    const int line = tokens.next().line;
    Term right = parse_expression(tokens, found->precedence);
    if (found->mark == "|" && (left.kind == Kind::name || left.kind == Kind::sink))
      return {Kind::pair, 0, {}, {std::move(left), std::move(right)}};
    const bool is_offset = left.kind == Kind::name && found->precedence == 5;
    if (right.kind != Kind::integer || (left.kind != Kind::integer && !is_offset))
      fail_at(line, quoted(found->mark), " needs integers");
    if (found->mark == "/" && right.value == 0) fail_at(line, "it divides by zero");
    left.value = found->apply(left.value, right.value);
  }
}

}  // namespace

Term parse_term(Tokens& tokens) {
  const Tokens::Nesting nesting(tokens);
  const bool is_address = tokens.sees("[");
  // Parentheses enclose a call's parameters, unless they start an expression.
  const bool is_call = tokens.sees("(") && (tokens.peek(1).kind == Token::Kind::name || tokens.sees(")", 1) ||
                                            tokens.sees(",", 2));
  if (!is_address && !is_call && !tokens.sees("{")) return parse_expression(tokens);
  tokens.next();
  const std::string_view close = is_address ? "]" : is_call ? ")" : "}";
  Term term{is_address ? Kind::address : Kind::list};
  if (is_address || !tokens.sees(close)) {
    do {
      term.items.push_back(parse_term(tokens));
    } while (tokens.take(","));
  }
  tokens.expect(close);
  if (is_address && term.items[0].kind == Kind::name) std::swap(term.value, term.items[0].value);
  if (!is_address && tokens.take("|")) return {Kind::pair, 0, {}, {std::move(term), parse_term(tokens)}};
  return term;
}

std::uint64_t parse_count(Tokens& tokens) {
  const int line = tokens.peek().line;
  const Term term = parse_expression(tokens);
  if (term.kind != Kind::integer) fail_at(line, "an integer should stand here");
  return term.value;
}

}  // namespace tcnum::ptx::detail
