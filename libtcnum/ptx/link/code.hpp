// One kernel with its calls inlined, and all names resolved.
#pragma once

#include "ptx/syntax/syntax.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::ptx::detail {

struct Register {
  Type type;
  std::string special = {};  ///< Such as "%tid.x", if the machine sets it.
};

/// A statement whose operands are resolved.
struct Operation : Statement {
  /// The opcode to report, where a pass has rewritten the one that was written.
  std::string written = {};
  std::optional<Remark> remark = {};  ///< Reported if the operation runs. Its kind and text suffice.
};

/// Three opcodes are the linker's own. "label" has a label as its operand, and does nothing. "call" remains only
/// for vprintf and __assertfail, whose name is its modifier, and whose operands are the addresses of the result
/// and of each parameter. "ret" of a function becomes "bra", and that of the kernel "exit".
struct Code {
  std::vector<Operation> operations;
  std::vector<Register> registers;
  std::size_t labels = 0;

  Signature signature;
  std::vector<std::uint64_t> parameter_offsets;
  std::uint64_t parameter_bytes = 0;
  std::uint64_t local_bytes = 0;
  std::uint64_t dynamic_shared_start = 0;  ///< The address of shared memory that a launch adds.

  Term add_register(Type type) {
    registers.push_back({type});
    return {Term::Kind::reg, registers.size() - 1};
  }
};

/// A module's variables in .global and .const, by name.
using Variables = std::map<std::string, std::span<std::byte>, std::less<>>;

/// Throws an Error that names the line.
Code link(const Syntax& syntax, const Function& kernel, const Variables& variables);

}  // namespace tcnum::ptx::detail
