#include <algorithm>

#include "ptx/fuse/constants.hpp"
#include "ptx/fuse/graph.hpp"

namespace tcnum::ptx::detail::fusion {
namespace {

class Simplifier {
  using Kind = Value::Kind;

 public:
  Simplifier(Graph& graph, bool fuses) : graph_(graph), fuses_(fuses), zero_(graph.size()) {
    graph.values.push_back({.kind = Kind::constant, .block = graph.values.back().block});
  }

  /// Returns whether it has learnt something of a loop, which may help the next sweep.
  bool sweep() {
    bool has_learnt = false;
    Index i = 0;
    for (Index block = 0; block < graph_.flow.blocks.size(); ++block) {
      const BasicBlock& here = graph_.flow.blocks[block];
      graph_.is_block_reached[block] =
          block == 0 || std::ranges::any_of(here.edges_in, [&](Index edge) {
            return graph_.is_edge_open[edge] && !graph_.flow.closes_loop(graph_.flow.edges[edge]);
          });
      for (; i < graph_.size() && graph_[i].block == block; ++i) simplify_value(i);
      close_edges(block);
    }
    for (i = 0; i < graph_.size(); ++i) {
      if (graph_[i].kind != Kind::merge) continue;
      simplify_value(i);
      has_learnt |= graph_[i].kind != Kind::merge;
    }
    return has_learnt;
  }

  void skip_copies(Value& value) {
    for (Index& input : value.inputs) input = original(input);
    if (value.guard != none) value.guard = original(value.guard);
  }

  Index original(Index value) const {
    while (graph_[value].kind == Kind::copy) value = graph_[value].inputs[0];
    return value;
  }

 private:
  static void become(Value& value, Kind kind, std::vector<Index> inputs, std::uint64_t bits = 0,
                     int width = 0) {
    value.kind = kind;
    value.inputs = std::move(inputs);
    value.bits = bits;
    value.width = width;
    value.guard = none;  // A choice after it has the guard too.
  }
  static void become_copy(Value& value, Index of) { become(value, Kind::copy, {of}); }
  static void become_constant(Value& value, std::uint64_t bits) { become(value, Kind::constant, {}, bits); }

  std::optional<bool> truth(Index value) const {
    const std::optional<std::uint64_t> bits = graph_.constant(value);
    return bits ? std::optional((*bits & 1) != 0) : std::nullopt;
  }

  bool is_constant(Index value, std::uint64_t bits, int width) const {
    const std::optional<std::uint64_t> found = graph_.constant(value);
    return found && low_bits(*found ^ bits, width) == 0;
  }

  bool are_same(Index a, Index b) const {
    return a == b || (graph_.constant(a) && graph_.constant(a) == graph_.constant(b));
  }

  void close_edges(Index block) {
    const BasicBlock& here = graph_.flow.blocks[block];
    for (const Index edge : here.edges_out) {
      const std::optional<bool> needed = graph_.flow.edges[edge].guard;
      const bool is_ruled_out =
          needed && truth(graph_[graph_.value_of_operation[here.end - 1]].guard) == !*needed;
      if (is_ruled_out || !graph_.is_block_reached[block]) graph_.is_edge_open[edge] = false;
    }
  }

  void simplify_value(Index i) {
    Value& value = graph_.values[i];
    skip_copies(value);
    if (value.kind == Kind::operation) simplify_operation(value);
    if (value.kind == Kind::part) simplify_part(value);
    switch (value.kind) {
      case Kind::merge: return simplify_merge(i);
      case Kind::choice: return simplify_choice(value);
      case Kind::pair: return simplify_pair(value);
      case Kind::half: return simplify_half(value);
      case Kind::inverse:
        if (const std::optional<bool> known = truth(value.inputs[0])) become_constant(value, *known ? 0 : 1);
        return;
      default: return;
    }
  }

  void simplify_merge(Index i) {
    Value& value = graph_.values[i];
    Index only = none;
    for (std::size_t k = 0; k < value.inputs.size(); ++k) {
      const Index input = value.inputs[k];
      if (input == i || !graph_.is_edge_open[graph_.flow.blocks[value.block].edges_in[k]]) continue;
      if (only != none && !are_same(only, input)) return;
      only = input;
    }
    if (only < i) become_copy(value, only);
  }

