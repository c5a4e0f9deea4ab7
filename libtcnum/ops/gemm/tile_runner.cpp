#include "ops/gemm/tile_runner.hpp"

#include "support/vectorised.hpp"

namespace tcnum::detail {

const double* TileRunner::values(const PlanStep& step, const Scaled& x, Index i, double* spare) const {
  if (x.value <= Scaled::Value::above) return row(step.level_of(x), i);
  const MatrixView& view = problem_.addend(x.value);
  // A NaN loses its payload in the epilogue anyway, so a cast serves.
  if (view.format == f32 && view.strides.column == 1) {
    vectorised([=, first = static_cast<const std::byte*>(view.address(tile_.position(i, 0))),
                count = tile_.columns] {
      for (Index j = 0; j < count; ++j) {
        float value = 0;
        std::memcpy(&value, first + j * sizeof value, sizeof value);
        spare[j] = value;
      }
    });
    return spare;
  }
  const Carrier carrier(view.format);
  read_row(view, tile_.position(i, 0), tile_.columns,
           [&](Index j, Code code) { spare[j] = carrier.widen(code); });
  return spare;
}

const double* TileRunner::factors(const PlanStep& step, const Scaled& x, Index i) const {
  double* const all = spare_row(0);
  // Scales are looked up once for each run of columns that shares them.
  const Index run = x.b_scale ? problem_.b_scale->block_columns : problem_.shape.columns;
  for (Index j = 0, end = run - tile_.origin.column % run; j < tile_.columns; j = end, end += run) {
    const auto [a_scale, b_scale] = problem_.scales_at(tile_.position(i, j), step.segment.begin, x);
    std::fill(all + j, all + std::min(end, tile_.columns),
              problem_.plan.constants.factor(Registers(step.format), x, a_scale, b_scale));
  }
  return all;
}

const double* TileRunner::product(const PlanStep& step, const Scaled& x, Index i, double* to) const {
  const Registers r(step.format);
  const double* factor = factors(step, x, i);
  const double* value = values(step, x, i, to);
  for (Index j = 0; j < tile_.columns; ++j) to[j] = r.multiply(factor[j], r.load(value[j]));
  return to;
}

void TileRunner::run_row(const PlanStep& step, Index i) const {
  const Registers r(step.format);
  const Index count = tile_.columns;
  double* const own = row(step.level, i);
  if (step.action == Action::add) {
    const double* above = row(step.level + 1, i);
    for (Index j = 0; j < count; ++j) own[j] = r.add(own[j], above[j]);
  } else if (step.action == Action::scale) {
    product(step, step.x, i, own);
  } else if (step.action == Action::multiply_add) {
    const double* y = step.y.factor_count() > 0 ? product(step, step.y, i, spare_row(1))
                                                : values(step, step.y, i, spare_row(1));
    const double* x = values(step, step.x, i, spare_row(2));
    if (step.x.factor_count() == 0) {
      for (Index j = 0; j < count; ++j) own[j] = r.add(r.load(x[j]), r.load(y[j]));
      return;
    }
    const double* factor = factors(step, step.x, i);
    vectorised([=] {
      for (Index j = 0; j < count; ++j) own[j] = r.multiply_add(factor[j], r.load(x[j]), r.load(y[j]));
    });
  } else {
    const Carrier to(step.format);
    const Conversion how = problem_.plan.constants.conversion(step);
    for (Index j = 0; j < count; ++j)
      own[j] = to.widen(
          to.narrow(own[j], conversion_at(how, problem_.plan.constants.origin + tile_.position(i, j))));
  }
}

void TileRunner::run_rows(const PlanStep& step, Index first, Index count, const MutableMatrixView& d) const {
  const Tile band{tile_.position(first, 0), count, tile_.columns, tile_.stride};
  const PlanConstants& constants = problem_.plan.constants;
  if (step.action == Action::start) {
    start_tile(band, step.x.value == Scaled::Value::c ? &*problem_.chain_c : nullptr, row(step.level, first));
  } else if (step.action == Action::store) {
    store_tile({constants.origin + band.origin, count, band.columns, band.stride}, row(step.level, first),
               d.slice({0, first, 0}, {1, count, band.columns}), out_, constants.conversion(step),
               constants.nan);
  } else {
    for (Index i = first; i < first + count; ++i) run_row(step, i);
  }
}

Index TileRunner::run_chains(std::span<const PlanStep> steps) const {
  const Segment& first = steps[0].segment;
  const Index stride = steps[1].segment.begin - first.begin;
  const auto is_single = [&](Index n) {
    return steps[n].action == Action::chain && steps[n].segment == Segment{first.begin + n * stride, 1, 1};
  };
  Index count = 0;
  while (strides_ == Strided::yes && is_single(count)) ++count;
  if (count < 2) {
    engine_.run(problem_.inputs, tile_, first, row(steps[0].level, 0));
    return 1;
  }
  Inputs lane = problem_.inputs;
  lane.a.view =
      lane.a.view.slice({0, 0, first.begin}, {lane.a.view.shape.batches, lane.a.view.shape.rows, count});
  lane.b.view =
      lane.b.view.slice({0, first.begin, 0}, {lane.b.view.shape.batches, count, lane.b.view.shape.columns});
  lane.a.view.strides.column *= stride;
  lane.b.view.strides.row *= stride;
  engine_.run(lane, tile_, {0, count, count}, row(steps[0].level, 0));
  return count;
}

void TileRunner::run(const Position& origin, const MutableMatrixView& d) {
  tile_ = engine_.tile({origin, d.shape});
  memory_.reserve(problem_.plan.depth * tile_.size() + 3 * tile_.stride);
  const Index band = tile_.stride > 64 ? 1 : 16;
  const auto observe = [&](const PlanStep& step) {
    if (observer_) observer_(step, step.action == Action::store ? d.value({}) : *row(step.level, 0));
  };
  const std::vector<PlanStep>& steps = problem_.plan.steps;
  for (auto first = steps.begin(); first != steps.end();) {
    // A few rows take all the steps between two chains while they are in the cache.
    const auto chain =
        std::find_if(first, steps.end(), [](const PlanStep& step) { return step.action == Action::chain; });
    for (Index i = 0; i < tile_.rows; i += band) {
      for (const PlanStep& step : std::span(first, chain)) {
        run_rows(step, i, std::min(band, tile_.rows - i), d);
        if (i == 0) observe(step);
      }
    }
    if (chain == steps.end()) return;
    first = chain + run_chains({chain, steps.end()});
    observe(*chain);
  }
}

}  // namespace tcnum::detail
