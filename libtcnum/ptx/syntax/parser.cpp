#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>

#include "ptx/syntax/limits.hpp"
#include "ptx/syntax/terms.hpp"

namespace tcnum::ptx::detail {
namespace {

constexpr std::array<std::pair<std::string_view, Space>, 5> declared_spaces{{{"global", Space::global},
                                                                             {"const", Space::constant},
                                                                             {"param", Space::parameter},
                                                                             {"local", Space::local},
                                                                             {"shared", Space::shared}}};

/// Whether a file is CUDA's, CUTLASS's or Triton's, and so not the one in which to look for a bug.
bool is_of_a_library(std::string_view path) {
  constexpr std::array parts{"/include/cuda",
                             "/include/crt/",
                             "/include/cute/",
                             "/include/cutlass/",
                             "/include/sm_",
                             "/include/device_",
                             "/include/cooperative_groups",
                             "/include/cccl/",
                             "/triton/language/"};
  return std::ranges::any_of(parts,
                             [&](const char* part) { return path.find(part) != std::string_view::npos; });
}

/// `extents` are those of the dimensions within the list's own.
void add_values(const Term& term, std::span<const std::uint64_t> extents, Declaration& variable) {
  if (term.kind != Term::Kind::list) return variable.values.push_back(term);
  const std::uint64_t each =
      std::accumulate(extents.begin(), extents.end(), std::uint64_t{1}, std::multiplies());
  for (const Term& item : term.items) {
    if (item.kind == Term::Kind::list && each != 0 && variable.values.size() % each != 0)
      fail_at(variable.line, variable.name,
              " has a short list of values before its last, which is not supported");
    add_values(item, extents.subspan(extents.empty() ? 0 : 1), variable);
  }
}

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(text) {}

  Syntax run() && {
    read_files();
    if (!tokens_.take_dotted("version")) tokens_.refuse("PTX's first directive, .version,");
    const std::optional<double> version =
        tcnum::detail::parse_real(tokens_.expect(Token::Kind::number, "a version"));
    syntax_.version = static_cast<int>(std::lround(std::clamp(version.value_or(0), 0.0, 100.0) * 10));
    while (!tokens_.sees(Token::Kind::end)) read_directive();
    if (syntax_.target.empty()) fail("the PTX has no .target");
    return std::move(syntax_);
  }

 private:
  int small_number() {
    const Token& token = tokens_.peek();
    const auto value = tcnum::detail::parse_integer<int>(tokens_.expect(Token::Kind::number, "a number"));
    if (!value) fail_at(token.line, quoted(token.text), " is no integer of 31 bits");
    return *value;
  }

  /// They may come after the lines that name them.
  void read_files() {
    const std::vector<Token>& all = tokens_.all();
    for (std::size_t n = 0; n + 2 < all.size(); ++n) {
      if (all[n].kind == Token::Kind::dotted && all[n].text == "file" &&
          all[n + 2].kind == Token::Kind::string)
        syntax_.files[tcnum::detail::parse_integer<int>(all[n + 1].text).value_or(0)] =
            printable(all[n + 2].text);
    }
  }

  void read_directive() {
    const int line = tokens_.peek().line;
    if (tokens_.take_dotted("target")) {
      syntax_.target = tokens_.expect(Token::Kind::name, "a target");
      while (tokens_.take(",")) tokens_.next();
    } else if (tokens_.take_dotted("address_size")) {
      if (small_number() != 64) fail_at(line, "only addresses of 64 bits are supported");
    } else if (tokens_.take_dotted("section")) {
      tokens_.skip_past("}");
    } else if (!read_annotation()) {
      const bool is_extern = tokens_.take_dotted("extern");
      std::ignore =
          tokens_.take_dotted("visible") || tokens_.take_dotted("weak") || tokens_.take_dotted("common");
      const bool is_kernel = tokens_.take_dotted("entry");
      if (is_kernel || tokens_.take_dotted("func")) return read_function(is_kernel);
      for (Declaration& each : read_declarations(is_extern)) syntax_.variables.push_back(std::move(each));
    }
  }

