// Attention before the judge.
#pragma once

#include "check/bound/attention_terms.hpp"
#include "check/verdict/assessment.hpp"

namespace tcnum::detail {

/// The codes of the `o` that a kernel stores.
std::vector<Code> stored_codes(const Submission& submission, const Unit& unit,
                               const AttentionOperands& operands, const AttentionSchedule& schedule);

Assessment assess(const Submission& submission, const AttentionProblem& problem);

}  // namespace tcnum::detail
