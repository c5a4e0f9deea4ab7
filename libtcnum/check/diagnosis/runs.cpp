#include "check/diagnosis/runs.hpp"

#include <numeric>

#include "support/progress.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// The sums of one output's first 0, 1, 2, ... products, with their scales.
std::vector<double> running_sums(const Problem& problem, const Position& at) {
  const Inputs& inputs = problem.inputs;
  const Carrier of_a(inputs.a.format);
  const Carrier of_b(inputs.b.format);
  std::vector<double> sums(problem.k + 1);
  checkpoint(problem.k);
  for (Position stored{at.batch, at.row, 0}; stored.column < inputs.a.view.shape.columns; ++stored.column) {
    const Index k = inputs.a_index ? inputs.sparse_k(stored) : stored.column;
    if (k >= problem.k) continue;
    const auto [a_scale, b_scale] = problem.scales_at(at, k);
    double& product = sums[k + 1];
    product = of_a.widen(inputs.a.code(stored)) * of_b.widen(inputs.b.code({at.batch, k, at.column})) *
              a_scale * b_scale * problem.epilogue.alpha;
    if (const auto& scaling = problem.model().scaling) {
      product *= to_double(scaling->format, inputs.a_scale->code({at.batch, at.row, k / scaling->block})) *
                 to_double(scaling->format, inputs.b_scale->code({at.batch, k / scaling->block, at.column}));
    }
  }
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  return sums;
}

void add_run(std::vector<Run>& runs, Index begin, Index end) {
  if (begin < end) runs.insert(runs.end(), {{begin, end, false}, {begin, end, true}});
}

}  // namespace

/// Those at the end come first, since they are the likeliest where several fit alike.
std::vector<Run> likely_runs(Index length) {
  const Index grain =
      std::max<Index>(8, static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(length / 2048))));
  std::vector<Run> runs;
  for (Index size = 1; size <= std::min<Index>(length, 256); ++size) add_run(runs, length - size, length);
  for (Index begin = length / grain * grain; begin >= 0; begin -= grain) add_run(runs, begin, length);
  for (Index end = 1; end < length; end += end < grain ? 1 : grain) add_run(runs, 0, end);
  const auto add_each = [&](Index size) {
    for (Index begin = size; begin + size < length; begin += size) add_run(runs, begin, begin + size);
  };
  for (Index size = grain; size < length; size *= 2) add_each(size);
  for (Index count = 3; count <= 16; ++count) add_each(round_up(divide_up(length, count), 64));
  return runs;
}

std::vector<Run> likely_runs_and_singles(Index length) {
  std::vector<Run> runs = likely_runs(length);
  for (Index n = 1; n + 1 < length; ++n) add_run(runs, n, n + 1);
  return runs;
}

SumsByRun product_by_run(const Problem& problem, const Position& at, double exact, Index size) {
  return [=, running = running_sums(problem, at)](const Run& run) {
    const double part = running[run.end * size] - running[run.begin * size];
    return run.is_repeated ? exact + part : exact - part;
  };
}

FittedRun find_run(const Witnesses& witnesses, std::span<const Run> runs,
                   const std::function<SumsByRun(const WrongOutput&)>& sums_of) {
  if (runs.empty()) return {};
  const std::size_t count = witnesses.all.size();
  std::vector<double> sums(runs.size() * count);
  for (std::size_t n = 0; n < count; ++n) {
    const SumsByRun sum_under = sums_of(witnesses.all[n]);
    for (std::size_t r = 0; r < runs.size(); ++r) sums[r * count + n] = sum_under(runs[r]);
  }
  const std::vector<double> misfits = witnesses.misfits(std::move(sums));
  const auto best = std::ranges::min_element(misfits);
  return {runs[best - misfits.begin()], *best};
}

std::string describe(const Run& run, Index length, std::string_view noun) {
  const Index size = run.end - run.begin;
  const std::string_view fate = run.is_repeated ? "added twice" : "missing";
  if (noun.empty()) {
    if (size == length) return concat("all of K is ", fate);
    if (run.end == length) return concat("the last ", size, " of K ", size > 1 ? "are " : "is ", fate);
    return concat("k from ", run.begin, " to ", run.end - 1, " is ", fate);
  }
  if (size == 1) return concat(noun, " ", run.begin, " is ", fate);
  if (run.end == length) return concat("the last ", size, " ", noun, "s are ", fate);
  return concat(noun, "s ", run.begin, " to ", run.end - 1, " are ", fate);
}

}  // namespace tcnum::detail
