#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "ptx/link/code.hpp"
#include "ptx/syntax/limits.hpp"
#include "ptx/syntax/tokens.hpp"
#include "support/progress.hpp"

namespace tcnum::ptx::detail {
namespace {

/// The names of one scope.
struct Names {
  const Names* outer = nullptr;
  std::unordered_map<std::string_view, Term> single = {};
  /// The first register of each name<count>, and the count.
  std::unordered_map<std::string_view, std::pair<std::uint64_t, std::uint64_t>> numbered = {};

  std::optional<Term> find(std::string_view name) const {
    if (const auto found = single.find(name); found != single.end()) return found->second;
    for (std::size_t cut = name.find_last_not_of("0123456789") + 1; cut < name.size(); ++cut) {
      const auto found = numbered.find(name.substr(0, cut));
      const auto number = tcnum::detail::parse_integer<std::uint64_t>(name.substr(cut));
      if (found != numbered.end() && number && *number < found->second.second)
        return Term{Term::Kind::reg, found->second.first + *number};
    }
    return outer != nullptr ? outer->find(name) : std::nullopt;
  }
};

/// Takes a variable's bytes from the end of a space, and returns where they start.
std::uint64_t place_after(std::uint64_t& end, std::uint64_t alignment, std::uint64_t bytes) {
  const std::uint64_t start = (end + alignment - 1) / alignment * alignment;
  end = start + bytes;
  return start;
}

Term variable_term(Space space, std::uint64_t address) {
  return {.kind = Term::Kind::variable, .value = address, .space = space};
}

class Linker {
 public:
  Linker(const Syntax& syntax, const Variables& variables) : syntax_(syntax), variables_(variables) {}

  Code run(const Function& kernel) && {
    code_.signature.name = kernel.name;
    Names names;
    for (const Declaration& each : kernel.parameters) {
      const std::uint64_t offset = place_after(code_.parameter_bytes, each.alignment, each.bytes());
      if (code_.parameter_bytes > most_parameter_bytes)
        fail_at(each.line, "the parameters take more than ", most_parameter_bytes, " bytes");
      names.single[each.name] = variable_term(Space::parameter, window_of(Space::parameter) + offset);
      code_.parameter_offsets.push_back(offset);
      code_.signature.parameters.push_back({each.name, to_string(each.type), each.bytes()});
    }
    add_scope(kernel.body.value(), &names, std::nullopt);
    add({.opcode = "exit", .where = where_});

    code_.signature.shared_bytes = shared_end_ - shared_start;
    code_.dynamic_shared_start = place_after(shared_end_, dynamic_alignment_, 0);
    for (Operation& operation : code_.operations) {
      for (Term& term : operation.operands) place_dynamic_shared(term);
    }
    return std::move(code_);
  }

 private:
  /// Marks an address in the shared memory that a launch adds, until it is known where that starts.
  static constexpr std::string_view dynamic_mark = "dynamic";

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(location_of(syntax_, where_), ": ", parts...);
  }

  void add(Statement statement) {
    if (code_.operations.size() == most_operations)
      refuse("the kernel has more than ", most_operations, " instructions");
    tcnum::detail::checkpoint(1 << 8);
    code_.operations.push_back({std::move(statement)});
  }

  Term new_label() { return {Term::Kind::label, code_.labels++}; }
  void add_label(const Term& label) { add({.opcode = "label", .operands = {label}, .where = where_}); }

  Term declare(const Declaration& variable) {
    if (!variable.space) {
      const std::uint64_t first = code_.registers.size();
      if (first + variable.count >= most_operations)
        fail_at(variable.line, "the kernel has more than ", most_operations, " registers");
      code_.registers.resize(first + std::max<std::uint64_t>(variable.count, 1), {variable.type});
      return {Term::Kind::reg, first};
    }
    if (variable.space == Space::shared) return declare_shared(variable);
    if (variable.space == Space::local || variable.space == Space::parameter) {
      const std::uint64_t address = place_after(local_end_, variable.alignment, variable.bytes());
      code_.local_bytes = std::max(code_.local_bytes, local_end_);
      if (local_end_ > most_local_bytes)
        fail_at(variable.line, "a thread has more than ", most_local_bytes, " bytes of local memory");
      return variable_term(*variable.space,
                           variable.space == Space::local ? address : window_of(Space::local) + address);
    }
    if (variable.is_extern) refuse(variable.name, " is defined in another module; compile without -rdc");
    return variable_term(*variable.space,
                         std::bit_cast<std::uintptr_t>(variables_.memory_of(variable).data()));
  }

