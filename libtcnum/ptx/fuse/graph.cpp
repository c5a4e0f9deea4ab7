#include "ptx/fuse/graph.hpp"

#include <algorithm>

namespace tcnum::ptx::detail::fusion {
namespace {

/// The accumulators of wgmma are both read and written.
std::size_t first_source(const Operation& operation) {
  return has_results(operation) && operation.opcode != "wgmma" ? 1 : 0;
}

/// Follows Cytron and others, with merges only for registers that outlive a block and are written in several.
class GraphBuilder {
 public:
  explicit GraphBuilder(Graph& graph)
      : graph_(graph),
        code_(graph.code),
        flow_(graph.flow),
        current_(code_.registers.size(), unknown),
        latest_(code_.registers.size(), none),
        is_read_unwritten_(code_.registers.size()),
        merges_(flow_.blocks.size()) {}

  void build() {
    add({Value::Kind::unknown});
    for (Index reg = 0; reg < code_.registers.size(); ++reg) {
      if (!code_.registers[reg].special.empty()) current_[reg] = add({Value::Kind::special, {}, reg});
    }
    place_merges();
    std::vector<std::size_t> writes_before;  // For each block that dominates the one in hand.
    for (Index block = 0; block < flow_.blocks.size(); ++block) {
      for (; block > 0 && block_ != flow_.blocks[block].dominator; block_ = flow_.blocks[block_].dominator) {
        undo_writes(writes_before.back());
        writes_before.pop_back();
      }
      writes_before.push_back(overwritten_.size());
      add_block(block);
    }
    for (const std::vector<Merge>& merges : merges_) {
      for (const Merge& merge : merges) graph_.values[merge.value].inputs = merge.inputs;
    }
    for (Index reg = 0; reg < code_.registers.size(); ++reg) {
      if (is_read_unwritten_[reg] && latest_[reg] != none) graph_.escaping.push_back(latest_[reg]);
    }
  }

 private:
  static constexpr Index unknown = 0;

  struct Merge {
    Index reg;
    std::vector<Index> inputs;
    Index value = none;
  };

  void place_merges() {
    std::vector<std::vector<Index>> writers(code_.registers.size());
    std::vector<Index> last_reader(code_.registers.size(), none);  // Of what another block wrote.
    for (Index block = 0; block < flow_.blocks.size(); ++block) {
      const auto is_new = [&](Index reg) { return writers[reg].empty() || writers[reg].back() != block; };
      const auto note_read = [&](Index reg) {
        if (is_new(reg)) last_reader[reg] = block;
      };
      for (Index i = flow_.blocks[block].begin; i < flow_.blocks[block].end; ++i) {
        const Operation& operation = code_.operations[i];
        if (operation.guard) for_each_named_register(*operation.guard, note_read);
        for (std::size_t k = operation.guard ? 0 : first_source(operation); k < operation.operands.size();
             ++k) {
          for_each_named_register(operation.operands[k], note_read);
        }
        if (!has_results(operation)) continue;
        for_each_named_register(operation.operands[0], [&](Index reg) {
          if (is_new(reg)) writers[reg].push_back(block);
        });
      }
    }
    const std::vector<std::vector<Index>> frontiers = flow_.frontiers();
    const bool is_reducible = flow_.is_reducible();
    std::size_t inputs = 0;
    for (Index reg = 0; reg < writers.size(); ++reg) {
      std::vector<Index>& waiting = writers[reg];
      if (last_reader[reg] == none || waiting.size() < 2) continue;
      while (!waiting.empty()) {
        const Index block = waiting.back();
        waiting.pop_back();
        for (const Index join : frontiers[block]) {
          if (!merges_[join].empty() && merges_[join].back().reg == reg) continue;
          if (is_reducible && join > last_reader[reg] && flow_.blocks[join].loop == none) continue;
          check_tangle(inputs += flow_.blocks[join].edges_in.size());
          merges_[join].push_back({reg, std::vector<Index>(flow_.blocks[join].edges_in.size())});
          waiting.push_back(join);
        }
      }
    }
  }

