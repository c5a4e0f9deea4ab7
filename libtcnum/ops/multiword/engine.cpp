#include "ops/multiword/engine.hpp"

#include <algorithm>
#include <cmath>

#include "plan/fixed_point.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::detail {

MultiwordEngine::MultiwordEngine(const Problem& problem, const simd::Kernels* kernels, const Shape& largest,
                                 Meter& meter, const Execution* gpu)
    : Engine(problem.real_unit(), kernels, largest, meter),
      plan_(*problem.multiword),
      pairs_(plan_.pairs),
      pairs_per_sum_(plan_.pairs_per_sum(problem.k, std::ssize(problem.order))),
      gpu_(gpu) {
  if (plan_.scheme == MultiwordScheme::cublas_fp64 && fixed_point::swaps_operands(problem.shape)) {
    for (WordPair& pair : pairs_) std::swap(pair.a, pair.b);
  }
}

void MultiwordEngine::run(const Inputs& inputs, const Tile& tile, const Segment& segment,
                          double* accumulators, const simd::Packed& /*packed*/) {
  if (segment.padded == 0 || (segment.length == 0 && plan_.kind != MultiwordPlan::Kind::floats)) return;
  inputs_ = &inputs;
  tile_ = tile;
  segment_ = segment;
  switch (plan_.kind) {
    case MultiwordPlan::Kind::floats: add_floats(accumulators); break;
    case MultiwordPlan::Kind::digits: add_digits(accumulators); break;
    case MultiwordPlan::Kind::residues: add_residues(accumulators); break;
  }
  const bool stays_in_unit =
      plan_.kind == MultiwordPlan::Kind::floats &&
      (plan_.scheme == MultiwordScheme::inside || plan_.scheme == MultiwordScheme::cutlass_3xtf32);
  if (stays_in_unit) return;
  // The bits of this processor's own NaNs must not show.
  const Format& format = plan_.apparent.model.accumulation.format;
  std::replace_if(
      accumulators, accumulators + tile.size(), [](double x) { return std::isnan(x); },
      to_double(format, default_nan(format)));
}

Lines MultiwordEngine::read_lines(Side side) const {
  const Position& at = tile_.origin;
  return side == Side::a ? Lines(*inputs_, side, at.batch, at.row, tile_.rows, segment_)
                         : Lines(*inputs_, side, at.batch, at.column, tile_.columns, segment_);
}

void MultiwordEngine::advance(const Matrix& a, const Matrix& b, const Segment& part, double* sums) {
  const Model& model = plan_.unit.model;
  // The words' k starts again in each segment, which must still draw numbers of its own.
  const std::uint64_t seed =
      segment_.begin == 0 ? inputs_->keys.seed : mix(inputs_->keys.seed, segment_.begin);
  const Position origin = inputs_->keys.origin + tile_.origin;
  if (gpu_ == nullptr) {
    const Inputs inputs{
        .unit = plan_.unit, .a = {a, model.a}, .b = {b.view().transposed(), model.b}, .keys = {seed, origin}};
    return Engine::run(inputs, {{}, tile_.rows, tile_.columns, tile_.stride}, part, sums);
  }
  const auto cut = [&](const Matrix& word) {
    return word.view().slice({0, 0, part.begin}, {1, word.shape().rows, part.length});
  };
  const MutableMatrixView d{sums, f64, {1, tile_.rows, tile_.columns}, {0, tile_.stride, 1}};
  matmul_into(d, plan_.unit, {cut(a), cut(b).transposed(), d},
              {.seed = seed, .row_offset = origin.row, .column_offset = origin.column}, *gpu_);
}

double* MultiwordEngine::zeros(Index which) {
  spare_[which].reserve(tile_.size());
  std::fill_n(spare_[which].data(), tile_.size(), 0.0);
  return spare_[which].data();
}

std::unique_ptr<Engine> make_engine(const Problem& problem, const simd::Kernels* kernels,
                                    const Shape& largest, Meter& meter, Observer* observer) {
  if (problem.multiword) return std::make_unique<MultiwordEngine>(problem, kernels, largest, meter);
  return std::make_unique<Engine>(problem.inputs.unit, kernels, largest, meter, observer);
}

}  // namespace tcnum::detail
