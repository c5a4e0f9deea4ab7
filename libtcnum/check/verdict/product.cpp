#include "check/verdict/product.hpp"

#include <mutex>
#include <numeric>
#include <random>

#include "check/bound/loss.hpp"
#include "plan/views.hpp"

namespace tcnum::detail {
namespace {

bool narrows(const Problem& problem) { return !holds(problem.out, problem.model().accumulation.format); }

std::vector<double> results_of(const Submission& submission, const KernelDesign& design) {
  const std::vector<Code> codes = BoundDesign(design, submission.execution).emulate(submission.outputs);
  const Carrier carrier(design.schedule.out.value_or(f64));
  std::vector<double> values(codes.size());
  std::ranges::transform(codes, values.begin(), [&](Code code) { return carrier.widen(code); });
  return values;
}

/// The design's longest chains, whose result is not rounded for a store.
KernelDesign without_splits(KernelDesign design) {
  Schedule& steps = design.schedule;
  if (steps.lanes > 1) steps.promote_every = 0;
  steps.split_k_size = steps.split_k_count = steps.split_k_tile = steps.lanes = steps.lane_run = 0;
  steps.split_k_interleaved = steps.split_k_balanced = false;
  steps.reduction = steps.lane_reduction = Reduction::in_order;
  steps.partial_format.reset();
  steps.split_k_at.reset();
  steps.epilogue.reset();
  steps.out = f64;
  steps.out_rounding = Rounding::rne;
  return design;
}

bool is_keyed_by_k(const KernelDesign& design, const Problem& problem) {
  return design.unit.is_sparse() || design.unit.model.scaling || problem.scales_each_chain() ||
         design.schedule.convert == Rounding::stochastic;
}

/// The kernels whose errors a right one's seldom exceed: the longest chains, in both directions.
std::vector<KernelDesign> longest_chains(const KernelDesign& design, const Problem& problem) {
  std::vector<KernelDesign> kernels{without_splits(design)};
  if (!is_keyed_by_k(design, problem) && problem.k > design.unit.block_span())
    kernels.push_back(kernels[0].reversed());
  // Narrow partial sums that the caller states are part of what is right.
  const Reduction reduction = problem.partials.reduction;
  if (problem.partials.format || reduction == Reduction::in_place || reduction == Reduction::serial)
    kernels.push_back(design);
  return kernels;
}

/// Kernels on the ordinary cores round after every product, and their lanes may each gather one sign.
std::vector<KernelDesign> kernels_on_cores(const KernelDesign& design, const Problem& problem) {
  const Model& model = design.unit.model;
  if (is_keyed_by_k(design, problem) || problem.multiword || model.accumulation.format.is_integer())
    return {};
  KernelDesign chain = without_splits(design);
  chain.unit = fma_chain(model.a, holds(f32, model.accumulation.format) ? f32 : f64);
  chain.unit.model.b = model.b;
  chain.schedule.promote_every = chain.schedule.residue_first = 0;
  if (chain.unfolding) chain.unfolding->layout = {};
  std::vector<KernelDesign> kernels;
  for (const Index lanes : {0, 2, 4, 32}) {
    chain.schedule.lanes = lanes;
    if (lanes < problem.k && (lanes == 0 || chain.schedule.addend != Addend::chain)) kernels.push_back(chain);
  }
  if (chain.unfolding) {
    chain.schedule.lanes = 0;
    chain.unfolding->layout.channel_tile = 1;
    kernels.push_back(chain);
  }
  return kernels;
}

/// Regular terms, such as equal ones whose signs alternate, may cancel exactly in every regular order.
std::vector<double> results_in_shuffled_order(const Submission& submission, KernelDesign design, int seed) {
  std::vector<Index> order(design.operands.b.shape.rows);
  std::iota(order.begin(), order.end(), 0);
  // std::shuffle differs between libraries.
  std::mt19937_64 random(seed);
  for (std::size_t n = order.size(); n > 1; --n) std::swap(order[n - 1], order[random() % n]);
  const auto shuffled = [&](const MatrixView& x) {
    Matrix copy(x.format, x.shape);
    const Shape row{x.shape.batches, 1, x.shape.columns};
    for (Index k = 0; k < x.shape.rows; ++k)
      copy_codes(x.slice({0, order[k], 0}, row), copy.mutable_view().slice({0, k, 0}, row));
    return copy;
  };
  const Matrix a = shuffled(design.operands.a.transposed()), b = shuffled(design.operands.b);
  design.operands.a = a.view().transposed();
  design.operands.b = b;
  return results_of(submission, without_splits(design));
}

/// The ratio of an error to its output's size is at least that of one rounding.
double least_ratio(const Problem& problem) {
  const BlockLoss block = block_loss(problem.model(), 1);
  const Format floats = problem.model().accumulation.format.is_integer() ? f32 : f64;
  const double of_partials = rounding_loss(problem.partials.format.value_or(floats)).relative;
  return std::max((block.products + block.accumulator).relative / 2, of_partials) / 2;
}

/// Gives the part of an expectation that follows from the terms alone. Its size is that of the partial sums.
class TermNoise {
 public:
  explicit TermNoise(const Problem& problem)
      : out_(problem.out),
        narrows_(narrows(problem)),
        has_f64_sums_(problem.model().accumulation.format == f64) {
    const BlockLoss block = block_loss(problem.model(), 1);
    const Format partials = problem.partials.format.value_or(f64);
    underflow_ = (block.products + block.accumulator + rounding_loss(partials)).absolute *
                 std::sqrt(static_cast<double>(problem.k));
    largest_sum_ = std::min(unit_range(problem.model()).limit, to_double(partials, partials.max_code()));
  }