  void add_block(Index block) {
    block_ = block;
    operation_ = none;
    for (Merge& merge : merges_[block]) write(merge.reg, merge.value = add({Value::Kind::merge}));
    for (operation_ = flow_.blocks[block].begin; operation_ < flow_.blocks[block].end; ++operation_) {
      add_operation(code_.operations[operation_]);
    }
    for (const Index edge : flow_.blocks[block].edges_out) {
      const Index join = flow_.edges[edge].to;
      if (join == none) continue;
      const std::vector<Index>& edges = flow_.blocks[join].edges_in;
      const auto place = static_cast<std::size_t>(std::ranges::lower_bound(edges, edge) - edges.begin());
      for (Merge& merge : merges_[join]) merge.inputs[place] = current_[merge.reg];
    }
  }

  void add_operation(const Operation& operation) {
    Value value{.kind = Value::Kind::operation, .form = Form(operation)};
    if (operation.guard) value.guard = read(*operation.guard, Type::pred);
    for (std::size_t k = first_source(operation); k < operation.operands.size(); ++k) {
      const bool is_condition = operation.opcode == "selp" && k == 3;
      add_inputs(operation.operands[k], is_condition ? Type::pred : value.form.source, value);
    }
    const Index guard = value.guard;
    const Index whole = graph_.value_of_operation[operation_] = add(std::move(value));
    if (!has_results(operation)) return;

    const auto assign = [&](const Term& term, Index result) {
      if (term.kind != Term::Kind::reg) return;
      const auto reg = static_cast<Index>(term.value);
      write(reg, guard == none ? result : add({Value::Kind::choice, {result, read(reg), guard}}));
    };
    const std::vector<Term>& parts = operation.operands[0].items;
    if (parts.size() <= 1) return assign(parts.empty() ? operation.operands[0] : parts[0], whole);
    for (std::size_t k = 0; k < parts.size(); ++k) assign(parts[k], add({Value::Kind::part, {whole}, k}));
  }

  /// The parts of a value are not of its type.
  void add_inputs(const Term& term, std::optional<Type> type, Value& value) {
    if (term.items.empty()) value.inputs.push_back(read(term, type));
    for (const Term& item : term.items) add_inputs(item, term.items.size() == 1 ? type : std::nullopt, value);
  }

  /// A number has the bits that the decoder will give it.
  Index read(const Term& term, std::optional<Type> type) {
    const Index value =
        term.kind == Term::Kind::reg
            ? read(static_cast<Index>(term.value))
            : add({Value::Kind::constant, {}, type ? bits_of(term, *type).value_or(term.value) : term.value});
    return term.is_negated ? add({Value::Kind::inverse, {value}}) : value;
  }

  Index read(Index reg) {
    if (current_[reg] == unknown) is_read_unwritten_[reg] = true;
    return current_[reg];
  }

  void write(Index reg, Index value) {
    overwritten_.emplace_back(reg, current_[reg]);
    current_[reg] = latest_[reg] = value;
  }

  void undo_writes(std::size_t count) {
    for (; overwritten_.size() > count; overwritten_.pop_back()) {
      current_[overwritten_.back().first] = overwritten_.back().second;
    }
  }

  Index add(Value value) {
    value.block = block_;
    value.operation = operation_;
    graph_.values.push_back(std::move(value));
    return graph_.size() - 1;
  }

  Graph& graph_;
  const Code& code_;
  const Flow& flow_;
  std::vector<Index> current_;
  std::vector<Index> latest_;
  std::vector<bool> is_read_unwritten_;
  std::vector<std::vector<Merge>> merges_;
  std::vector<std::pair<Index, Index>> overwritten_;
  Index block_ = 0;
  Index operation_ = none;
};

}  // namespace

Graph::Graph(const Code& kernel)
    : code(kernel),
      flow(kernel),
      value_of_operation(kernel.operations.size(), none),
      is_edge_open(flow.edges.size(), true),
      is_block_reached(flow.blocks.size(), true) {
  values.reserve(2 * code.operations.size());
  GraphBuilder(*this).build();
}

}  // namespace tcnum::ptx::detail::fusion