  /// The directives that may stand anywhere, and change no result.
  bool read_annotation() {
    if (tokens_.take_dotted("pragma")) {
      tokens_.skip_past(";");
    } else if (tokens_.take_dotted("file")) {
      small_number();
      tokens_.expect(Token::Kind::string, "a file's name");
      while (tokens_.take(",")) tokens_.next();
    } else if (tokens_.take_dotted("loc")) {
      read_location();
    } else {
      return false;
    }
    return true;
  }

  /// A line of a library counts as the user's line that it was inlined at, or else as the last of the user's.
  void read_location() {
    const auto read_place = [&] { return std::array{small_number(), small_number(), small_number()}; };
    const std::array place = read_place();
    SourceLine caller = source_;
    while (tokens_.take(",")) {
      if (tokens_.expect(Token::Kind::name, "function_name or inlined_at") == "inlined_at") {
        const std::array at = read_place();
        caller = places_.try_emplace(at, SourceLine{0, at[0], at[1]}).first->second;
      } else {
        parse_term(tokens_);
      }
    }
    const auto file = syntax_.files.find(place[0]);
    const bool is_users = file != syntax_.files.end() && !is_of_a_library(file->second) && place[1] > 0;
    source_ = places_[place] = is_users || caller.file == 0 ? SourceLine{0, place[0], place[1]} : caller;
  }

  void skip_attributes() {
    while (tokens_.take_dotted("attribute")) {
      tokens_.expect("(");
      for (int depth = 1; depth > 0; tokens_.next())
        depth += tokens_.sees("(") ? 1 : tokens_.sees(")") ? -1 : 0;
    }
  }

  void read_function(bool is_kernel) {
    Function function{.name = {}, .is_kernel = is_kernel};
    skip_attributes();
    function.results = read_parameters();
    function.name = tokens_.expect(Token::Kind::name, "a function's name");
    function.parameters = read_parameters();
    while (tokens_.sees(Token::Kind::dotted)) {
      if (read_annotation()) continue;
      std::vector<std::uint64_t>& numbers = function.directives[std::string(tokens_.next().text)];
      for (bool more = tokens_.sees(Token::Kind::number); more; more = tokens_.take(","))
        numbers.push_back(parse_count(tokens_));
    }
    source_ = {};
    if (!tokens_.take(";")) function.body = read_scope();
    syntax_.functions.push_back(std::move(function));
  }

  std::vector<Declaration> read_parameters() {
    std::vector<Declaration> all;
    if (!tokens_.take("(") || tokens_.take(")")) return all;
    do {
      all.push_back(read_declarator(read_qualifiers()));
    } while (tokens_.take(","));
    tokens_.expect(")");
    return all;
  }

  /// All that comes before the name.
  Declaration read_qualifiers() {
    Declaration made{.name = {}, .line = tokens_.peek().line};
    for (const auto& [name, space] : declared_spaces) {
      if (!made.space && tokens_.take_dotted(name)) made.space = space;
    }
    if (!made.space && !tokens_.take_dotted("reg")) tokens_.refuse("a declaration");
    std::optional<Type> type;
    bool is_pointer = false;
    for (skip_attributes(); tokens_.sees(Token::Kind::dotted); skip_attributes()) {
      const std::string_view word = tokens_.next().text;
      // What follows .ptr describes what it points to.
      is_pointer |= word == "ptr";
      if (word == "align") {
        const auto alignment = static_cast<std::uint64_t>(small_number());
        if (!std::has_single_bit(alignment) || alignment > 1 << 16)
          fail_at(made.line, "no alignment can be ", alignment);
        if (!is_pointer) made.alignment = alignment;
      } else if (made.space && (word == "v2" || word == "v4")) {
        made.elements = word == "v2" ? 2 : 4;
      } else if (find_type(word)) {
        type = find_type(word);
      } else if (!is_pointer) {
        fail_at(made.line, "a declaration with ", quoted(concat(".", word)), " is not supported");
      }
    }
    if (!type) tokens_.refuse("a type");
    made.type = *type;
    made.alignment = std::max(made.alignment, made.bytes());
    return made;
  }

