// One kernel with its calls inlined, and all names resolved.
#pragma once

#include "ptx/syntax/syntax.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::ptx::detail {

/// The generic addresses of the other spaces lie above all of the host's.
inline constexpr int window_shift = 56;
constexpr std::uint64_t window_of(Space space) {
  const int number = space == Space::parameter ? 1
                     : space == Space::local   ? 2
                     : space >= Space::shared  ? 3
                                               : 0;
  return static_cast<std::uint64_t>(number) << window_shift;
}

/// A shared address has its block's rank in the cluster above this many bits.
inline constexpr int rank_shift = 24;
constexpr std::uint32_t without_rank(std::uint64_t address) { return address & ((1U << rank_shift) - 1); }
/// As on a card, the first addresses are not the kernel's.
inline constexpr std::uint32_t shared_start = 1024;

struct Register {
  Type type;
  std::string special = {};  ///< Such as "%tid.x", if the machine sets it.
};

/// A statement whose operands are resolved.
struct Operation : Statement {
  /// The opcode to report, where a pass has rewritten the one that was written, or "-" for one that it added.
  std::string written = {};
  std::optional<Remark> remark = {};  ///< Reported if the operation runs. Its kind and text suffice.
  bool may_be_folded =
      false;  ///< A neg or an abs that ptxas may leave to an instruction which keeps a NaN's bits.
};

/// Where a kernel's parameters and variables lie.
struct Frame {
  Signature signature;
  std::vector<std::uint64_t> parameter_offsets;
  std::uint64_t parameter_bytes = 0;
  std::uint64_t local_bytes = 0;
  std::uint64_t dynamic_shared_start = 0;  ///< The address of shared memory that a launch adds.
};

/// Some opcodes are the linker's own. "label" has a label as its operand, and does nothing; it is
/// "label.return" at the end of an inlined call. "pragma.nounroll" stands for that directive. "call" remains
/// only for vprintf and __assertfail, whose name is its modifier, and whose operands are the addresses of the
/// result and of each parameter. "ret" of a function becomes "bra", and that of the kernel "exit".
struct Code : Frame {
  std::vector<Operation> operations;
  std::vector<Register> registers;
  std::size_t labels = 0;

  Term add_register(Type type) {
    registers.push_back({type});
    return {Term::Kind::reg, registers.size() - 1};
  }
};

/// Calls `visit(number)` for each register that a term names.
void for_each_named_register(const Term& term, const auto& visit) {
  if (term.kind == Term::Kind::reg) visit(static_cast<std::uint32_t>(term.value));
  for (const Term& item : term.items) for_each_named_register(item, visit);
}

/// The memory of a module's variables in .global and .const, with their first values.
class Variables {
 public:
  explicit Variables(const Syntax& syntax);

  /// Of one at the top of the module. Null if there is none.
  const Declaration* find(std::string_view name) const;
  std::span<std::byte> memory_of(const Declaration& variable) const { return memory_.at(&variable); }
  std::vector<Allocation> allocations() const;

 private:
  void add(const Declaration& variable);
  void add_all(const Scope& scope);
  void set_values(const Declaration& variable, const Syntax& syntax);

  std::map<std::string_view, const Declaration*> names_;
  std::map<const Declaration*, std::span<std::byte>> memory_;
  std::vector<std::vector<std::byte>> storage_;
  std::uint64_t bytes_ = 0;
};

/// The bits that a number has as an operand of this type. Unset if it cannot be one.
std::optional<std::uint64_t> bits_of(const Term& number, Type type);

Location location_of(const Syntax& syntax, const SourceLine& where);

/// Throws an Error that names the line.
Code link(const Syntax& syntax, const Function& kernel, const Variables& variables);

}  // namespace tcnum::ptx::detail
