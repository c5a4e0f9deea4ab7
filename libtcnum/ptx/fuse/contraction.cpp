#include "ptx/fuse/contraction.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "ptx/fuse/constants.hpp"

namespace tcnum::ptx::detail::fusion {
namespace {

/// A value with its changes of sign set apart.
struct Signed {
  Index value = none;
  bool is_negated = false;
  bool is_flushed = false;
};

struct Candidate {
  Answer is_mobile = Answer::no;  ///< It fuses across branches.
  std::size_t sums = 0;           ///< That read it, and could take it in.
  bool is_needed = false;         ///< Something else reads it, so no sum takes it in.
  bool is_hindered = false;       ///< Something else may read it.
  bool may_lose_sum = false;
  bool is_in_doubt = false;
  std::vector<Index> rivals = {};  ///< Products at the other side of its sums.
};

bool is_repacked(const Value& value) {
  return value.kind == Value::Kind::pair || value.kind == Value::Kind::half;
}

class Contractor {
 public:
  Contractor(const Graph& graph, const Uses& uses, const Doubts& doubts, const Stretches& stretches,
             const Rules& rules)
      : graph_(graph),
        uses_(uses),
        doubts_(doubts),
        stretches_(stretches),
        rules_(rules),
        signed_(graph.size()) {
    for (Index i = 0; i < graph.size(); ++i) {
      const Value& value = graph[i];
      signed_[i] = {i};
      if (value.kind == Value::Kind::sign && value.inputs[0] < i) {
        const Signed& inner = signed_[value.inputs[0]];
        if (graph[inner.value].form.type != value.form.type) continue;
        signed_[i] = {inner.value, inner.is_negated != (value.bits != 0),
                      inner.is_flushed || value.form.flushes};
      }
    }
  }

  std::vector<Contraction> run() {
    std::vector<Contraction> found;
    for (Index i = 0; i < graph_.size(); ++i) {
      if (!uses_.is_live(i)) continue;
      if (is_product(graph_, graph_[i])) candidates_.emplace(i, weigh(i));
      if (is_sum(graph_[i])) found.push_back({i});
    }
    find_hidden_products();
    spread_doubt(found);
    for (Contraction& each : found) each.is_sure = is_sure(each.sum);
    for (const bool takes_shared : {false, true}) {
      for (Contraction& each : found) choose(each, takes_shared);
    }
    return found;
  }

 private:
  static constexpr Index anywhere = none - 1;

  bool is_sum(const Value& value) const {
    return (graph_.is(value, "add") || graph_.is(value, "sub")) && value.form.is_real() &&
           value.inputs.size() == 2;
  }

  bool was_f32x2(const Value& value) const {
    return value.form.type == Type::f32x2 || graph_.operation_of(value).has(lane_mark);
  }

  bool has_lanes(const Value& value) const { return is_packed(value.form.type.value()) || was_f32x2(value); }

  /// Whether its rounding lets a product or a sum fuse.
  Answer may_fuse(const Value& value) const {
    if (rules_.fuses && value.form.rounding.empty()) return Answer::yes;
    return rules_.may_be_old && was_f32x2(value) ? Answer::maybe : Answer::no;
  }

  /// Whether their modifiers let them fuse.
  Answer agree(const Value& product, const Value& sum) const {
    const Form& a = product.form;
    const Form& b = sum.form;
    if (a.type != b.type || a.flushes != b.flushes || a.saturates) return Answer::no;

    const auto rounding = [](const Form& each) { return each.rounding.empty() ? "rn" : each.rounding; };
    return rounding(a) == rounding(b) ? std::min(may_fuse(product), may_fuse(sum)) : Answer::no;
  }

