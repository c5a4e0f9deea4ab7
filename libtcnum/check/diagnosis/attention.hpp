// What explains attention that seems wrong.
#pragma once

#include "check/diagnosis/witnesses.hpp"
#include "check/verdict/attention.hpp"

namespace tcnum::detail {

/// What some keys come to in one output. The sums are over the weights exp(logit - most).
struct KeySums {
  double most = -HUGE_VAL;
  double total = 0;
  double weighted = 0;

  static KeySums of_key(double logit, double value) {
    return logit == -HUGE_VAL ? KeySums{} : KeySums{logit, 1, value};
  }
  static KeySums of(std::span<const double> logits, std::span<const double> values);

  /// The same keys' sums for a larger `most`.
  KeySums under(double newest) const {
    const double rescale = most == newest ? 1 : std::exp(most - newest);
    return {newest, total * rescale, weighted * rescale};
  }
  friend KeySums operator+(const KeySums& x, const KeySums& y) {
    const double newest = std::max(x.most, y.most);
    const KeySums left = x.under(newest);
    const KeySums right = y.under(newest);
    return {newest, left.total + right.total, left.weighted + right.weighted};
  }

  /// 0 if there is no key, as most kernels give.
  double output(double sink) const {
    const KeySums all = *this + of_key(sink, 0);
    return all.total == 0 ? 0 : all.weighted / all.total;
  }
};

/// All that one output is made of.
struct OutputKeys {
  QueryRow query;
  std::vector<double> scores;  ///< Before the scale.
  std::vector<double> logits;
  std::vector<double> values;
  double sink;

  /// Under another problem's scale, cap, masks and sinks.
  double output_under(const AttentionProblem& other) const {
    return KeySums::of(logits_of(other, query, scores), values).output(sink_of(other, query));
  }
};

class AttentionWitnesses : public Witnesses {
 public:
  AttentionWitnesses(const Submission& given_submission, const AttentionProblem& given_problem,
                     const Assessment& assessment);

  const OutputKeys& keys_of(const WrongOutput& each) const { return keys_[&each - all.data()]; }
  /// If it took another head of K and V.
  OutputKeys keys_of(const WrongOutput& each, Index key_head) const;
  /// The exact outputs for other operands of the same shapes.
  std::vector<double> exact_outputs(const AttentionProblem& other) const;

  const AttentionProblem& problem;

 private:
  AttentionTerms terms_;
  std::vector<OutputKeys> keys_;
};

std::optional<Excuse> find_right_kernel(const AttentionWitnesses& witnesses);

/// The usual slip that fits best, if one does.
std::optional<Cause> find_slip(const AttentionWitnesses& witnesses);

}  // namespace tcnum::detail