  Expectation of(const Terms& terms) const {
    const double exact = terms.outer.sum;
    const double spread = std::sqrt(terms.squares);
    const double size = std::fabs(terms.product) + spread + terms.outer.addends;
    const double unscaled_size = std::fabs(terms.inner.sum) +
                                 terms.inner.products * (spread / terms.outer.products) + terms.inner.addends;
    if (4 * unscaled_size > largest_sum_) return {exact, size, exact, HUGE_VAL};
    // The squares of such errors underflow, so only the bound can judge them.
    if (has_f64_sums_ && terms.outer.products + terms.outer.addends < 0x1p-400)
      return {exact, size, exact, HUGE_VAL};
    // A kernel may store the product before it adds C or the bias.
    const double early_store = terms.outer.addends > 0 && narrows_ ? ulp_at(out_, terms.product) : 0;
    return {exact, size, exact,
            early_store * rounding_deviation(Rounding::rne) + (size > 0 ? underflow_ * terms.gain : 0),
            terms.inner.sum};
  }

 private:
  Format out_;
  bool narrows_;
  bool has_f64_sums_;
  double underflow_;
  double largest_sum_;
};

/// An error of the sum passes through the function, which a kernel may also approximate.
void activate(std::span<Expectation> all, const Problem& problem, const Activation& activation) {
  std::vector<double> values;
  for (const Expectation& each : all) {
    // An unfused kernel stores the sum first.
    const double reach =
        2 * std::hypot(
                each.deviation,
                narrows(problem) ? ulp_at(problem.out, each.exact) * rounding_deviation(Rounding::rne) : 0);
    values.insert(values.end(), {each.exact, each.exact - reach, each.exact + reach});
  }
  activation(values);
  const double* value = values.data();
  for (Expectation& each : all) {
    const double moved = std::max(std::fabs(value[1] - value[0]), std::fabs(value[2] - value[0])) / 2;
    each.value = value[0];
    if (std::isfinite(each.deviation))
      each.deviation = std::hypot(moved, 0x1p-22 * (std::fabs(each.exact) + std::fabs(each.value)));
    value += 3;
  }
}

class ProductSubject final : public Subject {
 public:
  ProductSubject(const Submission& submission, const KernelDesign& design)
      : submission_(submission),
        design_(design),
        bound_(design, submission.execution),
        problem_(bound_.problem()),
        calibration_(submission.outputs, least_ratio(problem_)) {}

  std::vector<Code> expected() override { return stored_codes(submission_, design_); }