  /// Whether an instruction can name it with no register: a number, a kernel's parameter or a word of .const.
  Answer is_free(Index i) const {
    while (graph_[i].inputs.size() == 1 &&
           (graph_[i].kind == Value::Kind::sign || graph_.is(graph_[i], "abs")))
      i = graph_[i].inputs[0];
    if (graph_.constant(i)) return Answer::yes;
    if (doubts_.may_be_constant(i)) return Answer::maybe;
    const Index factor = i;
    while (uses_.stored(i) != none || is_repacked(graph_[i]))
      i = uses_.stored(i) != none ? uses_.stored(i) : graph_[i].inputs[0];
    const Value& load = graph_[i].kind == Value::Kind::part ? graph_[graph_[i].inputs[0]] : graph_[i];
    if (!graph_.is(load, "ld") || load.inputs.empty()) return Answer::no;
    if (!loads_constant(graph_.operation_of(load))) return Answer::no;
    if (!doubts_.may_be_constant(load.inputs[0])) return Answer::no;
    const bool is_plain =
        i == factor && graph_.constant(load.inputs[0]) && load.form.type && bytes_of(*load.form.type) >= 4;
    return is_plain ? Answer::yes : Answer::maybe;
  }

  /// Such a product fuses across branches, since that keeps no more registers alive.
  Answer has_free_factor(const Value& product) const {
    const std::vector<Index>& x = product.inputs;
    const std::optional<Division> division = division_of(graph_.operation_of(product));
    // Packed ones stay put in some cases, such as when a factor's register is written again.
    const Answer at_most = has_lanes(product) ? Answer::maybe : Answer::yes;
    if (!division) return std::min(at_most, std::max(is_free(x[0]), is_free(x[1])));
    if (graph_.constant(x.back())) return Answer::yes;
    const Answer dividend = division->shrinks_large || division->grows_tiny ? Answer::no : is_free(x[0]);
    return std::max(dividend, doubts_.may_be_constant(x.back()) ? Answer::maybe : Answer::no);
  }

  /// Whether the reader could take the product in.
  Answer can_take(Index reader, Index product, Answer is_mobile) const {
    const Value& sum = graph_[reader];
    if (!is_sum(sum)) return Answer::no;
    const Signed& left = signed_[sum.inputs[0]];
    const Signed& right = signed_[sum.inputs[1]];
    if (left.value == right.value) return Answer::no;
    const bool is_flushed = (left.value == product ? left : right).is_flushed;
    if (is_flushed && !sum.form.flushes) return Answer::no;
    const Answer may_meet =
        is_flushed || doubts_.may_hoist(reader, graph_[product].block) ? Answer::maybe : Answer::no;
    return std::min(agree(graph_[product], sum),
                    std::max({is_mobile, may_meet, stretches_.are_together(product, reader)}));
  }

  /// Those that read the product or its negation. Returns whether a sign between is one that ptxas removes
  /// only while it fuses.
  bool find_readers(Index product, std::vector<Index>& readers) const {
    bool has_late_sign = false;
    for (std::vector<Index> waiting{product}; !waiting.empty();) {
      const Index read = waiting.back();
      waiting.pop_back();
      for (const Index reader : uses_.readers(read)) {
        const bool is_sign = reader != product && signed_[reader].value == product;
        (is_sign ? waiting : readers).push_back(reader);
        has_late_sign |= is_sign && (graph_[reader].form.flushes || graph_[reader].kept_operand != 0);
      }
    }
    std::ranges::sort(readers);
    return has_late_sign;
  }

  /// Whether ptxas may compute it, or find that it multiplies by one.
  bool may_fold(Index product) const {
    const Value& value = graph_[product];
    const Type type = value.form.type.value();
    return doubts_.may_be_constant(product) || std::ranges::any_of(value.inputs, [&](Index factor) {
             const std::optional<std::uint64_t> bits = graph_.constant(factor);
             if (!bits) return doubts_.may_be_constant(factor);
             return is_packed(type) &&
                    low_bits(*bits & ~sign_bits(type), width_of(type)) == bits_of_one(type);
           });
  }

  /// Whether ptxas may be rid of the reader, or turn it into a mere copy.
  bool may_vanish(Index reader) const {
    return doubts_.may_be_dead(reader) || doubts_.may_be_copy(reader) || uses_.is_local_store(reader) ||
           doubts_.may_decide(graph_[reader].guard);
  }

  /// Only the last round of an unrolled loop has such a reader.
  bool follows_loop(Index reader, Index product) const {
    const Index loop = doubts_.unrolled_loop(graph_[product].block);
    return loop != none && doubts_.unrolled_loop(graph_[reader].block) != loop;
  }

