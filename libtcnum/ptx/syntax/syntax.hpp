// A PTX file as it is written.
#pragma once

#include <map>
#include <variant>
#include <vector>

#include "ptx/syntax/types.hpp"

namespace tcnum::ptx::detail {

struct SourceLine {
  int ptx = 0;
  int file = 0;  ///< The number of a .file, or 0.
  int line = 0;
};

/// An operand. Linking leaves no names, but registers, variables and labels in their place.
struct Term {
  enum class Kind : std::uint8_t {
    name,
    integer,
    float32,
    float64,
    sink,      ///< _
    list,      ///< {a, b}, or (a, b) in a call.
    pair,      ///< a|b
    address,   ///< [base + value], where the base is the first item. A tensor's coordinates may follow it.
    reg,       ///< `value` is its number.
    variable,  ///< `value` is its address in `space`.
    label,     ///< `value` is its number.
  };

  Kind kind = Kind::integer;
  std::uint64_t value = 0;  ///< A number's bits, or what is added to a name.
  std::string name = {};
  std::vector<Term> items = {};
  bool is_negated = false;  ///< !p
  Space space = Space::generic;

  friend bool operator==(const Term&, const Term&) = default;
};

/// One instruction.
struct Statement {
  std::string opcode;
  std::vector<std::string> modifiers = {};  ///< Without their dots, the types among them.
  std::vector<Term> operands = {};
  std::optional<Term> guard = {};
  SourceLine where = {};

  bool has(std::string_view modifier) const;
  /// Such as "add.rn.f32".
  std::string spelling() const;
};

/// Of a register or a variable.
struct Declaration {
  std::string name;
  std::optional<Space> space = {};  ///< Unset for a register.
  Type type = Type::b8;
  std::uint64_t elements = 1;  ///< 0 for an array without a size.
  std::uint64_t alignment = 0;
  std::uint64_t count = 0;  ///< Of the registers name<count>; 0 for a single one.
  bool is_extern = false;
  std::vector<Term> values = {};  ///< The first elements'. A name stands for its address.
  int line = 0;

  std::uint64_t bytes() const { return elements * bytes_of(type); }
};

struct Label {
  int line = 0;
  std::string name;
  std::vector<std::string> targets = {};  ///< If it names a list of .branchtargets.
};

/// What stands between braces.
struct Scope {
  std::vector<std::variant<Statement, Declaration, Label, Scope>> items;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Declaration> results = {};
  std::vector<Declaration> parameters = {};
  /// Such as "reqntid", with its numbers.
  std::map<std::string, std::vector<std::uint64_t>, std::less<>> directives = {};
  std::optional<Scope> body = {};
};

struct Syntax {
  int version = 0;  ///< 87 for 8.7.
  std::string target = {};
  std::map<int, std::string> files = {};
  std::vector<Declaration> variables = {};
  std::vector<Function> functions = {};
};

/// Throws an Error that names the line.
Syntax parse(std::string_view text);

}  // namespace tcnum::ptx::detail
