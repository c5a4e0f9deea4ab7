#include "check/diagnosis/runs_of_k.hpp"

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

/// Those at the end of K come first, since they are the likeliest where several fit alike.
std::vector<std::pair<Index, Index>> likely_runs(Index k) {
  const Index grain =
      std::max<Index>(8, static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(k / 2048))));
  std::vector<std::pair<Index, Index>> runs;
  for (Index length = 1; length <= std::min<Index>(k, 256); ++length) runs.emplace_back(k - length, k);
  for (Index begin = k / grain * grain; begin >= 0; begin -= grain) runs.emplace_back(begin, k);
  for (Index end = 1; end < k; end += end < grain ? 1 : grain) runs.emplace_back(0, end);
  const auto add_each = [&](Index length) {
    for (Index begin = length; begin + length < k; begin += length) runs.emplace_back(begin, begin + length);
  };
  for (Index length = grain; length < k; length *= 2) add_each(length);
  for (Index count = 3; count <= 16; ++count) add_each(round_up(divide_up(k, count), 64));
  return runs;
}

}  // namespace

std::optional<RunOfK> find_run_of_k(const Witnesses& witnesses) {
  const Problem& problem = witnesses.product.problem;
  if (problem.k == 0) return std::nullopt;
  const std::vector<std::pair<Index, Index>> runs = likely_runs(problem.k);
  const std::size_t count = witnesses.all.size();
  std::vector<double> sums(2 * runs.size() * count);
  for (std::size_t n = 0; n < count; ++n) {
    const std::vector<double> running = running_sums(problem, witnesses.all[n].at);
    for (std::size_t r = 0; r < runs.size(); ++r) {
      const double part = running[runs[r].second] - running[runs[r].first];
      sums[2 * r * count + n] = witnesses.all[n].exact - part;
      sums[(2 * r + 1) * count + n] = witnesses.all[n].exact + part;
    }
  }
  const std::vector<double> misfits = witnesses.misfits(std::move(sums));
  const auto best = std::ranges::min_element(misfits) - misfits.begin();
  return RunOfK{runs[best / 2].first, runs[best / 2].second, best % 2 == 1, misfits[best]};
}

std::string to_string(const RunOfK& run, Index k) {
  const Index length = run.end - run.begin;
  const std::string which = length == k    ? "all of K"
                            : run.end == k ? concat("the last ", length, " of K")
                                           : concat("k from ", run.begin, " to ", run.end - 1);
  return concat(which, length > 1 && length < k && run.end == k ? " are " : " is ",
                run.is_repeated ? "added twice" : "missing");
}

}  // namespace tcnum::detail
