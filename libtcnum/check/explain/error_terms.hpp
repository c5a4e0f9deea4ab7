// Splits one output's error, exactly, among the kinds of step that made it.
#pragma once

#include <array>
#include <vector>

#include "check/real.hpp"
#include "plan/problem.hpp"
#include "tcnum/trace.hpp"

namespace tcnum::detail {

/// A value is the sum of these: what it would be without any rounding, and the parts of ErrorSplit.
struct ErrorTerms {
  enum Part : std::uint8_t {
    exact,
    conversion,
    alignment,
    block_rounding,
    reduction,
    epilogue,
    output_rounding
  };

  std::array<Real, output_rounding + 1> parts;
  Real value;

  void add(const ErrorTerms& other, const Real& factor = Real(1.0));
};

/// Follows the plan with each value's terms in place of the value. Every step is linear in them.
class ErrorTracker {
 public:
  ErrorTracker(const Problem& problem, const Position& at)
      : problem_(problem), at_(at), stack_(problem.plan.depth + 1) {}

  /// The events of a chain come before its step.
  void take(const Event& event);
  void take(const PlanStep& step, double value);

  /// Complete after a Step::result.
  const ErrorTerms& block() const { return block_; }
  /// Complete after the last step.
  const ErrorTerms& output() const { return stack_.front(); }

 private:
  void take_product(const Event& event);
  void add_scaled(ErrorTerms& sum, const PlanStep& step, const Scaled& x) const;

  const Problem& problem_;
  Position at_;
  std::vector<ErrorTerms> stack_;
  ErrorTerms chain_;  ///< What the blocks of the running step have added.
  ErrorTerms block_;
  Real given_product_;
};

}  // namespace tcnum::detail
