#include "check/identify/trial.hpp"

#include <cmath>
#include <cstring>

namespace tcnum::detail {
namespace {

/// A search meets units that no kernel takes, whichever back end is asked for.
const simd::Kernels* kernels_for(const Unit& unit, const Execution& execution) {
  return choose_kernels(unit,
                        execution.backend == Backend::reference ? Backend::reference : Backend::automatic,
                        execution.simd_target);
}

}  // namespace

bool Trial::is_fast(const Unit& unit, const Execution& execution) {
  return kernels_for(unit, execution) != nullptr;
}

Trial::Trial(const Unit& unit, const GivenResult& actual, const Shape& largest, const Execution& execution)
    : Engine(unit, kernels_for(unit, execution), largest, *this),
      actual_(actual),
      outputs_(actual.format(), largest),
      // Large windows serve to confirm one candidate, and would only fill the memory.
      remembers_(largest.size() <= 1024) {}

void Trial::run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
                const simd::Packed& packed) {
  if (!remembers_) return Engine::run(inputs, tile, segment, accumulators, packed);
  const auto size = static_cast<std::size_t>(tile.size());
  std::vector<Chain>& known = chains_[{tile.origin.batch, tile.origin.row, tile.origin.column, tile.rows,
                                       tile.columns, segment.begin, segment.length, segment.padded}];
  for (const Chain& chain : known) {
    if (std::memcmp(chain.before.data(), accumulators, size * sizeof(double)) != 0) continue;
    std::copy(chain.after.begin(), chain.after.end(), accumulators);
    return;
  }
  std::vector<double> before(accumulators, accumulators + size);
  Engine::run(inputs, tile, segment, accumulators, packed);
  known.push_back({std::move(before), {accumulators, accumulators + size}});
}

Distance Trial::compare(const Problem& problem, const Window& window) {
  const MutableMatrixView outputs = outputs_.mutable_view().slice({}, window.shape);
  TileRunner(problem, *this).run(window.origin, outputs);
  Distance distance;
  for_each_position(window.shape, [&](const Position& offset) {
    const Position at = window.position(offset);
    const Code actual = actual_.code(at);
    if (actual == outputs.code(offset)) return;
    if (distance.differing++ == 0) distance.first = at;
    const double error = std::fabs(to_double(outputs.format, actual) - outputs.value(offset));
    if (std::isfinite(error)) distance.error += error;
  });
  return distance;
}

}  // namespace tcnum::detail
