// A kernel in static single assignment: every value that it computes, and what each is computed from.
#pragma once

#include "ptx/fuse/flow.hpp"
#include "ptx/fuse/opcodes.hpp"

namespace tcnum::ptx::detail::fusion {

struct Value {
  enum class Kind : std::uint8_t {
    unknown,    ///< Of a register that was never written.
    special,    ///< `bits` is the number of its register.
    constant,   ///< `bits`.
    operation,  ///< Its inputs are its operands, with lists laid flat. It stands for a lone result too.
    part,       ///< Result number `bits` of an operation that has several.
    merge,      ///< At a block's start, with an input for each edge.
    choice,     ///< Its first input if the third is true, or else the second.
    inverse,    ///< Of a predicate.
    sign,       ///< Its input, negated if `bits` is 1, and flushed if its form says so.
    pair,       ///< Two inputs of `width` bits, the lower first.
    half,       ///< The lower `width` bits of its input, or the next ones if `bits` is 1.
    copy,       ///< Of its input. Nothing reads it once the graph is simplified.
  };

  Kind kind = Kind::unknown;
  std::vector<Index> inputs = {};
  std::uint64_t bits = 0;
  int width = 0;
  Index block = 0;
  Index operation = none;  ///< That it arose from.
  Index guard = none;
  Form form = {};
  std::size_t kept_operand = 0;  ///< Of a multiplication by one that was removed.
};

/// Values are in the order of their blocks, and so each follows its inputs, except along a loop.
struct Graph {
  explicit Graph(const Code& kernel);

  const Value& operator[](Index value) const { return values[value]; }
  Index size() const { return static_cast<Index>(values.size()); }
  const Operation& operation_of(const Value& value) const { return code.operations[value.operation]; }
  /// Whether it is an operation with that opcode.
  bool is(const Value& value, std::string_view opcode) const {
    return value.kind == Value::Kind::operation && operation_of(value).opcode == opcode;
  }
  std::optional<std::uint64_t> constant(Index value) const {
    if (value == none || values[value].kind != Value::Kind::constant) return {};
    return values[value].bits;
  }

  const Code& code;
  Flow flow;
  std::vector<Value> values;
  std::vector<Index> value_of_operation;  ///< `none` if no path reaches it.
  std::vector<Index> escaping;            ///< Read where the graph cannot follow them.

  /// What simplifying has not ruled out.
  std::vector<bool> is_edge_open;
  std::vector<bool> is_block_reached;
};

/// Whether it is a pair of the two halves of one value, in order.
bool rejoins_halves(const Graph& graph, const Value& value);

/// Folds constants, copies and branches as ptxas does before it fuses.
void simplify(Graph& graph, bool fuses);

}  // namespace tcnum::ptx::detail::fusion
