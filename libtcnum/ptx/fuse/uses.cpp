#include "ptx/fuse/uses.hpp"

#include <unordered_map>

namespace tcnum::ptx::detail::fusion {

bool never_runs(const Graph& graph, const Value& value) {
  return !graph.is_block_reached[value.block] || (graph.constant(value.guard).value_or(1) & 1) == 0;
}

bool always_runs(const Graph& graph, const Value& value) {
  return value.guard == none || (graph.constant(value.guard).value_or(0) & 1) != 0;
}

template <class Visit>
void Uses::each_source(Index i, const Visit& visit) const {
  const Value& value = graph_[i];
  const std::vector<Index>& edges = graph_.flow.blocks[value.block].edges_in;
  for (std::size_t k = 0; k < value.inputs.size(); ++k) {
    if (value.kind != Value::Kind::merge || graph_.is_edge_open[edges[k]]) visit(value.inputs[k]);
  }
  if (value.guard != none) visit(value.guard);
}

Uses::Uses(const Graph& graph) : graph_(graph), readers_(graph.size()), stored_(graph.size(), none) {
  is_live_ = needed(graph.is_block_reached, Marks(graph.size()));
  follow_local_memory();
  for (Index i = 0; i < graph.size(); ++i) {
    if (!is_live_[i]) continue;
    each_source(i, [&](Index source) { readers_[source].push_back(i); });
    if (stored_[i] != none) readers_[stored_[i]].push_back(i);
  }
  for (const Index value : graph.escaping) readers_[value].push_back(0);  // The unknown value.
}

Marks Uses::needed(const std::vector<bool>& blocks, const Marks& stops) const {
  Marks marks(graph_.size());
  std::vector<Index> waiting;
  const auto need = [&](Index value) {
    if (!marks[value]) waiting.push_back(value);
    marks[value] = true;
  };
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    if (value.kind != Value::Kind::operation || !blocks[value.block] || never_runs(graph_, value)) continue;
    if (has_effect(graph_.operation_of(value))) need(i);
  }
  for (const Index value : graph_.escaping) need(value);
  while (!waiting.empty()) {
    const Index value = waiting.back();
    waiting.pop_back();
    if (!stops[value]) each_source(value, need);
  }
  return marks;
}

void Uses::spread(Marks& marks) const {
  std::vector<Index> waiting;
  for (Index i = 0; i < graph_.size(); ++i) {
    if (marks[i]) waiting.push_back(i);
  }
  while (!waiting.empty()) {
    const Index value = waiting.back();
    waiting.pop_back();
    for (const Index reader : readers_[value]) {
      if (!marks[reader]) waiting.push_back(reader);
      marks[reader] = true;
    }
  }
}

std::optional<std::uint64_t> Uses::local_address(const Value& value, std::string_view opcode) const {
  if (!graph_.is(value, opcode) || !value.form.type || value.inputs.empty()) return {};
  const Operation& operation = graph_.operation_of(value);
  const std::optional<std::uint64_t> base = graph_.constant(value.inputs[0]);
  if (!base || operation.operands.size() < 2 || !(operation.has("local") || operation.has("param")))
    return {};
  return *base + operation.operands[opcode == "st" ? 0 : 1].value;
}

// ptxas keeps such places in registers if it can, as it does a call's parameters if it inlines the call.
void Uses::follow_local_memory() {
  std::unordered_map<std::uint64_t, Index> memory;
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    const bool is_part = value.kind == Value::Kind::part;
    const Value& access = is_part ? graph_[value.inputs[0]] : value;
    const auto offset = [&](std::uint64_t element) {
      return element * static_cast<std::uint64_t>(bytes_of(*access.form.type));
    };
    if (!is_live_[i]) continue;
    if (const std::optional<std::uint64_t> to = local_address(value, "st")) {
      for (std::size_t k = 1; k < value.inputs.size(); ++k) memory[*to + offset(k - 1)] = value.inputs[k];
    } else if (const std::optional<std::uint64_t> from = local_address(access, "ld")) {
      const auto found = memory.find(*from + offset(is_part ? value.bits : 0));
      if (found != memory.end()) stored_[i] = found->second;
    }
  }
}

}  // namespace tcnum::ptx::detail::fusion
