#include "gemm/epilogue.hpp"

#include <algorithm>

#include "format/arithmetic.hpp"

namespace tcnum::detail {

Registers epilogue_registers(const Problem& problem) {
  const Format& accumulator = problem.model().accumulation.format;
  const auto whole = [](const std::optional<MatrixView>& view) { return !view || view->format.is_integer(); };
  const bool integers = problem.schedule.alpha == 1 && (problem.schedule.beta == 1 || !problem.epilogue_c) &&
                        !problem.a_scale && !problem.b_scale && whole(problem.epilogue_c) &&
                        whole(problem.bias);
  return Registers(accumulator.is_integer() && !integers ? f32 : accumulator);
}

std::optional<Code> stored_nan(const Problem& problem) {
  const Model& model = problem.model();
  const auto ends_chain = [](const Segment& segment) { return segment.ends_chain; };
  const bool untouched = std::count_if(problem.plan.begin(), problem.plan.end(), ends_chain) == 1 &&
                         !problem.has_epilogue() && !problem.schedule.partial_format &&
                         problem.out == model.accumulation.format;
  if (untouched) return std::nullopt;
  return model.nans.invalid ? convert(model.accumulation.format, *model.nans.invalid, problem.out)
                            : default_nan(problem.out);
}

double scale_at(const Problem& problem, const Registers& registers, const Position& output, Index k) {
  const double a = problem.a_scale ? registers.load(problem.a_scale->at({output.batch, output.row, k})) : 1;
  const double b =
      problem.b_scale ? registers.load(problem.b_scale->at({output.batch, k, output.column})) : 1;
  return registers.multiply(a, b);
}

Epilogue::Epilogue(const Problem& problem, Observer* observer)
    : problem_(problem),
      observer_(observer),
      registers_(epilogue_registers(problem)),
      out_(problem.out),
      nan_(stored_nan(problem)) {}

void Epilogue::apply(const Position& first, Index count, double* sums) const {
  const Registers& r = registers_;
  const double alpha = r.load(problem_.schedule.alpha);
  const double beta = r.load(problem_.schedule.beta);
  const bool scaled = (problem_.a_scale || problem_.b_scale) && !problem_.scales_each_chain;
  const auto factor = [&](Index j) {
    return scaled ? r.multiply(alpha, scale_at(problem_, r, {first.batch, first.row, first.column + j}, 0))
                  : alpha;
  };
  if (problem_.epilogue_c) {
    const Carrier c(problem_.epilogue_c->format);
    read_row(*problem_.epilogue_c, first, count, [&](Index j, Code code) {
      sums[j] = r.multiply_add(factor(j), r.load(sums[j]), r.multiply(beta, r.load(c.widen(code))));
    });
  } else {
    for (Index j = 0; j < count; ++j) sums[j] = r.multiply(factor(j), r.load(sums[j]));
  }
  if (problem_.bias) {
    const Carrier bias(problem_.bias->format);
    read_row(*problem_.bias, first, count,
             [&](Index j, Code code) { sums[j] = r.add(sums[j], r.load(bias.widen(code))); });
  }
}

void Epilogue::store(const Tile& tile, double* sums, const MutableMatrixView& d) const {
  const Schedule& schedule = problem_.schedule;
  const Conversion how{schedule.out_rounding, schedule.out_overflow, mix(schedule.seed, 3)};
  const Carrier out = out_;
  const double first_sum = sums[0];
  for (Index i = 0; i < tile.rows; ++i) {
    double* row = sums + i * tile.stride;
    if (problem_.has_epilogue()) apply(tile.position(i, 0), tile.columns, row);
    write_row(d, {0, i, 0}, tile.columns, [&](Index j) {
      if (std::isnan(row[j]) && nan_) return *nan_;
      return how.rounding == Rounding::rne ? out.narrow(row[j], how)
                                           : out.narrow(row[j], conversion_at(how, tile.position(i, j)));
    });
  }
  if (observer_ == nullptr) return;
  if (problem_.has_epilogue())
    report(observer_, Step::epilogue, Event::several, number_of(first_sum), number_of(sums[0]));
  report(observer_, Step::output, Event::several, number_of(sums[0]), unpack(d.format, d.code({})));
}

}  // namespace tcnum::detail
