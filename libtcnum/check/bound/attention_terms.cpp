#include "check/bound/attention_terms.hpp"

#include "check/bound/loss.hpp"
#include "support/progress.hpp"
#include "support/vectorised.hpp"

namespace tcnum::detail {
namespace {

Matrix as_received(const AttentionProblem& problem, const MatrixView& operand) {
  const Format format = received_format(problem);
  // A tf32 unit cuts the f32 words that it is given.
  if (format == tf32) return convert(convert(convert(operand, f32), tf32, {Rounding::rz}), f64);
  return operand.format == format ? convert(operand, f64) : convert(convert(operand, format), f64);
}

const double* row_of(const Matrix& values, Index batch, Index row) {
  return static_cast<const double*>(values.view().address({batch, row, 0}));
}

}  // namespace

Format received_format(const AttentionProblem& problem) {
  return problem.schedule.three_products ? f32 : problem.unit.model.a;
}

std::vector<double> logits_of(const AttentionProblem& problem, const QueryRow& query,
                              std::span<const double> sums) {
  const double scale = scale_of(problem);
  const double cap = problem.softcap;
  std::vector<float> mask(sums.size());
  if (problem.mask) problem.load_mask(query, 0, std::ssize(sums), mask.data());
  const bool is_truth = problem.mask && problem.mask->format.is_integer();
  std::vector<double> logits(sums.size(), -HUGE_VAL);
  for (Index j = 0; j < std::ssize(sums); ++j) {
    if (!problem.band.has(query.row, j) || (is_truth ? mask[j] != 0 : mask[j] == -HUGE_VALF)) continue;
    logits[j] = (cap > 0 ? cap * std::tanh(sums[j] * scale / cap) : sums[j] * scale) + mask[j];
  }
  return logits;
}

double sink_of(const AttentionProblem& problem, const QueryRow& query) {
  return problem.sinks ? problem.sinks->value({0, 0, query.head % problem.sinks->shape.columns}) : -HUGE_VAL;
}

AttentionTerms::AttentionTerms(const AttentionProblem& problem)
    : q_(as_received(problem, problem.q)),
      k_(as_received(problem, problem.k.transposed())),
      v_(as_received(problem, problem.v)),
      least_(least_magnitude(problem.unit.model, problem.unit.model.a)) {
  const auto [heads, keys, columns] = v_.shape();
  is_finite_.assign(heads * columns, true);
  for (Index head = 0; head < heads; ++head) {
    const std::span all_keys(row_of(k_, head, 0), k_.shape().rows * keys);
    if (!std::ranges::all_of(all_keys, [](double x) { return std::isfinite(x); }))
      std::fill_n(is_finite_.begin() + head * columns, columns, false);
    for (Index key = 0; key < keys; ++key) {
      const std::span<const double> values = values_of(head, key);
      for (Index i = 0; i < columns; ++i) {
        if (!std::isfinite(values[i])) is_finite_[head * columns + i] = false;
      }
    }
  }
}

Scores AttentionTerms::scores_of(const QueryRow& query, Index key_head, const KeyBand& band) const {
  const auto [heads, columns, keys] = k_.shape();
  Scores scores{std::vector<double>(keys), std::vector<double>(keys)};
  const Index last = std::clamp<Index>(query.row + band.end, 0, keys);
  checkpoint(keys * columns);
  vectorised([&, depth = columns, sums = scores.sums.data(), sizes = scores.sizes.data()] {
    // Short runs keep the sums in the first cache.
    for (Index first = std::max<Index>(query.row + band.first, 0); first < last; first += 512) {
      const Index end = std::min(first + 512, last);
      for (Index i = 0; i < depth; ++i) {
        const double q = row_of(q_, query.head, query.row)[i];
        const double size = size_of(q);
        const double* const k = row_of(k_, key_head, i);
        for (Index j = first; j < end; ++j) sums[j] += q * k[j];
        for (Index j = first; j < end; ++j) sizes[j] += size * size_of(k[j]);
      }
    }
  });
  return scores;
}

Softmax::Softmax(const AttentionProblem& problem, const AttentionTerms& terms, const QueryRow& query)
    : key_head(problem.batch_of(problem.k, query.head)),
      scores(terms.scores_of(query, key_head, problem.band)),
      logits(logits_of(problem, query, scores.sums)),
      sink(sink_of(problem, query)),
      most(sink) {
  for (Index j = 0; j < std::ssize(logits); ++j) {
    if (logits[j] != -HUGE_VAL) seen.push_back(j);
    most = std::max(most, logits[j]);
  }
}

}  // namespace tcnum::detail