  /// ptxas may merge two sums that have the same.
  std::tuple<bool, Index, Index> identity_of(const Value& sum) const {
    const Index a = sum.inputs[0];
    const Index b = sum.inputs[1];
    if (graph_.is(sum, "sub")) return {true, a, b};
    return {false, std::min(a, b), std::max(a, b)};
  }

  Candidate weigh(Index product) const {
    Candidate candidate{.is_mobile = has_free_factor(graph_[product]), .is_in_doubt = may_fold(product)};
    std::vector<Index> readers;
    const bool has_late_sign = find_readers(product, readers);
    std::set<std::tuple<bool, Index, Index>> sums;
    for (const Index reader : readers) {
      const Value& value = graph_[reader];
      const Answer takes = can_take(reader, product, candidate.is_mobile);
      const bool is_repeated = is_sum(value) && !sums.insert(identity_of(value)).second;
      const bool may_go = may_vanish(reader) || (is_repeated && value.inputs[0] != value.inputs[1]);
      if (takes != Answer::no) ++candidate.sums;
      candidate.may_lose_sum |= takes != Answer::no && may_go;
      candidate.is_needed |= takes == Answer::no && !may_go && !follows_loop(reader, product);
      candidate.is_hindered |= takes != Answer::yes;
      candidate.is_in_doubt |= takes != Answer::yes || follows_loop(reader, product);
    }
    if (has_late_sign && !readers.empty() && (readers.size() > 1 || graph_.is(graph_[readers[0]], "sub"))) {
      candidate.is_needed = false;
      candidate.is_in_doubt = true;
    }
    candidate.is_in_doubt &= !candidate.is_needed;
    return candidate;
  }

  /// Notes, for each value that may turn out to be a product, the neighbourhood of that product.
  void find_hidden_products() {
    hidden_.assign(graph_.size(), none);
    std::vector<std::pair<Index, Index>> waiting;
    for (const auto& [product, candidate] : candidates_) {
      const Value& value = graph_[product];
      if (candidate.is_needed || may_fuse(value) == Answer::no) continue;
      waiting.emplace_back(product,
                           candidate.is_mobile != Answer::no ? anywhere : stretches_.neighbourhood(product));
    }
    while (!waiting.empty()) {
      const auto [read, place] = waiting.back();
      waiting.pop_back();
      for (const Index reader : uses_.readers(read)) {
        const bool is_sign = graph_[reader].kind == Value::Kind::sign;
        const bool is_hidden = hidden_[read] != none;
        if (!doubts_.may_be_copy(reader) && !is_sign && !(is_hidden && is_repacked(graph_[reader]))) continue;
        const Index next = graph_[reader].kind == Value::Kind::merge && place != anywhere
                               ? place_after(reader, read, place)
                               : place;
        if (is_sign && signed_[reader].value != reader && !is_hidden) {
          waiting.emplace_back(reader, place);
        } else if (Index& known = hidden_[reader]; next != none && known != next && known != anywhere) {
          known = known == none ? next : anywhere;
          waiting.emplace_back(reader, known);
        }
      }
    }
  }

  /// The neighbourhood in which a product goes on once a merge has vanished. `none` if a branch lies between.
  Index place_after(Index merge, Index input, Index place) const {
    const Flow& flow = graph_.flow;
    const Value& value = graph_[merge];
    const Index next = stretches_.neighbourhood(merge);
    for (std::size_t k = 0; k < value.inputs.size(); ++k) {
      const Edge& edge = flow.edges[flow.blocks[value.block].edges_in[k]];
      if (value.inputs[k] != input || stretches_.neighbourhood_at_end(edge.from) != place) continue;
      if (place == next || flow.closes_loop(edge)) return next;
    }
    return none;
  }

  bool may_hide_product(Index sum, std::size_t side) const {
    const Index place = hidden_[graph_[sum].inputs[side]];
    if (place == none || may_fuse(graph_[sum]) == Answer::no) return false;
    return place == anywhere || place == stretches_.neighbourhood(sum);
  }

