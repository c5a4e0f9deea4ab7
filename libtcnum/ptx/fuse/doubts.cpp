#include "ptx/fuse/doubts.hpp"

#include <algorithm>
#include <utility>

#include "ptx/fuse/ranges.hpp"

namespace tcnum::ptx::detail::fusion {
namespace {

// In operations. ptxas stopped unrolling at about half of each.
constexpr std::size_t largest_unrolled_loop = 100;
constexpr std::size_t largest_counted_loop = 400;

}  // namespace

Doubts::Doubts(const Graph& graph, const Uses& uses)
    : graph_(graph),
      uses_(uses),
      work_(graph.flow.blocks.size()),
      loop_of_(work_.size(), none),
      is_counted_(work_.size()),
      is_loop_exit_(work_.size()),
      may_fall_through_(work_.size()) {
  for (Index i = 0; i < graph.size(); ++i) {
    if (uses.is_live(i) && graph[i].kind == Value::Kind::operation && !graph.is(graph[i], "bra"))
      ++work_[graph[i].block];
  }
  weigh_loops();
  weigh_conditions();
  weigh_values();
  find_earliest_blocks();
}

bool Doubts::may_hoist(Index value, Index block) const {
  const Index loop = graph_.flow.blocks[graph_[value].block].loop;
  return loop != none && block < loop && earliest_block_[value] < loop;
}

void Doubts::find_earliest_blocks() {
  earliest_block_.resize(graph_.size());
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    const bool is_pinned = value.kind == Value::Kind::merge || (value.kind == Value::Kind::operation &&
                                                                is_jumped_over(graph_.operation_of(value)) &&
                                                                !loads_constant(graph_.operation_of(value)));
    for (const Index input : value.inputs)
      earliest_block_[i] = std::max(earliest_block_[i], earliest_block_[input]);
    if (is_pinned) earliest_block_[i] = value.block;
  }
}

/// The outer ones first.
std::vector<Doubts::Loop> Doubts::small_loops() const {
  const Flow& flow = graph_.flow;
  std::vector<Loop> loops;
  std::vector<Index> seen_from(flow.blocks.size(), none);
  for (Index header = 0; header < flow.blocks.size(); ++header) {
    Loop loop{header, {header}, 0};
    seen_from[header] = header;
    bool repeats = false;
    for (std::size_t next = 0; next < loop.blocks.size() && loop.size <= largest_counted_loop; ++next) {
      loop.size += work_[loop.blocks[next]] + 1;
      for (const Index edge : flow.blocks[loop.blocks[next]].edges_in) {
        const Index from = flow.edges[edge].from;
        if (!graph_.is_edge_open[edge] || !flow.dominates(header, from)) continue;
        repeats = true;
        if (std::exchange(seen_from[from], header) != header) loop.blocks.push_back(from);
      }
    }
    const auto first = graph_.code.operations.begin();
    const bool is_forbidden = std::any_of(first + flow.blocks[header].begin, first + flow.blocks[header].end,
                                          [](const Operation& each) { return each.opcode == "pragma"; });
    if (!repeats || is_forbidden || loop.size > largest_counted_loop) continue;
    std::ranges::sort(loop.blocks);
    loops.push_back(std::move(loop));
  }
  return loops;
}

/// What the chosen loops carry is not data by itself, since it is a constant in each unrolled round.
Marks Doubts::dependent_on_data(const std::vector<bool>& counted_loops, bool counts_threads) const {
  Marks marks(graph_.size());
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    switch (value.kind) {
      case Value::Kind::unknown: marks[i] = true; break;
      case Value::Kind::merge: marks[i] = !counted_loops[value.block]; break;
      case Value::Kind::operation:
        marks[i] = is_jumped_over(graph_.operation_of(value)) && uses_.stored(i) == none;
        break;
      case Value::Kind::special: {
        const std::string& name = graph_.code.registers[value.bits].special;
        marks[i] = counts_threads || !(name.starts_with("%tid.") || name == "%laneid");
        break;
      }
      default: break;
    }
  }
  uses_.spread(marks);
  return marks;
}

/// `none` unless the block can be left in two ways.
Index Doubts::guard_at_end(Index block) const {
  const BasicBlock& here = graph_.flow.blocks[block];
  if (std::ranges::count_if(here.edges_out, [&](Index edge) { return graph_.is_edge_open[edge]; }) < 2)
    return none;
  const Value& last = graph_[graph_.value_of_operation[here.end - 1]];
  return graph_.is(last, "brx") && !last.inputs.empty() ? last.inputs[0] : last.guard;
}

bool Doubts::leaves(const Loop& loop, Index block) const {
  return std::ranges::any_of(graph_.flow.blocks[block].edges_out, [&](Index edge) {
    return !std::ranges::binary_search(loop.blocks, graph_.flow.edges[edge].to);
  });
}

/// Those that have an effect, or compute something for a reader outside their loop.
std::vector<bool> Doubts::fruitful_blocks() const {
  std::vector<bool> found(work_.size());
  const auto loop_around = [&](Index value) { return graph_.flow.blocks[graph_[value].block].loop; };
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    if (!uses_.is_live(i) || value.kind != Value::Kind::operation || graph_.is(value, "bra")) continue;
    const auto is_outside = [&](Index reader) { return loop_around(reader) != loop_around(i); };
    if (has_effect(graph_.operation_of(value)) || std::ranges::any_of(uses_.readers(i), is_outside))
      found[value.block] = true;
  }
  return found;
}

