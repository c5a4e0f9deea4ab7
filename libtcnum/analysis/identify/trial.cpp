#include "analysis/identify/trial.hpp"

#include <cmath>
#include <cstring>

#include "kernel/simd/engine.hpp"

namespace tcnum::detail {

bool Trial::is_fast(const Unit& unit, const Execution& execution) {
  return execution.backend != Backend::reference && !simd::choose_target(execution.simd_target).empty() &&
         simd::obstacle(unit) == nullptr;
}

Trial::Trial(const Inputs& inputs, const GivenResult& actual, const Shape& largest,
             const Execution& execution)
    : actual_(actual),
      engine_(is_fast(inputs.unit, execution)
                  ? simd::make_engine(simd::choose_target(execution.simd_target), inputs, largest, meter_)
                  : make_reference_engine(inputs, meter_)),
      outputs_(actual.format(), largest),
      // Large windows serve to confirm one candidate, and would only fill the memory.
      remembers_(largest.size() <= 1024) {}

void Trial::run(const Tile& tile, const Segment& segment, double* accumulators) {
  if (!remembers_) return engine_->run(tile, segment, accumulators);
  const auto size = static_cast<std::size_t>(tile.size);
  std::vector<Chain>& known = chains_[{tile.origin.batch, tile.origin.row, tile.origin.column, tile.rows,
                                       tile.columns, segment.begin, segment.length, segment.padded}];
  for (const Chain& chain : known) {
    if (std::memcmp(chain.before.data(), accumulators, size * sizeof(double)) != 0) continue;
    std::copy(chain.after.begin(), chain.after.end(), accumulators);
    return;
  }
  std::vector<double> before(accumulators, accumulators + size);
  engine_->run(tile, segment, accumulators);
  known.push_back({std::move(before), {accumulators, accumulators + size}});
}

Distance Trial::compare(const Problem& problem, const Window& window) {
  const MutableMatrixView outputs = outputs_.mutable_view().slice({}, window.shape);
  TileRunner(problem, *this).run(window.origin, outputs);
  Distance distance;
  for_each_position(window.shape, [&](const Position& offset) {
    const Position at{window.origin.batch, window.origin.row + offset.row,
                      window.origin.column + offset.column};
    const Code actual = actual_.code(at);
    if (actual == outputs.code(offset)) return;
    if (distance.differing++ == 0) distance.first = at;
    const double error = std::fabs(to_double(outputs.format, actual) - outputs.value(offset));
    if (std::isfinite(error)) distance.error += error;
  });
  return distance;
}

}  // namespace tcnum::detail