  /// Null unless the operand is a product that the sum may yet take in.
  Candidate* candidate_at(Index sum, std::size_t side) {
    const Index product = signed_[graph_[sum].inputs[side]].value;
    const auto found = candidates_.find(product);
    if (found == candidates_.end() || found->second.is_needed) return nullptr;
    return can_take(sum, product, found->second.is_mobile) == Answer::no ? nullptr : &found->second;
  }

  /// A product that loses to another is needed after all, so doubt passes between rivals.
  void spread_doubt(const std::vector<Contraction>& sums) {
    for (const Contraction& each : sums) {
      const std::array both{candidate_at(each.sum, 0), candidate_at(each.sum, 1)};
      for (std::size_t side = 0; side < 2; ++side) {
        if (both[side] == nullptr) continue;
        if (both[1 - side] != nullptr)
          both[side]->rivals.push_back(signed_[graph_[each.sum].inputs[1 - side]].value);
        both[side]->is_in_doubt |= may_hide_product(each.sum, 1 - side);
      }
    }

    std::vector<Index> waiting;
    for (auto& [product, candidate] : candidates_) {
      candidate.is_in_doubt |= candidate.may_lose_sum && candidate.sums > 1 && !candidate.rivals.empty();
      if (candidate.is_in_doubt) waiting.push_back(product);
    }
    while (!waiting.empty()) {
      const Candidate& doubtful = candidates_.at(waiting.back());
      waiting.pop_back();
      for (const Index rival : doubtful.rivals) {
        if (!std::exchange(candidates_.at(rival).is_in_doubt, true)) waiting.push_back(rival);
      }
    }
  }

  bool is_sure(Index sum) {
    for (std::size_t side = 0; side < 2; ++side) {
      const Candidate* const candidate = candidate_at(sum, side);
      if (may_hide_product(sum, side) || (candidate != nullptr && candidate->is_in_doubt)) return false;
    }
    return true;
  }

  /// Scalar products with one reader go first. Of two, the one with fewer readers is taken in, or else the
  /// first.
  void choose(Contraction& contraction, bool takes_shared) {
    if (contraction.product != none) return;
    std::array both{candidate_at(contraction.sum, 0), candidate_at(contraction.sum, 1)};
    for (Candidate*& each : both) {
      if (each != nullptr && each->is_hindered) each = nullptr;
    }
    if (both[0] == nullptr && both[1] == nullptr) return;
    const std::size_t side =
        both[0] == nullptr || (both[1] != nullptr && both[1]->sums < both[0]->sums) ? 1 : 0;

    const Signed& operand = signed_[graph_[contraction.sum].inputs[side]];

    if (!takes_shared &&
        (both[side]->sums > 1 || has_lanes(graph_[contraction.sum]) || has_lanes(graph_[operand.value])))
      return;
    contraction = {contraction.sum, operand.value, side, operand.is_negated, contraction.is_sure};

    if (both[1 - side] != nullptr) both[1 - side]->is_needed = true;
  }

  const Graph& graph_;
  const Uses& uses_;
  const Doubts& doubts_;
  const Stretches& stretches_;
  const Rules& rules_;
  std::vector<Signed> signed_;
  std::map<Index, Candidate> candidates_;
  std::vector<Index> hidden_;
};

}  // namespace

bool is_product(const Graph& graph, const Value& value) {
  if (value.kind != Value::Kind::operation || !value.form.is_real()) return false;
  const Operation& operation = graph.operation_of(value);

  const std::optional<Division> division = division_of(operation);
  if (!division) return operation.opcode == "mul" && value.inputs.size() == 2;
  // With nothing to scale, one over x is the reciprocal alone.
  const bool is_of_one = std::abs(as_f32(graph.constant(value.inputs[0]).value_or(0))) == 1;
  return division->shrinks_large || division->grows_tiny || !is_of_one;
}

std::vector<Contraction> contract(const Graph& graph, const Uses& uses, const Doubts& doubts,
                                  const Stretches& stretches, const Rules& rules) {
  return Contractor(graph, uses, doubts, stretches, rules).run();
}

}  // namespace tcnum::ptx::detail::fusion
