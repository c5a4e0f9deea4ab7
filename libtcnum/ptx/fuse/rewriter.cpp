#include "ptx/fuse/rewriter.hpp"

#include <algorithm>

namespace tcnum::ptx::detail::fusion {

Term Rewriter::compute(Index place, Type type, std::string opcode, std::vector<std::string> modifiers,
                       std::vector<Term> sources) {
  const Term result = code_.add_register(type);
  sources.insert(sources.begin(), result);
  insert(place, std::move(opcode), std::move(modifiers), std::move(sources));
  return result;
}

Operation& Rewriter::insert(Index place, std::string opcode, std::vector<std::string> modifiers,
                            std::vector<Term> operands) {
  Statement statement{
      std::move(opcode), std::move(modifiers), std::move(operands), {}, code_.operations[place].where};
  return inserted_[place].emplace_back(Operation{std::move(statement), "-"});
}

void Rewriter::replace(Index place, std::string opcode, std::vector<std::string> modifiers,
                       std::vector<Term> sources) {
  const Operation& old = code_.operations[place];
  sources.insert(sources.begin(), old.operands[0]);
  replaced_[place] = {{std::move(opcode), std::move(modifiers), std::move(sources), old.guard, old.where},
                      old.written.empty() ? old.opcode : old.written};
}

void Rewriter::doubt(Index place, std::string text) {
  code_.operations[place].remark = {.kind = Remark::Kind::may_differ, .text = std::move(text)};
}

void Rewriter::apply() && {
  for (auto& [place, operation] : replaced_) {
    operation.remark = code_.operations[place].remark;
    code_.operations[place] = std::move(operation);
  }
  if (inserted_.empty()) return;
  std::vector<Operation> operations;
  for (Index place = 0; place < code_.operations.size(); ++place) {
    if (const auto found = inserted_.find(place); found != inserted_.end()) {
      std::ranges::move(found->second, std::back_inserter(operations));
    }
    operations.push_back(std::move(code_.operations[place]));
  }
  code_.operations = std::move(operations);
}

}  // namespace tcnum::ptx::detail::fusion
