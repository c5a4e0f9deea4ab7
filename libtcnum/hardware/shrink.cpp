#include "hardware/shrink.hpp"

#include <algorithm>
#include <numeric>

#include "hardware/record.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::detail {
namespace {

/// Terms by their k, and c as one more after them. A k that a sparse A skips counts too, as B's element there
/// could be what matters.
using TermSet = std::vector<int>;

/// Up to this many terms, every subset is tried.
constexpr std::size_t exhaustive_terms = 12;

/// Copies of the inputs of a block of outputs within one case.
Cases repeat_part(const Cases& cases, const Position& origin, const Shape& part) {
  const auto copy = [&](const Matrix& whole, bool by_row, bool by_column) {
    MatrixView view =
        whole.view().slice({origin.batch, by_row ? origin.row : 0, by_column ? origin.column : 0},
                           {part.batches, by_row ? part.rows : whole.shape().rows,
                            by_column ? part.columns : whole.shape().columns});
    view.strides.batch = 0;
    return Matrix(view);
  };
  Cases copies{cases.families, copy(cases.a, true, false), copy(cases.b, false, true),
               copy(cases.c, true, true)};
  if (cases.a_index) copies.a_index = copy(*cases.a_index, true, false);
  if (cases.a_scale) copies.a_scale = copy(*cases.a_scale, true, false);
  if (cases.b_scale) copies.b_scale = copy(*cases.b_scale, false, true);
  return copies;
}

/// A case for each set: the one output, with every other term zero.
Cases keep_only(const Cases& cases, const Position& at, std::span<const TermSet> sets) {
  Cases kept = repeat_part(cases, at, {std::ssize(sets), 1, 1});
  const Index k = kept.b.shape().rows;
  const auto drop_others = [&](Matrix& operand, auto term_at) {
    for_each_position(operand.shape(), [&](const Position& element) {
      const TermSet& set = sets[element.batch];
      if (!std::binary_search(set.begin(), set.end(), term_at(element))) operand.set_code(element, 0);
    });
  };
  drop_others(kept.a, [&](const Position& element) {
    return kept.a_index ? static_cast<Index>(kept.a_index->code(element)) : element.column;
  });
  drop_others(kept.b, [](const Position& element) { return element.row; });
  drop_others(kept.c, [&](const Position&) { return k; });
  return kept;
}

std::vector<TermSet> each_less_one(const TermSet& terms) {
  std::vector<TermSet> sets(terms.size(), terms);
  for (std::size_t i = 0; i < sets.size(); ++i) std::erase(sets[i], terms[i]);
  return sets;
}

/// The smallest first.
std::vector<TermSet> proper_subsets(const TermSet& terms) {
  std::vector<TermSet> sets((std::size_t{1} << terms.size()) - 1);
  for (std::size_t members = 0; members < sets.size(); ++members) {
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if ((members >> i & 1) != 0) sets[members].push_back(terms[i]);
    }
  }
  std::stable_sort(sets.begin(), sets.end(),
                   [](const TermSet& x, const TermSet& y) { return x.size() < y.size(); });
  return sets;
}

/// Nothing if the output does not differ on its own.
std::optional<TermSet> fewest_terms(const Trial& trial, const Cases& cases, const Position& at) {
  // All the candidates of a step go to the device as one batch.
  const auto first_differing = [&](const std::vector<TermSet>& sets) -> std::optional<TermSet> {
    if (sets.empty()) return std::nullopt;
    const Outcome outcome = trial.run(keep_only(cases, at, sets));
    for (Index i = 0; i < std::ssize(sets); ++i) {
      if (outcome.differs({i, 0, 0})) return sets[i];
    }
    return std::nullopt;
  };
  TermSet terms(cases.b.shape().rows + 1);
  std::iota(terms.begin(), terms.end(), 0);
  if (!first_differing({terms})) return std::nullopt;
  while (auto fewer = first_differing(each_less_one(terms))) terms = std::move(*fewer);
  if (terms.size() > exhaustive_terms) return terms;
  return first_differing(proper_subsets(terms)).value_or(terms);
}

}  // namespace

Outcome Trial::run(const Cases& cases) const {
  const Shape& shape = cases.c.shape();
  Outcome outcome{device.run(claim.instruction, cases.operands()), Matrix(cases.c.format(), shape), {}};
  if (outcome.device.shape() != shape || outcome.device.format() != cases.c.format()) {
    fail("the device answered ", claim.instruction.name, " with ", outcome.device.shape(), " results in ",
         outcome.device.format(), ", where ", shape, " in ", cases.c.format(), " were due");
  }
  outcome.path = matmul_into(outcome.emulated.mutable_view(), claim.unit, cases.operands(), {}, execution);
  return outcome;
}

Counterexample shrink(const Trial& trial, std::uint64_t seed, const Cases& cases, const Outcome& outcome,
                      const Position& at) {
  const Instruction& instruction = trial.claim.instruction;
  const auto describe = [&](Cases inputs, Matrix d, const Position& where, Code emulated) {
    Counterexample found{
        .instruction = instruction.name, .family = cases.families.front(), .emulated = emulated, .at = where};
    found.file = record(trial.device.card(), instruction, seed, std::move(inputs), std::move(d));
    found.file.metadata["emulated"] = concat(to_hex(found.file.d.format(), emulated), " at ", where);
    return found;
  };
  if (const std::optional<TermSet> terms = fewest_terms(trial, cases, at)) {
    Cases alone = keep_only(cases, at, {&*terms, 1});
    Outcome last = trial.run(alone);
    // A fault that comes and goes may not show again.
    if (last.differs({})) {
      Counterexample found = describe(std::move(alone), std::move(last.device), {}, last.emulated.code({}));
      found.terms = static_cast<int>(terms->size());
      return found;
    }
  }
  const Position origin{at.batch, 0, 0};
  const Shape one_case{1, cases.c.shape().rows, cases.c.shape().columns};
  return describe(repeat_part(cases, origin, one_case), Matrix(outcome.device.view().slice(origin, one_case)),
                  {0, at.row, at.column}, outcome.emulated.code(at));
}

}  // namespace tcnum::detail
