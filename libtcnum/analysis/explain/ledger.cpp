#include "analysis/explain/ledger.hpp"

#include "gemm/epilogue.hpp"

namespace tcnum::detail {
namespace {

/// A step that is given an infinity or a NaN is not to blame for it.
Real error_of(const Real& before, const Real& after) { return before.is_finite() ? after - before : Real(); }

/// Keeps the books as the events pass. An error inside a chain reaches the output multiplied by the kernel's
/// scales and alpha: by its weight.
class Bookkeeper {
 public:
  Bookkeeper(const Problem& problem, const Position& at)
      : problem_(problem),
        at_(at),
        late_weight_(Real(problem.schedule.alpha) *
                     (problem.scales_each_chain ? Real(1.0) : kernel_scale(0))),
        chain_weight_(problem.scales_each_chain ? kernel_scale(0) : Real(1.0)) {}

  void take(const Event& event) {
    switch (event.step) {
      case Step::operand_c:
        book_term(event.before, event.after);
        reduced_ += chain_weight_ * event.after;
        break;
      case Step::block:
        c_ = event.before;
        block_sum_ = c_;
        block_alignment_ = {};
        break;
      case Step::operand_a: given_product_ = event.before; break;
      case Step::operand_b: given_product_ = given_product_ * event.before; break;
      case Step::product: take_product(event); break;
      case Step::align: block_alignment_ += error_of(event.before, event.after); break;
      case Step::result: close_block(event.after); break;
      case Step::epilogue: close_sum(event.before, event.after); break;
      case Step::output:
        if (!problem_.has_epilogue()) close_sum(event.before, event.before);
        ledger_.output_rounding = error_of(event.before, event.after);
        ledger_.total = Real(event.after) - ledger_.exact;
        break;
      case Step::partial:
      case Step::sum:
      case Step::reduce: break;
    }
  }

  Ledger take_ledger() { return std::move(ledger_); }

 private:
  Real kernel_scale(Index k) const {
    const auto [a_scale, b_scale] = scales_at(problem_, at_, k);
    return Real(a_scale) * Real(b_scale);
  }

  void charge(Real& account, const Real& error) const {
    if (!error.is_zero()) account += late_weight_ * chain_weight_ * error;
  }

  void book_term(const Real& given, const Real& received) {
    given_sum_ += chain_weight_ * given;
    charge(ledger_.conversion, error_of(given, received));
  }

  void take_product(const Event& event) {
    block_sum_ += event.before;
    if (event.k < 0) return;
    if (problem_.scales_each_chain) chain_weight_ = kernel_scale(event.k);
    if (const auto& scaling = problem_.model().scaling) {
      const Index block = event.k / scaling->block;
      given_product_ = given_product_ *
                       Real(problem_.inputs.a_scale->view.value({at_.batch, at_.row, block})) *
                       Real(problem_.inputs.b_scale->view.value({at_.batch, block, at_.column}));
    }
    book_term(given_product_, event.before);
  }

  void close_block(const Real& result) {
    const Real rounding = error_of(block_sum_ + block_alignment_, result);
    charge(ledger_.alignment, block_alignment_);
    charge(ledger_.block_rounding, rounding);
    ledger_.blocks.push_back({block_alignment_, rounding});
    reduced_ += chain_weight_ * (result - c_);
  }

  void close_sum(const Real& sum, const Real& finished) {
    if (const Real error = error_of(reduced_, sum); !error.is_zero())
      ledger_.reduction = late_weight_ * error;
    Real addends;
    if (problem_.epilogue_c) addends += Real(problem_.schedule.beta) * Real(problem_.epilogue_c->value(at_));
    if (problem_.bias) addends += Real(problem_.bias->value(at_));
    ledger_.epilogue = error_of(late_weight_ * sum + addends, finished);
    ledger_.exact = late_weight_ * given_sum_ + addends;
  }

  const Problem& problem_;
  Position at_;
  Real late_weight_;   ///< Of the whole sum.
  Real chain_weight_;  ///< Of the current chain within it.
  Ledger ledger_;

  Real given_sum_;
  Real reduced_;  ///< The exact sum of the chains' results so far.
  Real given_product_;
  Real c_;
  Real block_sum_;
  Real block_alignment_;
};

}  // namespace

Ledger draw_up_ledger(const Problem& problem, const Position& at, std::span<const Event> events) {
  Bookkeeper books(problem, at);
  for (const Event& event : events) books.take(event);
  return books.take_ledger();
}

}  // namespace tcnum::detail
