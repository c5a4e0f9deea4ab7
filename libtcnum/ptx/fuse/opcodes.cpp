#include "ptx/fuse/opcodes.hpp"

#include <algorithm>
#include <cmath>

namespace tcnum::ptx::detail::fusion {
namespace {

bool has_any(const Operation& operation, std::initializer_list<std::string_view> modifiers) {
  return std::ranges::any_of(modifiers, [&](std::string_view each) { return operation.has(each); });
}

/// It works on one thread's registers alone.
bool is_arithmetic(const Operation& operation) {
  return is_one_of(
      operation.opcode,
      {"mov",  "add",      "mul",   "fma",   "sub",  "cvt",  "selp", "setp",    "and", "or",   "xor",   "not",
       "shl",  "shr",      "mad",   "max",   "min",  "neg",  "abs",  "div",     "rem", "ex2",  "lg2",   "rcp",
       "sqrt", "sin",      "cos",   "rsqrt", "tanh", "prmt", "lop3", "shf",     "bfe", "bfi",  "cvta",  "set",
       "slct", "copysign", "cnot",  "testp", "popc", "clz",  "brev", "bfind",   "fns", "bmsk", "szext", "sad",
       "dp4a", "dp2a",     "mul24", "mad24", "addc", "subc", "madc", "isspacep"});
}

}  // namespace

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

Form::Form(const Operation& operation) {
  for (const std::string& modifier : operation.modifiers) {
    if (const std::optional<Type> found = find_type(modifier)) {
      if (!type) type = found;
      source = found;
    } else if (is_one_of(modifier, {"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi", "rna", "rs"})) {
      rounding = modifier;
    } else if (modifier == "ftz") {
      flushes = true;
    } else if (modifier == "sat") {
      saturates = true;
    } else if (!is_one_of(modifier, {"approx", "full", lane_mark})) {
      is_plain = false;
    }
  }
  for (const Term& operand : operation.operands) is_plain &= operand.items.empty();
}

bool has_results(const Operation& operation) {
  if (operation.operands.empty() || operation.operands[0].kind == Term::Kind::address) return false;
  if (is_one_of(operation.opcode, {"bar", "barrier"})) return operation.has("red");
  if (operation.opcode == "tcgen05") return operation.has("ld");
  return !is_one_of(operation.opcode, {"label", "bra", "brx", "call", "nanosleep", "stackrestore"});
}

bool has_effect(const Operation& operation) {
  if (operation.opcode == "ld") return has_any(operation, {"volatile", "relaxed", "acquire", "mmio"});
  if (is_arithmetic(operation)) return operation.has("cc");
  return !is_one_of(operation.opcode, {"label", "pragma", "ldu", "ldmatrix", "mma"});
}

Answer becomes_branch(const Operation& operation, const Card& card) {
  const std::string& opcode = operation.opcode;
  const auto unless = [](bool is_spared) { return is_spared ? Answer::no : Answer::yes; };
  if (is_one_of(opcode, {"div", "rem"}) && !has_any(operation, {"f32", "f64"})) {
    return unless(operation.has("u32"));
  }
  if (is_one_of(opcode, {"div", "rcp", "sqrt"})) return unless(has_any(operation, {"approx", "full"}));
  if (opcode == "rsqrt") return unless(!operation.has("f64") || operation.has("ftz"));
  if (is_one_of(opcode, {"membar", "fence"})) return unless(has_any(operation, {"proxy", "mbarrier_init"}));
  if (opcode == "call") return Answer::yes;

  const bool is_doubtful =
      (opcode == "label" && operation.has("return")) ||  // The call may not have been inlined.
      (opcode == "bfind" && has_any(operation, {"u64", "s64"})) ||
      (is_one_of(opcode, {"atom", "red"}) && card.capability < 90 &&
       has_any(operation, {"acquire", "release", "acq_rel"})) ||
      (opcode == "cp" && operation.has("bulk") && card.capability >= 120) ||
      (is_one_of(opcode, {"mma", "wmma"}) && has_any(operation, {"s4", "u4", "b1", "m8n8k4"}));
  return is_doubtful ? Answer::maybe : Answer::no;
}

bool is_jumped_over(const Operation& operation) { return !is_arithmetic(operation); }

bool loads_constant(const Operation& operation) {
  return operation.opcode == "ld" && has_any(operation, {"param", "const"});
}

std::optional<Division> division_of(const Operation& operation) {
  if (!is_one_of(operation.opcode, {"div", "rcp"}) || !operation.has("f32")) return {};
  const bool flushes = operation.has("ftz");
  const bool is_reciprocal = operation.opcode == "rcp";
  if (operation.operands.size() != (is_reciprocal ? 2U : 3U)) return {};
  if (operation.has("full") && !is_reciprocal) return Division{true, !flushes, flushes};
  if (!operation.has("approx") || (is_reciprocal && flushes)) return {};
  return Division{is_reciprocal, !flushes, flushes};
}

float Division::scale_for(float divisor) const {
  if (shrinks_large && std::abs(divisor) > large) return shrink;
  return grows_tiny && std::abs(divisor) < tiny ? growth : 1;
}

float Division::reciprocal_of(float divisor) const {
  return flushed(1 / flushed(divisor * scale_for(divisor)));
}

}  // namespace tcnum::ptx::detail::fusion