  void simplify_choice(Value& value) const {
    const std::vector<Index>& x = value.inputs;
    if (const std::optional<bool> known = truth(x[2])) return become_copy(value, x[*known ? 0 : 1]);
    if (are_same(x[0], x[1])) become_copy(value, x[0]);
  }

  void simplify_pair(Value& value) const {
    const Value& low = graph_[value.inputs[0]];
    const Value& high = graph_[value.inputs[1]];
    if (low.kind == Kind::constant && high.kind == Kind::constant) {
      return become_constant(value, low_bits(low.bits, value.width) | high.bits << value.width);
    }
    if (!rejoins_halves(graph_, value)) return;
    // ptxas takes these apart with instructions, which it may remove too late.
    const Value& whole = graph_[low.inputs[0]];
    if (whole.form.type != Type::f32 && (whole.kind != Kind::sign || value.width == 32))
      become_copy(value, low.inputs[0]);
  }

  void simplify_half(Value& value) const {
    const Value& whole = graph_[value.inputs[0]];
    if (whole.kind == Kind::constant) {
      become_constant(value, whole.bits >> (value.bits == 0 ? 0 : value.width));
    } else if (whole.kind == Kind::pair && whole.width == value.width) {
      become_copy(value, whole.inputs[value.bits]);
    }
  }

  void simplify_part(Value& value) const {
    const Value& whole = graph_[value.inputs[0]];
    if (!graph_.is(whole, "mov") || !whole.form.type) return;
    const std::size_t parts = graph_.operation_of(whole).operands[0].items.size();
    const int width = width_of(*whole.form.type);
    if (whole.inputs.size() == parts) {
      become_copy(value, whole.inputs[value.bits]);
    } else if (whole.inputs.size() == 1 && parts == 2 && width <= 64) {
      become(value, Kind::half, whole.inputs, value.bits, width / 2);
    }
  }

  void simplify_operation(Value& value) {
    const Operation& operation = graph_.operation_of(value);
    const std::vector<Index>& x = value.inputs;
    if (!value.form.type || x.empty() || x.size() > 3 || !has_results(operation)) return;
    if (operation.operands[0].items.size() > 1 || is_jumped_over(operation)) return;
    const int width = width_of(*value.form.type);

    if (operation.opcode == "mov") {
      if (x.size() == 1) return become_copy(value, x[0]);
      if (x.size() == 2 && width <= 64) become(value, Kind::pair, x, 0, width / 2);
    } else if (operation.opcode == "selp" && x.size() == 3) {
      become(value, Kind::choice, x);
    } else if (const std::optional<std::uint64_t> bits = folded(value)) {
      become_constant(value, *bits);
    } else if (value.form.is_real()) {
      simplify_real(value);
    } else if (*value.form.type < Type::u16x2 && value.form.source < Type::u16x2 && !operation.has("cc")) {
      simplify_integer(value, width);
    }
  }

  std::optional<std::uint64_t> folded(const Value& value) const {
    std::vector<std::uint64_t> operands;
    for (const Index input : value.inputs) {
      if (graph_[input].kind != Kind::constant) return {};
      operands.push_back(graph_[input].bits);
    }
    return evaluate(graph_.operation_of(value), value.form, operands);
  }

