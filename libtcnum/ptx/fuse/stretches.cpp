#include "ptx/fuse/stretches.hpp"

#include <algorithm>
#include <utility>

namespace tcnum::ptx::detail::fusion {
namespace {

void unite(std::vector<Index>& sets, Index a, Index b) {
  a = leader(sets, a);
  b = leader(sets, b);
  sets[std::max(a, b)] = std::min(a, b);
}

/// Whether a new stretch starts at the value.
Answer interrupts(const Graph& graph, const Uses& uses, const Doubts& doubts, const Card& card, Index i) {
  const Value& value = graph[i];
  if (value.kind != Value::Kind::operation || never_runs(graph, value)) return Answer::no;
  const Operation& operation = graph.operation_of(value);
  if (is_one_of(operation.opcode, {"bra", "brx", "exit", "trap"})) return Answer::no;

  Answer answer = becomes_branch(operation, card);
  if (answer == Answer::yes && (doubts.may_be_dead(i) || doubts.may_be_constant(i))) answer = Answer::maybe;
  if (always_runs(graph, value) || !is_jumped_over(operation) || !uses.is_live(i)) return answer;
  return std::max(answer,
                  doubts.may_decide(value.guard) || doubts.may_be_dead(i) ? Answer::maybe : Answer::yes);
}

}  // namespace

Stretches::Stretches(const Graph& graph, const Uses& uses, const Doubts& doubts, const Card& card)
    : of_value_(graph.size()), at_end_(graph.flow.blocks.size()) {
  const Flow& flow = graph.flow;
  std::vector<Index> first(flow.blocks.size());

  std::vector<int> ways_in(flow.blocks.size());
  std::vector<int> ways_out(flow.blocks.size());
  std::vector<Edge> edges;
  for (Index edge = 0; edge < flow.edges.size(); ++edge) {
    if (!graph.is_edge_open[edge]) continue;
    ++ways_out[flow.edges[edge].from];
    if (flow.edges[edge].to == none) continue;
    ++ways_in[flow.edges[edge].to];
    edges.push_back(flow.edges[edge]);
  }
  std::vector<Index> continued(flow.blocks.size(), none);
  for (const Edge& edge : edges) {
    if (ways_in[edge.to] == 1 && ways_out[edge.from] == 1 && edge.from < edge.to)
      continued[edge.to] = edge.from;
  }

  for (Index block = 0, i = 0; block < flow.blocks.size(); ++block) {
    Index stretch = first[block] = continued[block] != none ? at_end_[continued[block]] : add();
    for (; i < graph.size() && graph[i].block == block; ++i) {
      const Answer answer = interrupts(graph, uses, doubts, card, i);
      const Index before = answer == Answer::no ? stretch : std::exchange(stretch, add());
      if (answer == Answer::maybe) unite(joined_, before, stretch);
      of_value_[i] = stretch;
    }
    at_end_[block] = stretch;
  }

  // An edge may vanish with the branch that it starts from, or with all other ways into its block.
  std::vector<bool> may_lose_entry(flow.blocks.size());
  std::vector<bool> may_be_skipped(flow.blocks.size());
  std::ranges::stable_sort(edges, {}, &Edge::from);
  for (const Edge& edge : edges) {
    const bool is_doubtful = doubts.may_fall_through(edge.from) && !flow.closes_loop(edge);
    if (is_doubtful && ways_in[edge.to] == 1) may_be_skipped[edge.to] = true;
    if (is_doubtful || may_be_skipped[edge.from]) may_lose_entry[edge.to] = true;
    if (may_be_skipped[edge.from] && flow.dominates(edge.from, edge.to)) may_be_skipped[edge.to] = true;
  }
  for (const Edge& edge : edges) {
    const bool may_be_only_exit = ways_out[edge.from] == 1 || doubts.may_fall_through(edge.from);
    const bool may_be_only_entry =
        ways_in[edge.to] == 1 || may_lose_entry[edge.to] || doubts.may_unroll_wholly(edge.to);
    if (may_be_only_exit && may_be_only_entry && !flow.closes_loop(edge))
      unite(joined_, at_end_[edge.from], first[edge.to]);
  }
  for (Index stretch = 0; stretch < joined_.size(); ++stretch) joined_[stretch] = leader(joined_, stretch);
}

Index Stretches::add() {
  joined_.push_back(static_cast<Index>(joined_.size()));
  return joined_.back();
}

Answer Stretches::are_together(Index a, Index b) const {
  if (of_value_[a] == of_value_[b]) return Answer::yes;
  return joined_[of_value_[a]] == joined_[of_value_[b]] ? Answer::maybe : Answer::no;
}

}  // namespace tcnum::ptx::detail::fusion
