// The ways of summing, each as docs/reference/arithmetic.md states it.
#include "reference/summation.hpp"

#include <array>

#include "reference/exact_sum.hpp"
#include "reference/staged.hpp"

namespace tcnum::detail {
namespace {

using Terms = std::span<const Term>;

/// Room for a rearranged block, left uninitialised until it is filled.
class TermBuffer {  // NOLINT(cppcoreguidelines-pro-type-member-init)
 public:
  void push_back(const Term& term) { terms_[size_++] = term; }
  operator Terms() const { return {terms_.data(), size_}; }

 private:
  std::array<Term, max_block_size> terms_;
  std::size_t size_ = 0;
};

/// One player's hand, when runs of terms are dealt to `players` in turn.
void deal(Terms terms, int run, int players, int player, TermBuffer& hand) {
  for (int i = 0; i < std::ssize(terms); ++i) {
    if (i / run % players == player) hand.push_back(terms[i]);
  }
}

int largest_tag(Terms terms) {
  int largest = no_exponent;
  for (const Term& term : terms) largest = std::max(largest, term.tag);
  return largest;
}

GridSum aligned_sum(Datapath& path, Terms terms, int quantum, Rounding rounding) {
  GridSum sum(quantum);
  for (const Term& term : terms) sum.add(path.align(term.value, term.k, quantum, rounding));
  return sum;
}

// These take finite terms, and lose bits only by alignment.

Number sum_finite(Datapath& path, const Fused& fused, Terms terms, const Number& c) {
  const int c_tag = c.is_zero() ? no_exponent : tag(c, path.accumulator());
  const int top = std::max({largest_tag(terms), c_tag, fused.exponent_floor.value_or(no_exponent)});
  const int quantum = top - fused.alignment_bits;
  GridSum sum = aligned_sum(path, terms, quantum, fused.alignment_rounding);
  sum.add(path.align(c, Event::addend, quantum, fused.alignment_rounding));
  return sum.value();
}

Number sum_finite(Datapath& path, const Grouped& grouped, Terms terms, const Number& c) {
  TermBuffer runs;
  for (; !terms.empty(); terms = terms.subspan(grouped.run)) {
    const Terms run = terms.first(grouped.run);
    ExactSum sum;
    for (const Term& term : run) sum.add(term.value);
    const int run_tag = largest_tag(run) == no_exponent ? no_exponent : run.front().scale_tag;
    runs.push_back({sum.take(), run_tag, run_tag, Event::several, 0, 0});
  }
  return sum_finite(path, grouped.fused, runs, c);
}

Number sum_finite(Datapath& path, const Staged& staged, Terms terms, const Number& c) {
  return staged_sum(
      path, staged, static_cast<int>(terms.size()), [&](int i) -> const Term& { return terms[i]; }, c);
}

int shared_grid(const Datapath& path, const auto& widths, Terms terms, const Number& c) {
  return std::max(largest_tag(terms) - widths.product_bits, tag(c, path.accumulator()) - widths.addend_bits);
}

Number sum_finite(Datapath& path, const Windowed& windowed, Terms terms, const Number& c) {
  const int grid = shared_grid(path, windowed, terms, c);
  GridSum total(grid);
  for (; !terms.empty(); terms = terms.subspan(windowed.group_size)) {
    const Terms group = terms.first(windowed.group_size);
    const GridSum sum = aligned_sum(path, group, largest_tag(group) - windowed.product_bits, Rounding::rd);
    total.add(floor_sum(path, sum.value(), grid));
  }
  const bool dropped = lead(c) < grid && grid > path.accumulator().min_exponent();
  total.add(path.align(c, Event::addend, grid, dropped ? Rounding::rz : Rounding::rd));
  return total.value();
}

Number sum_finite(Datapath& path, const Complemented& complemented, Terms terms, const Number& c) {
  if (c.is_zero() && largest_tag(terms) == no_exponent) return {};
  const int grid = shared_grid(path, complemented, terms, c);
  GridSum total(grid);
  for (const Term& term : terms) {
    GridSum cut(grid);
    cut.add(round_to_multiple(term.value, grid, {Rounding::rz}));
    if (term.value.negative != c.negative) cut.add(finite(term.value.negative, 1, grid));
    total.add(path.report(Step::align, term.k, term.value, cut.value(), grid));
  }
  total.add(path.align(c, Event::addend, grid, Rounding::rz));
  return total.value();
}

Number sum_finite(Datapath& /*unused*/, const Exact& /*unused*/, Terms terms, const Number& c) {
  if (terms.size() == 1) return add(terms.front().value, c, Rounding::rne);
  ExactSum sum;
  for (const Term& term : terms) sum.add(term.value);
  sum.add(c);
  return sum.take();
}

/// IEEE 754 gives a zero sum the sign that all its terms share, and otherwise lets the rounding decide.
bool zero_sum_is_negative(Terms terms, const Number& c, Rounding rounding) {
  const auto like_c = [&](const Term& term) { return term.value.negative == c.negative; };
  return std::all_of(terms.begin(), terms.end(), like_c) ? c.negative : rounding == Rounding::rd;
}

template <class Way>
Number sum_terms(Datapath& path, const Way& way, Terms terms, const Number& c) {
  if (const auto special = non_finite_sum(terms, c)) return *special;
  const Number sum = sum_finite(path, way, terms, c);
  return sum.is_zero() ? zero(zero_sum_is_negative(terms, c, path.model().accumulation.rounding)) : sum;
}

// These round on the way, so an infinity can arise at any step. They add c last.

Number add_addend(const Datapath& path, const Number& sum, const Number& c) {
  return add(sum, c, path.model().accumulation.rounding);
}

Number sum_terms(Datapath& path, const Interleaved& interleaved, Terms terms, const Number& c) {
  Number sum{};
  for (int pass = 0; pass < 2; ++pass) {
    TermBuffer hand;
    deal(terms, interleaved.run, 2, pass, hand);
    const Number fused = sum_terms(path, interleaved.fused, hand, sum);
    const Number rounded = path.round(fused, path.accumulator(), interleaved.pass_rounding, Subnormals::keep,
                                      Overflow::infinity);
    sum = path.report(Step::partial, Event::several, fused, rounded.is_zero() ? Number{} : rounded);
  }
  return add_addend(path, sum, c);
}

Number add_in_tree(Datapath& path, const Pairwise& tree, const Number& x, const Number& y) {
  const Number sum = add(x, y, tree.rounding);
  return path.report(Step::partial, Event::several, sum,
                     path.round(sum, tree.format, tree.rounding, tree.subnormals, tree.overflow));
}

Number tree_sum(Datapath& path, const Pairwise& tree, Terms terms) {
  if (terms.size() == 1) return terms.front().value;
  const Number left = tree_sum(path, tree, terms.first(terms.size() / 2));
  return add_in_tree(path, tree, left, tree_sum(path, tree, terms.last(terms.size() / 2)));
}

Number sum_terms(Datapath& path, const Pairwise& tree, Terms terms, const Number& c) {
  if (!tree.run) return add_addend(path, tree_sum(path, tree, terms), c);
  Number sum = c;
  for (; !terms.empty(); terms = terms.subspan(*tree.run))
    sum = add_in_tree(path, tree, sum, tree_sum(path, tree, terms.first(*tree.run)));
  return sum;
}

Number add_in_chain(Datapath& path, const Sequential& way, Index k, const Number& x, const Number& y) {
  const Number sum = add(x, y, way.rounding);
  return path.report(Step::partial, k, sum, path.round(sum, way.format, way.rounding, way.subnormals));
}

/// The product that a chain takes at its `step`.
const Term& chain_term(const Sequential& way, Terms terms, int chain, int step) {
  const int steps = static_cast<int>(terms.size()) / way.chains;
  return terms[chain + way.chains * (way.descending ? steps - 1 - step : step)];
}

/// Adds one more chain to the `total` of those before it.
Number add_chain(Datapath& path, const Sequential& way, Terms terms, int chain, const Number& total) {
  Number running = chain == 0 ? total : Number{};
  for (int step = 0; step < std::ssize(terms) / way.chains; ++step) {
    const Term& term = chain_term(way, terms, chain, step);
    running = add_in_chain(path, way, term.k, running, term.value);
  }
  return chain == 0 ? running : add_in_chain(path, way, Event::several, total, running);
}

Number sum_terms(Datapath& path, const Sequential& way, Terms terms, const Number& c) {
  Number total = way.from_addend ? c : Number{};
  for (int chain = 0; chain < way.chains; ++chain) total = add_chain(path, way, terms, chain, total);
  return way.from_addend ? total : add_addend(path, total, c);
}

}  // namespace

Code stepwise_nan(const Model& model, Terms terms, const Number& c, Code c_code) {
  const auto& way = std::get<Sequential>(model.summation);
  const Format& format = model.accumulation.format;
  Datapath path(model, 0, nullptr);
  Number total = way.from_addend ? c : Number{};
  // The first chain that makes a NaN decides, and within it the last operand that is one.
  for (int chain = 0; chain < way.chains && (!c.is_nan() || (way.from_addend && chain == 0)); ++chain) {
    for (int step = static_cast<int>(terms.size()) / way.chains - 1; step >= 0; --step) {
      const Term& term = chain_term(way, terms, chain, step);
      if (unpack(model.a, term.a).is_nan()) return quiet_nan(model.a, term.a, format);
      if (unpack(model.b, term.b).is_nan()) return quiet_nan(model.b, term.b, format);
    }
    total = add_chain(path, way, terms, chain, total);
    if (total.is_nan()) break;
  }
  return c.is_nan() ? quiet_nan(format, c_code, format) : model.nans.invalid.value_or(default_nan(format));
}

Number sum_block(Datapath& path, Terms terms, const Number& c) {
  return std::visit([&](const auto& way) { return sum_terms(path, way, terms, c); }, path.model().summation);
}

}  // namespace tcnum::detail