  Judgements survey(const Comparison& codes, std::span<Expectation> all) override {
    const TermNoise noise(problem_);
    Judgements found(problem_.shape, problem_.out);
    std::mutex mutex;
    bound_.for_each_window(submission_.outputs, [&](const TermWindow& part) {
      const Judge judge(part.problem);
      Judgements own(problem_.shape, problem_.out);
      for_each_position(part.window.shape, [&](const Position& offset) {
        const Index n = part.numbers[offset.column] + offset.row * problem_.shape.columns;
        const Terms& terms = part.terms[offset.row * part.window.shape.columns + offset.column];
        all[n] = noise.of(terms);
        if (codes.actual[n] == codes.expected[n]) return;
        const Position at = submission_.outputs.position(n);
        // No bound is known for an arbitrary function.
        own.add(submission_.activation ? unbounded(problem_.out, at, codes.expected[n], codes.actual[n])
                                       : judge.judge(at, terms, codes.expected[n], codes.actual[n]));
      });
      const std::lock_guard lock(mutex);
      found.merge(own);
    });
    of_terms_.resize(all.size());
    std::ranges::transform(all, of_terms_.begin(), &Expectation::deviation);
    return found;
  }

  void estimate(std::span<Expectation> all, Effort effort) override {
    for (std::size_t n = 0; n < all.size(); ++n) all[n].deviation = of_terms_[n];
    for (const KernelDesign& kernel :
         effort == Effort::quick ? longest_chains(design_, problem_) : kernels_on_cores(design_, problem_))
      calibration_.add(all, results_of(submission_, kernel));
    if (effort == Effort::thorough && !design_.unfolding && !is_keyed_by_k(design_, problem_))
      calibrate_by_shuffles(all);
    calibration_.apply(all, effort);
    if (submission_.activation) activate(all, problem_, submission_.activation);
    allow_for_store(all, problem_.out, problem_.out_conversion.rounding);
  }

  std::vector<SmallFault> small_faults(std::span<const Expectation> all) const override {
    const auto missing = [all, share = std::min(1.0, 32 / static_cast<double>(problem_.k))](Index n) {
      const double coherent = std::fabs(all[n].exact);
      const double scattered = std::max(all[n].size - coherent, 0.0);
      return all[n].size == 0 ? -1 : std::hypot(share * coherent, std::sqrt(share) * scattered);
    };
    return {{missing,
             "rounding here would hide 32 missing products; a shorter K, or random data of both signs, would "
             "tell more"}};
  }

  Discrepancy with_range(const Discrepancy& found) const override {
    if (submission_.activation) return found;
    return Judge(problem_)
        .judge(found.at, bound_.terms_of(found.at), found.expected, found.actual)
        .discrepancy;
  }

 private:
  /// Where a shuffle errs more than the other orders, all outputs take one random walk, so several are
  /// needed.
  void calibrate_by_shuffles(std::span<const Expectation> all) {
    const double before = calibration_.typical_ratio();
    for (int seed = 0; seed == 0 || (seed < 8 && calibration_.typical_ratio() > 2 * before); ++seed)
      calibration_.add(all, results_in_shuffled_order(submission_, design_, seed));
  }

  const Submission& submission_;
  const KernelDesign& design_;
  const BoundDesign bound_;
  const Problem& problem_;
  Calibration calibration_;
  std::vector<double> of_terms_;  ///< The deviations that TermNoise gave.
};

}  // namespace

std::vector<Code> stored_codes(const Submission& submission, const KernelDesign& design) {
  if (!submission.activation) return BoundDesign(design, submission.execution).emulate(submission.outputs);
  KernelDesign wide = design;
  wide.schedule.out = f64;
  std::vector<double> values = results_of(submission, wide);
  submission.activation(values);
  const Carrier out(submission.actual.format());
  const Conversion how{design.schedule.out_rounding, design.schedule.out_overflow};
  std::vector<Code> codes(values.size());
  std::ranges::transform(values, codes.begin(), [&](double value) { return out.narrow(value, how); });
  return codes;
}

Assessment assess(const Submission& submission, const KernelDesign& design) {
  ProductSubject subject(submission, design);
  return assess(submission, subject);
}

}  // namespace tcnum::detail