  /// Each has one place, however often its function is inlined.
  Term declare_shared(const Declaration& variable) {
    if (variable.is_extern) {
      dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
      return {.kind = Term::Kind::variable, .name = std::string(dynamic_mark), .space = Space::shared};
    }
    const auto [place, is_new] = shared_.try_emplace(&variable);
    if (is_new) place->second = place_after(shared_end_, variable.alignment, variable.bytes());
    if (shared_end_ >> rank_shift != 0)
      fail_at(variable.line, "no GPU has ", shared_end_, " bytes of shared memory");
    return variable_term(Space::shared, place->second);
  }

  void place_dynamic_shared(Term& term) const {
    if (term.kind == Term::Kind::variable && term.name == dynamic_mark) {
      term.value += code_.dynamic_shared_start;
      term.name.clear();
    }
    for (Term& item : term.items) place_dynamic_shared(item);
  }

  Term special(const std::string& name) {
    const auto [found, is_new] = specials_.try_emplace(name, code_.registers.size());
    const bool is_wide = name == "%clock64" || name == "%globaltimer" || name == "%gridid";
    if (is_new) code_.registers.push_back({is_wide ? Type::u64 : Type::u32, name});
    return {Term::Kind::reg, found->second};
  }

  void count_parts(std::size_t more) {
    if ((parts_ += more) > most_parts)
      refuse("the kernel has more than ", most_parts, " operands, statements and scopes");
  }

  Term resolve(Term term, const Names& names) {
    count_parts(1);
    for (Term& item : term.items) item = resolve(std::move(item), names);
    if (term.kind != Term::Kind::name) return term;
    std::optional<Term> found = names.find(term.name);
    const Declaration* const variable = found ? nullptr : variables_.find(term.name);
    if (variable != nullptr && variable->space && variable->space != Space::local &&
        variable->space != Space::parameter)
      found = declare(*variable);
    if (!found && term.name.starts_with('%')) found = special(term.name);
    if (!found)
      refuse(quoted(term.name), find_function(term.name) != nullptr
                                    ? " is a function, whose address is not supported"
                                    : " is not declared");
    if (term.value != 0 && found->kind != Term::Kind::variable)
      refuse("only a variable takes an offset, and ", term.name, " is none");
    count_parts(found->items.size());
    found->value += term.value;
    found->is_negated = term.is_negated;
    return *std::move(found);
  }

  /// A return goes to `end`, or in a kernel ends the thread.
  void add_scope(const Scope& scope, const Names* outer, const std::optional<Term>& end) {
    // A module can hold a vast tree of calls that has no instruction.
    count_parts(scope.items.size() + 1);
    if (++depth_ > 4 * most_depth) refuse("calls and braces nest more than ", 4 * most_depth, " deep");
    Names names{outer};
    const std::uint64_t local_start = local_end_;
    for (const auto& item : scope.items) {
      const auto* label = std::get_if<Label>(&item);
      if (label != nullptr && label->targets.empty() &&
          !names.single.emplace(label->name, new_label()).second)
        fail_at(label->line, label->name, " is declared twice");
    }
    for (const auto& item : scope.items) {
      if (const auto* variable = std::get_if<Declaration>(&item)) {
        bind(*variable, declare(*variable), names);
      } else if (const auto* label = std::get_if<Label>(&item)) {
        define(*label, names);
      } else if (const auto* inner = std::get_if<Scope>(&item)) {
        add_scope(*inner, &names, end);
      } else {
        add_statement(std::get<Statement>(item), names, end);
      }
    }
    local_end_ = local_start;
    --depth_;
  }

  static void bind(const Declaration& variable, const Term& term, Names& names) {
    if (variable.count > 0) {
      names.numbered[variable.name] = {term.value, variable.count};
    } else {
      names.single[variable.name] = term;
    }
  }

  void define(const Label& label, Names& names) {
    if (label.targets.empty()) {
      if (names.single[label.name].kind != Term::Kind::label)
        fail_at(label.line, label.name, " is declared twice");
      return add_label(names.single[label.name]);
    }
    Term list{Term::Kind::list};
    for (const std::string& target : label.targets) {
      if (list.items.emplace_back(resolve({Term::Kind::name, 0, target}, names)).kind != Term::Kind::label)
        fail_at(label.line, label.name, " has the target ", target, ", which is no label");
    }
    names.single[label.name] = list;
  }

