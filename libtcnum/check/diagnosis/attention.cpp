#include "check/diagnosis/attention.hpp"

#include "check/verdict/attention_noise.hpp"

namespace tcnum::detail {
namespace {

OutputKeys read_keys(const AttentionProblem& problem, const AttentionTerms& terms, const Position& at,
                     Index key_head) {
  const QueryRow query{at.batch, at.row};
  OutputKeys keys{query, terms.scores_of(query, key_head).sums, {}, {}, sink_of(problem, query)};
  keys.logits = logits_of(problem, query, keys.scores);
  for (Index key = 0; key < problem.k.shape.rows; ++key)
    keys.values.push_back(terms.values_of(key_head, key)[at.column]);
  return keys;
}

}  // namespace

KeySums KeySums::of(std::span<const double> logits, std::span<const double> values) {
  KeySums sums;
  for (const double logit : logits) sums.most = std::max(sums.most, logit);
  for (std::size_t j = 0; j < logits.size(); ++j) {
    // Below this a weight changes no sum of doubles.
    if (!(logits[j] > sums.most - 50)) continue;
    const double weight = std::exp(logits[j] - sums.most);
    sums.total += weight;
    sums.weighted += weight * values[j];
  }
  return sums;
}

// A slip moves the weights, and their rounding errors with them.
AttentionWitnesses::AttentionWitnesses(const Submission& given_submission,
                                       const AttentionProblem& given_problem, const Assessment& assessment)
    : Witnesses(given_submission, assessment, std::min(4 * weight_deviation(given_problem), 1.0 / 16)),
      problem(given_problem),
      terms_(problem) {
  for (const WrongOutput& each : all)
    keys_.push_back(keys_of(each, problem.batch_of(problem.k, each.at.batch)));
}

OutputKeys AttentionWitnesses::keys_of(const WrongOutput& each, Index key_head) const {
  return read_keys(problem, terms_, each.at, key_head);
}

std::vector<double> AttentionWitnesses::exact_outputs(const AttentionProblem& other) const {
  const AttentionTerms terms(other);
  return sums([&](const WrongOutput& each) {
    const OutputKeys keys = read_keys(other, terms, each.at, other.batch_of(other.k, each.at.batch));
    return KeySums::of(keys.logits, keys.values).output(keys.sink);
  });
}

}  // namespace tcnum::detail
