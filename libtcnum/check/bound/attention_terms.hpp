// The scores and values of attention in doubles, as the unit receives its operands.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "ops/attention/problem.hpp"

namespace tcnum::detail {

/// One query's products with each key.
struct Scores {
  std::vector<double> sums;
  std::vector<double> sizes;  ///< The sums of the magnitudes, each raised to least_magnitude().
};

/// The scores of a query's softmax: scaled, capped and masked. A key that it does not see has -infinity.
std::vector<double> logits_of(const AttentionProblem& problem, const QueryRow& query,
                              std::span<const double> sums);

/// The query's sink, or -infinity.
double sink_of(const AttentionProblem& problem, const QueryRow& query);

/// The format in which the unit is given Q, K, V and the weights.
Format received_format(const AttentionProblem& problem);

class AttentionTerms {
 public:
  explicit AttentionTerms(const AttentionProblem& problem);

  /// With one head of K. The keys outside `band` get zeros.
  Scores scores_of(const QueryRow& query, Index key_head, const KeyBand& band = {}) const;
  std::span<const double> values_of(Index key_head, Index key) const {
    return {static_cast<const double*>(v_.view().address({key_head, key, 0})),
            static_cast<std::size_t>(v_.shape().columns)};
  }
  /// Whether a head's K, and that column of its V, are finite. A kernel may multiply any of them by zero.
  bool is_finite(Index key_head, Index column) const {
    return is_finite_[key_head * v_.shape().columns + column];
  }
  double size_of(double x) const { return x == 0 ? 0 : std::max(std::fabs(x), least_); }

 private:
  Matrix q_;
  Matrix k_;  ///< Transposed, so that loops run over the keys.
  Matrix v_;
  double least_;
  std::vector<bool> is_finite_;
};

/// One query's softmax.
struct Softmax {
  Softmax(const AttentionProblem& problem, const AttentionTerms& terms, const QueryRow& query);

  Index key_head;
  Scores scores;
  std::vector<double> logits;
  double sink;
  double most;              ///< Of the logits and the sink.
  std::vector<Index> seen;  ///< The keys whose logits are not -infinity.
};

}  // namespace tcnum::detail
