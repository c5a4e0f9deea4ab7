// Changes to a kernel's operations, gathered while the graph still refers to the old ones.
#pragma once

#include "ptx/fuse/flow.hpp"

namespace tcnum::ptx::detail::fusion {

class Rewriter {
 public:
  explicit Rewriter(Code& code) : code_(code) {}

  /// Adds an operation before the one at `place`, and returns the new register that it sets.
  Term compute(Index place, Type type, std::string opcode, std::vector<std::string> modifiers,
               std::vector<Term> sources);
  /// The same with any operands. The caller may complete it until the next call.
  Operation& insert(Index place, std::string opcode, std::vector<std::string> modifiers,
                    std::vector<Term> operands);
  /// The operation keeps its result, its guard and the name under which it is reported.
  void replace(Index place, std::string opcode, std::vector<std::string> modifiers,
               std::vector<Term> sources);
  void doubt(Index place, std::string text);
  void mark_as_foldable(Index place) { code_.operations[place].may_be_folded = true; }

  void apply() &&;

 private:
  Code& code_;
  std::map<Index, std::vector<Operation>> inserted_;
  std::map<Index, Operation> replaced_;
};

}  // namespace tcnum::ptx::detail::fusion
