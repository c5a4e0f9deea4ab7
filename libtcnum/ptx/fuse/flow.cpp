#include "ptx/fuse/flow.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace tcnum::ptx::detail::fusion {
namespace {

bool ends_block(const Operation& operation) {
  const std::string& opcode = operation.opcode;
  return opcode == "bra" || opcode == "brx" || opcode == "exit" || opcode == "trap";
}

void add_labels(const std::vector<Term>& terms, std::vector<Index>& labels) {
  for (const Term& term : terms) {
    if (term.kind == Term::Kind::label) labels.push_back(static_cast<Index>(term.value));
    add_labels(term.items, labels);
  }
}

/// In the order of the text.
void find_blocks(const Code& code, std::vector<BasicBlock>& blocks, std::vector<Edge>& edges) {
  std::vector<Index> block_of_label(code.labels, none);
  blocks.resize(2);
  for (Index i = 0; i < code.operations.size(); ++i) {
    const Operation& operation = code.operations[i];
    const bool is_label = operation.opcode == "label";
    if (i > 0 && (is_label || ends_block(code.operations[i - 1]))) blocks.push_back({i});
    if (is_label) block_of_label[operation.operands[0].value] = static_cast<Index>(blocks.size() - 1);
    blocks.back().end = i + 1;
  }
  for (Index from = 0; from < blocks.size(); ++from) {
    const Index next = from + 1 < blocks.size() ? from + 1 : none;
    const Operation* last = blocks[from].end > 0 ? &code.operations[blocks[from].end - 1] : nullptr;
    if (last == nullptr || !ends_block(*last)) {
      edges.push_back({from, next});
      continue;
    }
    const std::optional<bool> taken = last->guard ? std::optional(true) : std::nullopt;
    std::vector<Index> labels;
    add_labels(last->operands, labels);
    for (const Index label : labels) edges.push_back({from, block_of_label[label], taken});
    if (labels.empty()) edges.push_back({from, none, taken});
    if (last->guard) edges.push_back({from, next, false});
  }
}

std::vector<Index> reverse_postorder(const Flow& flow) {
  std::vector<Index> order;
  std::vector<bool> is_seen(flow.blocks.size());
  std::vector<std::pair<Index, std::size_t>> path{{0, 0}};
  while (!path.empty()) {
    auto& [block, next] = path.back();
    const std::vector<Index>& out = flow.blocks[block].edges_out;
    if (next == out.size()) {
      order.push_back(block);
      path.pop_back();
    } else if (const Index to = flow.edges[out[next++]].to; to != none && !is_seen[to]) {
      is_seen[to] = true;
      path.emplace_back(to, 0);
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

/// Keeps only these blocks, in this order, and lists their edges.
void arrange(Flow& flow, const std::vector<Index>& order) {
  std::vector<Index> place(flow.blocks.size(), none);
  for (Index i = 0; i < order.size(); ++i) place[order[i]] = i;
  const auto moved = [&](Index block) { return block == none ? none : place[block]; };

  std::vector<BasicBlock> blocks;
  blocks.reserve(order.size());
  for (const Index i : order) {
    blocks.push_back({flow.blocks[i].begin, flow.blocks[i].end, {}, {}, moved(flow.blocks[i].dominator)});
  }
  std::erase_if(flow.edges, [&](const Edge& edge) { return place[edge.from] == none; });
  for (Index i = 0; i < flow.edges.size(); ++i) {
    Edge& edge = flow.edges[i];
    edge = {moved(edge.from), moved(edge.to), edge.guard};
    blocks[edge.from].edges_out.push_back(i);
    if (edge.to != none) blocks[edge.to].edges_in.push_back(i);
  }
  flow.blocks = std::move(blocks);
}

/// As Cooper, Harvey and Kennedy do, on blocks in reverse postorder.
void find_dominators(Flow& flow) {
  std::vector<BasicBlock>& blocks = flow.blocks;
  std::vector<Index> passed(blocks.size(), none);  // Keeps a block with many predecessors from taking long.
  Index visit = 0;
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (Index block = 1; block < blocks.size(); ++block, ++visit) {
      Index common = none;
      for (const Index edge : blocks[block].edges_in) {
        Index other = flow.edges[edge].from;
        if (other != 0 && blocks[other].dominator == none) continue;
        if (common == none) common = other;
        while (other != common && passed[other] != visit) {
          Index& later = other > common ? other : common;
          passed[later] = visit;
          later = blocks[later].dominator;
        }
      }
      has_changed |= std::exchange(blocks[block].dominator, common) != common;
    }
  }
}

std::vector<Index> dominator_preorder(const Flow& flow) {
  std::vector<std::vector<Index>> children(flow.blocks.size());
  for (Index i = 1; i < flow.blocks.size(); ++i) children[flow.blocks[i].dominator].push_back(i);
  std::vector<Index> order;
  for (std::vector<Index> waiting{0}; !waiting.empty();) {
    order.push_back(waiting.back());
    waiting.pop_back();
    waiting.insert(waiting.end(), children[order.back()].rbegin(), children[order.back()].rend());
  }
  return order;
}

/// Inner loops first, each of which then counts as its first block.
void find_loops(Flow& flow) {
  std::vector<Index> outermost(flow.blocks.size());
  std::iota(outermost.begin(), outermost.end(), 0);
  for (auto header = static_cast<Index>(flow.blocks.size()); header-- > 0;) {
    for (std::vector<Index> waiting{header}; !waiting.empty();) {
      const Index block = waiting.back();
      waiting.pop_back();
      for (const Index edge : flow.blocks[block].edges_in) {
        if (!flow.dominates(header, flow.edges[edge].from)) continue;
        flow.blocks[header].loop = header;
        const Index from = leader(outermost, flow.edges[edge].from);
        if (from == header) continue;
        outermost[from] = header;
        if (flow.blocks[from].loop == none) flow.blocks[from].loop = header;
        waiting.push_back(from);
      }
    }
  }
}

}  // namespace

Index leader(std::vector<Index>& sets, Index member) {
  while (sets[member] != member) member = sets[member] = sets[sets[member]];
  return member;
}

void check_tangle(std::size_t count) {
  constexpr std::size_t most = 1 << 24;
  if (count > most)
    fail("the kernel's branches are too tangled: its values meet in more than ", most, " ways");
}

Flow::Flow(const Code& code) {
  find_blocks(code, blocks, edges);
  for (Index i = 0; i < edges.size(); ++i) blocks[edges[i].from].edges_out.push_back(i);
  arrange(*this, reverse_postorder(*this));
  find_dominators(*this);
  arrange(*this, dominator_preorder(*this));
  for (auto i = static_cast<Index>(blocks.size()); i-- > 0;) {
    blocks[i].last_dominated = std::max(blocks[i].last_dominated, i);
    if (i == 0) break;
    Index& last = blocks[blocks[i].dominator].last_dominated;
    last = std::max(last, blocks[i].last_dominated);
  }
  find_loops(*this);
}

bool Flow::is_reducible() const {
  return std::ranges::all_of(edges,
                             [&](const Edge& edge) { return edge.from < edge.to || closes_loop(edge); });
}

std::vector<std::vector<Index>> Flow::frontiers() const {
  std::size_t count = 0;
  std::vector<std::vector<Index>> found(blocks.size());
  for (Index join = 0; join < blocks.size(); ++join) {
    for (const Index edge : blocks[join].edges_in) {
      for (Index i = edges[edge].from; i != blocks[join].dominator; i = blocks[i].dominator) {
        if (!found[i].empty() && found[i].back() == join) break;
        found[i].push_back(join);
        check_tangle(++count);
      }
    }
  }
  return found;
}

}  // namespace tcnum::ptx::detail::fusion