void Doubts::weigh_loops() {
  const std::vector<bool> is_fruitful = fruitful_blocks();
  const std::vector<Loop> loops = small_loops();
  std::vector<bool> is_small(work_.size());
  for (const Loop& loop : loops) is_small[loop.header] = true;
  const Marks varies = dependent_on_data(is_small, true);
  for (const Loop& loop : loops) {
    // A loop that achieves nothing may be removed.
    const bool is_idle = std::ranges::none_of(loop.blocks, [&](Index block) { return is_fruitful[block]; });
    for (const Index block : loop.blocks) {
      if (guard_at_end(block) == none || !leaves(loop, block)) continue;
      if (varies[guard_at_end(block)] && !is_idle) continue;
      is_counted_[loop.header] = is_loop_exit_[block] = may_fall_through_[block] = true;
    }
    if (!is_counted_[loop.header] && loop.size > largest_unrolled_loop) continue;
    for (const Index block : loop.blocks) loop_of_[block] = loop.header;
  }
}

void Doubts::weigh_conditions() {
  varies_ = dependent_on_data(is_counted_, true);
  const Marks is_unbounded = dependent_on_data(is_counted_, false);
  Marks counts(graph_.size());
  for (Index i = 0; i < graph_.size(); ++i) {
    counts[i] = graph_[i].kind == Value::Kind::merge && !is_unbounded[i];
  }
  uses_.spread(counts);

  may_be_decided_ = foregone_conditions(graph_);
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    const bool is_logic = value.kind == Value::Kind::inverse || value.form.type == Type::pred;
    const bool follows =
        is_logic && std::ranges::any_of(value.inputs, [&](Index each) { return may_be_decided_[each]; });
    if (value.kind == Value::Kind::constant) continue;
    if (follows || !varies_[i] || (counts[i] && !is_unbounded[i])) may_be_decided_[i] = true;
  }
  for (Index block = 0; block < work_.size(); ++block) {
    const Index guard = guard_at_end(block);
    if (guard != none && (may_decide(guard) || skips_nothing(block))) may_fall_through_[block] = true;
  }
}

/// Whether each way out of the block leads to the same place, past nothing but dead code.
bool Doubts::skips_nothing(Index block) const {
  constexpr int most_steps = 16;
  const Flow& flow = graph_.flow;
  std::vector<Index> ends;
  for (Index edge : flow.blocks[block].edges_out) {
    Index to = flow.edges[edge].to;
    for (int step = 0; step < most_steps && to != none && work_[to] == 0; ++step) {
      const std::vector<Index>& out = flow.blocks[to].edges_out;
      const auto open = std::ranges::find_if(out, [&](Index each) { return graph_.is_edge_open[each]; });
      if (open == out.end()) break;
      to = flow.edges[*open].to;
    }
    ends.push_back(to);
  }
  return std::ranges::count(ends, ends[0]) == std::ssize(ends);
}

void Doubts::weigh_values() {
  const Flow& flow = graph_.flow;
  std::vector<bool> is_surely_reached = graph_.is_block_reached;
  std::vector<bool> may_lose_edge(work_.size());
  for (Index block = 1; block < work_.size(); ++block) {
    const BasicBlock& here = flow.blocks[block];
    std::size_t entries = 0;
    for (const Index edge : here.edges_in) {
      const Index from = flow.edges[edge].from;
      if (!graph_.is_edge_open[edge] || flow.closes_loop(flow.edges[edge])) continue;
      ++entries;
      const bool is_doubtful = (may_decide(guard_at_end(from)) && !is_loop_exit_[from]) ||
                               is_surely_reached[from] != is_surely_reached[here.dominator];
      may_lose_edge[block] = may_lose_edge[block] || is_doubtful;
    }
    if (!is_surely_reached[here.dominator] || (entries == 1 && may_lose_edge[block]))
      is_surely_reached[block] = false;
  }

  may_be_copy_.resize(graph_.size());
  for (Index i = 0; i < graph_.size(); ++i) {
    const Value& value = graph_[i];
    may_be_copy_[i] = uses_.stored(i) != none ||
                      (value.kind == Value::Kind::choice && may_decide(value.inputs[2])) ||
                      (value.kind == Value::Kind::merge &&
                       (loop_of_[value.block] == value.block || may_lose_edge[value.block]));
  }
  Marks stops = may_be_copy_;
  for (Index i = 0; i < graph_.size(); ++i) {
    if (!rejoins_halves(graph_, graph_[i])) continue;
    may_be_copy_[i] = may_be_copy_[graph_[i].inputs[0]] = may_be_copy_[graph_[i].inputs[1]] = true;
  }
  for (Index i = 0; i < graph_.size(); ++i) {
    if (may_decide(graph_[i].guard) || uses_.is_local_store(i)) stops[i] = true;
  }
  is_surely_live_ = uses_.needed(is_surely_reached, stops);
}

}  // namespace tcnum::ptx::detail::fusion
