#include "gemm/tile_runner.hpp"

#include <algorithm>

#include "format/arithmetic.hpp"
#include "format/float_environment.hpp"
#include "format/text.hpp"

namespace tcnum::detail {

TileRunner::TileRunner(const Problem& problem, Engine& engine, Observer* observer)
    : problem_(problem),
      engine_(engine),
      observer_(observer),
      promotion_(problem),
      epilogue_(problem, observer),
      splits_(splits_in_order(problem.plan, problem.schedule.reduction)) {
  sums_.resize(std::bit_width(splits_.size()) + 1);
}

void TileRunner::start_chain(Values& chain, bool is_first) const {
  chain.assign(static_cast<std::size_t>(tile_.size), 0.0);
  if (!is_first || !problem_.chain_c) return;
  const Source& c = *problem_.chain_c;
  const Carrier given(c.view.format);
  const Carrier accumulator(c.format);
  for (Index i = 0; i < tile_.rows; ++i) {
    double* row = chain.data() + i * tile_.stride;
    read_row(c.view, tile_.position(i, 0), tile_.columns, [&](Index j, Code code) {
      row[j] = accumulator.widen(c.conversion ? accumulator.narrow(given.widen(code)) : code);
    });
  }
  if (observer_ == nullptr) return;
  report(observer_, Step::operand_c, Event::addend, unpack(c.view.format, c.view.code(tile_.origin)),
         number_of(chain[0]));
}

void TileRunner::add_into(Values& sum, const Values& part) const {
  const double before = sum[0];
  const Registers registers = promotion_.registers();
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] = registers.add(sum[i], part[i]);
  if (observer_ == nullptr) return;
  report(observer_, Step::reduce, Event::several, add(number_of(before), number_of(part[0]), Rounding::rne),
         number_of(sum[0]));
}

void TileRunner::promote(Values& sum, const Values& chain, Index k) const {
  const double before = sum[0];
  const PromotionRule promotion = promotion_;
  for (Index i = 0; i < tile_.rows; ++i) {
    // Scales are looked up once for each run of columns that shares them.
    const Index run = problem_.b_scale ? problem_.b_scale->block_columns : problem_.shape.columns;
    for (Index j = 0; j < tile_.columns;) {
      const auto [a_scale, b_scale] = scales_at(problem_, tile_.position(i, j), k);
      const Index end = std::min(tile_.columns, j + run - (tile_.origin.column + j) % run);
      for (; j < end; ++j) {
        const auto at = static_cast<std::size_t>(i * tile_.stride + j);
        sum[at] = promotion(sum[at], chain[at], a_scale, b_scale);
      }
    }
  }
  if (observer_ == nullptr) return;
  const auto [a_scale, b_scale] = scales_at(problem_, tile_.origin, k);
  const Number scaled = multiply(number_of(a_scale * b_scale), number_of(chain[0]));
  report(observer_, Step::reduce, Event::several, add(number_of(before), scaled, Rounding::rne),
         number_of(sum[0]));
}

void TileRunner::round_partial(Values& sum) const {
  if (!problem_.schedule.partial_format) return;
  const double before = sum[0];
  const Carrier partial(*problem_.schedule.partial_format);
  for (double& value : sum) value = partial.widen(partial.narrow(value));
  if (observer_ != nullptr)
    report(observer_, Step::reduce, Event::several, number_of(before), number_of(sum[0]));
}

void TileRunner::run_split(std::span<const Segment> split, Values& sum) {
  // The first chain of a split is its sum so far, unless it must be scaled.
  Values* chain = problem_.scales_each_chain ? &chain_ : &sum;
  if (chain != &sum) start_chain(sum, false);
  const Segment* chain_start = nullptr;
  for (const Segment& segment : split) {
    if (chain_start == nullptr) {
      chain_start = &segment;
      start_chain(*chain, &segment == problem_.plan.data());
    }
    engine_.run(tile_, segment, chain->data());
    if (!segment.ends_chain) continue;
    if (problem_.scales_each_chain) {
      promote(sum, chain_, std::min(chain_start->begin, problem_.k - 1));
    } else if (chain != &sum) {
      add_into(sum, chain_);
    }
    chain = &chain_;
    chain_start = nullptr;
  }
  round_partial(sum);
}

void TileRunner::run(const Position& origin, const MutableMatrixView& d) {
  const Shape granule = engine_.granule();
  const Index stride = round_up(d.shape.columns, granule.columns);
  tile_ = {origin, d.shape.rows, d.shape.columns, stride, stride * round_up(d.shape.rows, granule.rows)};

  const Reduction reduction = problem_.schedule.reduction;
  std::size_t depth = 0;
  for (std::size_t done = 1; done <= splits_.size(); ++done) {
    run_split(splits_[done - 1], sums_[depth++]);
    for (; depth > sums_kept(reduction, done, splits_.size()); --depth) {
      add_into(sums_[depth - 2], sums_[depth - 1]);
      if (reduction == Reduction::in_place) round_partial(sums_[depth - 2]);
    }
  }
  epilogue_.store(tile_, sums_.front().data(), d);
}

Code observe_output(const Problem& problem, const Position& at, Observer* observer) {
  const auto [batches, rows, columns] = problem.shape;
  if (at.batch < 0 || at.batch >= batches || at.row < 0 || at.row >= rows || at.column < 0 ||
      at.column >= columns) {
    fail("the position ", at, " is outside the result, which is ", problem.shape, "; indices count from 0");
  }
  Meter meter;
  const auto engine = make_reference_engine(problem.inputs, meter, observer);
  Matrix result(problem.out, {1, 1, 1});
  const FloatEnvironment environment;
  TileRunner(problem, *engine, observer).run(at, result.mutable_view());
  return result.code({});
}

}  // namespace tcnum::detail
