#include "gemm/epilogue.hpp"

#include <algorithm>
#include <array>
#include <tuple>

#include "format/arithmetic.hpp"

namespace tcnum::detail {
namespace {

/// The usual store, in a loop that the compiler vectorises. Returns false if it met a NaN, whose bits need
/// more care.
bool store_floats(const double* values, Index count, void* row) {
  int nans = 0;
  for (Index j = 0; j < count; ++j) {
    const auto value = static_cast<float>(values[j]);
    nans |= std::isnan(value) ? 1 : 0;
    std::memcpy(static_cast<std::byte*>(row) + j * sizeof value, &value, sizeof value);
  }
  return nans == 0;
}

}  // namespace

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

std::pair<double, double> scales_at(const Problem& problem, const Position& output, Index k) {
  return {problem.a_scale ? problem.a_scale->at({output.batch, output.row, k}) : 1,
          problem.b_scale ? problem.b_scale->at({output.batch, k, output.column}) : 1};
}

Epilogue::Epilogue(const Problem& problem, Observer* observer)
    : problem_(problem), observer_(observer), rule_(problem), out_(problem.out), nan_(stored_nan(problem)) {}

void Epilogue::apply(const Position& first, Index count, double* sums) const {
  constexpr Index stretch = 64;
  std::array<EpilogueInputs, stretch> inputs;
  const auto read = [&](const MatrixView& view, const Position& from, Index length,
                        double EpilogueInputs::*to) {
    const Carrier carrier(view.format);
    read_row(view, from, length, [&](Index j, Code code) { inputs[j].*to = carrier.widen(code); });
  };
  const bool scaled = !problem_.scales_each_chain && (problem_.a_scale || problem_.b_scale);
  const EpilogueRule rule = rule_;
  for (Index begin = 0; begin < count; begin += stretch) {
    const Position from{first.batch, first.row, first.column + begin};
    const Index length = std::min(stretch, count - begin);
    if (problem_.epilogue_c) read(*problem_.epilogue_c, from, length, &EpilogueInputs::c);
    if (problem_.bias) read(*problem_.bias, from, length, &EpilogueInputs::bias);
    for (Index j = 0; j < length; ++j) {
      EpilogueInputs& in = inputs[j];
      if (scaled)
        std::tie(in.a_scale, in.b_scale) = scales_at(problem_, {from.batch, from.row, from.column + j}, 0);
      sums[begin + j] = rule(sums[begin + j], in);
    }
  }
}

void Epilogue::store(const Tile& tile, double* sums, const MutableMatrixView& d) const {
  const Conversion how = output_conversion(problem_.schedule);
  const Carrier out = out_;
  const bool as_floats = d.format == f32 && d.strides.column == 1 && how.rounding == Rounding::rne &&
                         how.overflow != Overflow::saturate;
  const double first_sum = sums[0];
  for (Index i = 0; i < tile.rows; ++i) {
    double* row = sums + i * tile.stride;
    if (problem_.has_epilogue()) apply(tile.position(i, 0), tile.columns, row);
    if (as_floats && store_floats(row, tile.columns, d.address({0, i, 0}))) continue;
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
