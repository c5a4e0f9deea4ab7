// A call of attention, checked and spelled out.
#pragma once

#include "tcnum/attention.hpp"

namespace tcnum::detail {

struct QueryRow {
  Index head;
  Index row;
};

struct AttentionProblem : AttentionOperands {
  /// Throws if the arguments are invalid. Needs the default FloatEnvironment, and refers to them.
  AttentionProblem(const Unit& given_unit, const AttentionOperands& operands,
                   const AttentionSchedule& given_schedule);

  /// The batch of an operand that serves a head of `q`.
  Index batch_of(const MatrixView& operand, Index head) const {
    return head / (q.shape.batches / operand.shape.batches);
  }
  /// What the mask adds to the scores of `count` keys.
  void load_mask(const QueryRow& query, Index first_key, Index count, float* to) const;

  const Unit& unit;
  const AttentionSchedule& schedule;
  Shape shape;  ///< Of the result.
  ScoreScaling scaling;
  float score_scale;
  float factor;  ///< The f of ScoreScaling.
  float masked_score;
};

/// The result's format unless the caller has another.
Format usual_attention_output(const Unit& unit);

}  // namespace tcnum::detail