  void simplify_real(Value& value) const {
    const Operation& operation = graph_.operation_of(value);
    const std::string& opcode = operation.opcode;
    const std::vector<Index>& x = value.inputs;
    const Type type = *value.form.type;
    const auto become_sign = [&](Index of, bool negates) {
      become(value, negates || value.form.flushes || value.kept_operand != 0 ? Kind::sign : Kind::copy, {of},
             negates ? 1 : 0);
    };
    if (value.form.saturates) return;
    // ptxas writes neg.bf16x2 as a multiply-add.
    if (opcode == "neg" && type != Type::bf16x2) return become_sign(x[0], true);
    if (opcode == "cvt" && value.form.rounding.empty()) return become_sign(x[0], false);
    if (x.size() != 2) return;
    if (is_one_of(opcode, {"min", "max"}) && x[0] == x[1]) return become_sign(x[0], false);

    if (!fuses_ || is_packed(type) || (opcode != "mul" && !division_of(operation))) return;
    for (std::size_t side = opcode == "mul" ? 0 : 1; side < 2; ++side) {
      for (const std::uint64_t sign : {std::uint64_t{0}, sign_bits(type)}) {
        if (!is_constant(x[side], bits_of_one(type) | sign, width_of(type))) continue;
        value.kept_operand = 2 - side;
        return become_sign(x[1 - side], sign != 0);
      }
    }
  }

  /// Neutral operands, and the shifts with which compilers put two registers into one.
  void simplify_integer(Value& value, int width) const {
    const std::string& opcode = graph_.operation_of(value).opcode;
    const std::vector<Index>& x = value.inputs;
    if (value.form.saturates) return;
    if (opcode == "not" && width == 1) return become(value, Kind::inverse, x);
    if (opcode == "cvt" && x.size() == 1) {
      const int from = width_of(*value.form.source);
      if (from == width && width >= 32) return become_copy(value, x[0]);
      if (from == 64 && value.form.type == Type::u32) return become(value, Kind::half, x, 0, 32);
      if (width == 64 && value.form.source == Type::u32) become(value, Kind::pair, {x[0], zero_}, 0, 32);
      return;
    }
    if (x.size() != 2) return;

    const bool is_and = opcode == "and";
    const std::uint64_t neutral = is_and ? ~std::uint64_t{0} : 0;
    const bool commutes = is_one_of(opcode, {"and", "or", "xor", "add"});
    if (!commutes && !is_one_of(opcode, {"sub", "shl", "shr"})) return;
    for (std::size_t side = commutes ? 0 : 1; side < 2; ++side) {
      if (is_constant(x[side], neutral, width)) return become_copy(value, x[1 - side]);
      if ((is_and || opcode == "or") && is_constant(x[side], ~neutral, width))
        return become_copy(value, x[side]);
    }

    const Value& a = graph_[x[0]];
    const Value& b = graph_[x[1]];
    if (width != 64 || a.kind != Kind::pair || a.width != 32) return;
    if (is_constant(x[1], 32, 32)) {
      if (opcode == "shl") return become(value, Kind::pair, {zero_, a.inputs[0]}, 0, 32);
      if (opcode == "shr" && !is_signed(*value.form.type))
        become(value, Kind::pair, {a.inputs[1], zero_}, 0, 32);
    } else if (opcode == "or" && b.kind == Kind::pair && b.width == 32) {
      if (a.inputs[1] == zero_ && b.inputs[0] == zero_)
        return become(value, Kind::pair, {a.inputs[0], b.inputs[1]}, 0, 32);
      if (a.inputs[0] == zero_ && b.inputs[1] == zero_)
        become(value, Kind::pair, {b.inputs[0], a.inputs[1]}, 0, 32);
    }
  }

  Graph& graph_;
  bool fuses_;
  Index zero_;
};

}  // namespace

bool rejoins_halves(const Graph& graph, const Value& value) {
  if (value.kind != Value::Kind::pair) return false;
  const auto is_half = [&](std::size_t which) {
    const Value& half = graph[value.inputs[which]];
    return half.kind == Value::Kind::half && half.bits == which && half.width == value.width;
  };
  return is_half(0) && is_half(1) && graph[value.inputs[0]].inputs == graph[value.inputs[1]].inputs;
}

void simplify(Graph& graph, bool fuses) {
  constexpr int most_sweeps = 8;  // Each sees through one more level of loops.
  Simplifier simplifier(graph, fuses);
  for (int sweep = 0; sweep < most_sweeps && simplifier.sweep(); ++sweep) {
  }
  for (Value& value : graph.values) simplifier.skip_copies(value);
  for (Index& value : graph.escaping) value = simplifier.original(value);
}

}  // namespace tcnum::ptx::detail::fusion
