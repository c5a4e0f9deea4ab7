#include "check/explain/error_terms.hpp"

#include <utility>

namespace tcnum::detail {
namespace {

using enum ErrorTerms::Part;

/// A step that is given an infinity or a NaN is not to blame for it.
Real error_of(const Real& before, const Real& after) { return before.is_finite() ? after - before : Real(); }

ErrorTerms exactly(double value) { return {{Real(value)}, Real(value)}; }

}  // namespace

void ErrorTerms::add(const ErrorTerms& other, const Real& factor) {
  value += factor * other.value;
  // An infinite factor must not make a NaN of an error that was never made.
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i == exact || !other.parts[i].is_zero()) parts[i] += factor * other.parts[i];
  }
}

void ErrorTracker::take(const Event& event) {
  if (event.step == Step::block) {
    block_ = {{}, event.before};
  } else if (event.step == Step::operand_a) {
    given_product_ = event.before;
  } else if (event.step == Step::operand_b) {
    const Real product = given_product_ * event.before;
    const bool counts_differences = problem_.model().multiplication.exclusive_or;
    given_product_ = counts_differences ? given_product_ + event.before - product - product : product;
  } else if (event.step == Step::product) {
    take_product(event);
  } else if (event.step == Step::align) {
    block_.parts[alignment] += error_of(event.before, event.after);
  } else if (event.step == Step::result) {
    block_.parts[block_rounding] =
        error_of(std::exchange(block_.value, {}) + block_.parts[alignment], event.after);
    chain_.add(block_);
  }
}

void ErrorTracker::take_product(const Event& event) {
  block_.value += event.before;
  if (event.k < 0) return;
  if (const auto& scaling = problem_.model().scaling) {
    const Index block = event.k / scaling->block;
    given_product_ = given_product_ * Real(problem_.inputs.a_scale->view.value({at_.batch, at_.row, block})) *
                     Real(problem_.inputs.b_scale->view.value({at_.batch, block, at_.column}));
  }
  block_.parts[exact] += given_product_;
  block_.parts[conversion] += error_of(given_product_, event.before);
}

void ErrorTracker::add_scaled(ErrorTerms& sum, const PlanStep& step, const Scaled& x) const {
  const auto [a_scale, b_scale] = problem_.scales_at(at_, step.segment.begin, x);
  sum.add(x.value <= Scaled::Value::above ? stack_[step.level_of(x)]
                                          : exactly(problem_.addend(x.value).value(at_)),
          Real(problem_.plan.constants.of(x.constant)) * Real(a_scale) * Real(b_scale));
}

void ErrorTracker::take(const PlanStep& step, double value) {
  ErrorTerms sum;
  ErrorTerms::Part part = step.action == Action::store ? output_rounding
                          : step.in_epilogue           ? epilogue
                                                       : reduction;
  if (step.action != Action::start) {
    add_scaled(sum, step, step.x);
  } else if (step.x.value == Scaled::Value::c) {
    sum = exactly(problem_.chain_c->view.value(at_));
    part = conversion;
  }
  if (step.action == Action::add) sum.add(stack_[step.level + 1]);
  if (step.action == Action::multiply_add) add_scaled(sum, step, step.y);
  if (step.action == Action::chain) {
    sum.add(std::exchange(chain_, {}));
  } else {
    sum.parts[part] += error_of(sum.value, Real(value));
  }
  sum.value = Real(value);
  stack_[step.level] = std::move(sum);
}

}  // namespace tcnum::detail