  Declaration read_declarator(Declaration made) {
    made.name = tokens_.expect(Token::Kind::name, "a name");
    if (!made.space && tokens_.take("<")) {
      made.count = static_cast<std::uint64_t>(small_number());
      tokens_.expect(">");
    }
    const std::uint64_t vector_length = made.elements;
    std::vector<std::uint64_t> extents;
    while (made.space && tokens_.take("[")) {
      made.elements *= extents.emplace_back(
          tokens_.sees("]") ? 0 : std::min(parse_count(tokens_), most_variable_bytes + 1));
      if (made.elements > most_variable_bytes)
        fail_at(made.line, made.name, " has more than ", most_variable_bytes, " elements");
      tokens_.expect("]");
    }
    extents.push_back(vector_length);
    if (tokens_.take("=")) add_values(parse_term(tokens_), std::span(extents).subspan(1), made);
    if (made.elements == 0) made.elements = made.values.size();
    if (made.values.size() > made.elements) fail_at(made.line, made.name, " has more values than elements");
    return made;
  }

  std::vector<Declaration> read_declarations(bool is_extern) {
    Declaration common = read_qualifiers();
    common.is_extern = is_extern;
    std::vector<Declaration> all;
    do {
      all.push_back(read_declarator(common));
    } while (tokens_.take(","));
    tokens_.expect(";");
    return all;
  }

  Scope read_scope() {
    const Tokens::Nesting nesting(tokens_);
    tokens_.expect("{");
    Scope scope;
    while (!tokens_.take("}")) {
      if (tokens_.peek().text == "pragma" && tokens_.peek(1).text == "nounroll")
        scope.items.emplace_back(
            Statement{.opcode = "pragma", .modifiers = {"nounroll"}, .where = {tokens_.peek().line}});
      if (read_annotation() || tokens_.take(";")) continue;
      if (tokens_.sees("{")) {
        scope.items.emplace_back(read_scope());
      } else if (tokens_.sees(Token::Kind::dotted)) {
        for (Declaration& each : read_declarations(tokens_.take_dotted("extern")))
          scope.items.emplace_back(std::move(each));
      } else if (tokens_.sees(":", 1)) {
        scope.items.emplace_back(read_label());
      } else {
        scope.items.emplace_back(read_statement());
      }
    }
    return scope;
  }

  Label read_label() {
    Label label{tokens_.peek().line, std::string(tokens_.expect(Token::Kind::name, "a label"))};
    tokens_.expect(":");
    if (tokens_.take_dotted("callprototype") || tokens_.take_dotted("calltargets")) tokens_.skip_past(";");
    if (!tokens_.take_dotted("branchtargets")) return label;
    do {
      label.targets.emplace_back(tokens_.expect(Token::Kind::name, "a label"));
    } while (tokens_.take(","));
    tokens_.expect(";");
    return label;
  }

  Statement read_statement() {
    Statement statement{.opcode = {}, .where = {tokens_.peek().line, source_.file, source_.line}};
    if (tokens_.take("@")) {
      const bool is_negated = tokens_.take("!");
      const bool is_number = tokens_.sees(Token::Kind::number);
      statement.guard = is_number ? Term{Term::Kind::integer, static_cast<std::uint64_t>(small_number())}
                                  : Term{Term::Kind::name, 0,
                                         std::string(tokens_.expect(Token::Kind::name, "a predicate"))};
      statement.guard->is_negated = is_negated;
    }
    statement.opcode = tokens_.expect(Token::Kind::name, "an instruction");
    while (tokens_.sees(Token::Kind::dotted)) statement.modifiers.emplace_back(tokens_.next().text);
    if (tokens_.take(";")) return statement;
    do {
      statement.operands.push_back(parse_term(tokens_));
    } while (tokens_.take(","));
    tokens_.expect(";");
    return statement;
  }

  Tokens tokens_;
  Syntax syntax_;
  SourceLine source_;
  std::map<std::array<int, 3>, SourceLine> places_;  ///< What each file, line and column counts as.
};

}  // namespace

Syntax parse(std::string_view text) { return Parser(text).run(); }

}  // namespace tcnum::ptx::detail