  void add_statement(Statement statement, const Names& names, const std::optional<Term>& end) {
    where_ = statement.where;
    if (statement.guard) statement.guard = resolve(*statement.guard, names);
    if (statement.opcode == "call") return add_call(statement, names);
    if (statement.opcode == "label") refuse("there is no instruction label");
    for (Term& term : statement.operands) term = resolve(std::move(term), names);
    if (statement.opcode == "ret")
      statement = {
          end ? "bra" : "exit", {}, end ? std::vector{*end} : std::vector<Term>(), statement.guard, where_};
    add(std::move(statement));
  }

  /// The one with a body, if there is one.
  const Function* find_function(std::string_view name) const {
    const Function* found = nullptr;
    for (const Function& each : syntax_.functions) {
      if (each.name == name && (found == nullptr || each.body)) found = &each;
    }
    return found;
  }

  void add_call(const Statement& call, const Names& names) {
    std::span<const Term> rest(call.operands);
    const auto take_list = [&] {
      if (rest.empty() || rest[0].kind != Term::Kind::list) return std::vector<Term>();
      return resolve(std::exchange(rest, rest.subspan(1))[0], names).items;
    };
    const std::vector<Term> results = take_list();
    const Function* const callee = rest.empty() ? nullptr : find_function(rest[0].name);
    if (callee == nullptr) refuse("a call through a pointer is not supported");
    rest = rest.subspan(1);
    const std::vector<Term> arguments = take_list();
    if (results.size() != callee->results.size() || arguments.size() != callee->parameters.size() ||
        !rest.empty())
      refuse("the call does not fit the declaration of ", callee->name);
    if (callee->body) return add_inlined(call, *callee, results, arguments);
    if (callee->name != "vprintf" && callee->name != "__assertfail")
      refuse("a call of ", callee->name, " is not supported, as the PTX does not define it");
    Statement kept{"call", {callee->name}, results, call.guard, call.where};
    kept.operands.insert(kept.operands.end(), arguments.begin(), arguments.end());
    add(std::move(kept));
  }

  void add_inlined(const Statement& call, const Function& callee, std::span<const Term> results,
                   std::span<const Term> arguments) {
    if (std::ranges::count(callers_, &callee) > 0)
      refuse(callee.name, " calls itself, and recursion is not supported");
    const Term end = new_label();
    const Term skipped = new_label();
    if (call.guard) {
      Term unless = *call.guard;
      unless.is_negated = !unless.is_negated;
      add({"bra", {}, {skipped}, unless, call.where});
    }
    // Parameters in memory are the caller's own, and those in registers are copied.
    Names names;
    const auto pass = [&](const Declaration& formal, const Term& actual) {
      if (formal.space && actual.kind != Term::Kind::variable)
        refuse(formal.name, " must be given a variable in .param");
      return names.single[formal.name] = formal.space ? actual : declare(formal);
    };
    const auto copy = [&](const Declaration& formal, const Term& to, const Term& from) {
      if (!formal.space) add({"mov", {to_string(formal.type)}, {to, from}, {}, call.where});
    };
    for (std::size_t n = 0; n < arguments.size(); ++n)
      copy(callee.parameters[n], pass(callee.parameters[n], arguments[n]), arguments[n]);
    for (std::size_t n = 0; n < results.size(); ++n) pass(callee.results[n], results[n]);
    callers_.push_back(&callee);
    add_scope(callee.body.value(), &names, end);
    callers_.pop_back();
    add({"label", {"return"}, {end}, {}, call.where});
    for (std::size_t n = 0; n < results.size(); ++n)
      copy(callee.results[n], results[n], names.single[callee.results[n].name]);
    if (call.guard) add_label(skipped);
  }

  const Syntax& syntax_;
  const Variables& variables_;
  Code code_;
  SourceLine where_;
  std::vector<const Function*> callers_;
  std::uint64_t parts_ = 0;
  int depth_ = 0;
  std::map<std::string, std::uint64_t> specials_;
  std::map<const Declaration*, std::uint64_t> shared_;
  std::uint64_t shared_end_ = shared_start;
  std::uint64_t dynamic_alignment_ = 16;
  std::uint64_t local_end_ = 0;
};

}  // namespace

Code link(const Syntax& syntax, const Function& kernel, const Variables& variables) {
  return Linker(syntax, variables).run(kernel);
}

}  // namespace tcnum::ptx::detail
