#include "check/verdict/outputs.hpp"

#include "ops/multiword/engine.hpp"
#include "support/progress.hpp"
#include "support/workers.hpp"

namespace tcnum::detail {

OutputRunner::OutputRunner(const Unit& unit, const Execution& execution)
    : kernels_(choose_kernels(
          unit, execution.backend == Backend::reference ? Backend::reference : Backend::automatic,
          execution.simd_target)),
      engine_(unit, kernels_, {1, 1, 1}, meter_) {}

Code OutputRunner::operator()(const Problem& problem, const Position& at) {
  Code word = 0;
  const MutableMatrixView output{&word, problem.out, {1, 1, 1}, {}};
  checkpoint(problem.k);
  const auto words = problem.multiword ? make_engine(problem, kernels_, output.shape, meter_) : nullptr;
  TileRunner(problem, words ? *words : engine_).run(at, output);
  return output.code({});
}

CheckedOutputs::CheckedOutputs(const Shape& shape, const Sample& sample, const Execution& execution)
    : shape_(shape), execution_(execution) {
  // One output from each of equal stretches, so that none is drawn twice and no part is left out.
  const auto start = [&](Index stretch) {
    return static_cast<Index>(Uint128(stretch) * Uint128(shape.size()) / Uint128(sample.size));
  };
  for (Index n = 0; n < sample.size && sample.size < shape.size(); ++n) {
    const auto length = static_cast<std::uint64_t>(start(n + 1) - start(n));
    places_.push_back(start(n) +
                      static_cast<Index>(mix(sample.seed, static_cast<std::uint64_t>(n)) % length));
  }
}

Index CheckedOutputs::number_at(Index place) const {
  return places_.empty() ? place : std::ranges::lower_bound(places_, place) - places_.begin();
}

std::vector<Code> CheckedOutputs::emulate(const KernelDesign& design) const {
  std::vector<Code> codes(size());
  if (places_.empty()) {
    const Matrix d = matmul(design.unit, design.operands, design.schedule, execution_);
    const Shape row{1, 1, shape_.size()};
    read_row({d.view().data, d.format(), row, Strides::row_major(row)}, {}, size(),
             [&](Index n, Code code) { codes[n] = code; });
    return codes;
  }
  const BoundProduct product = design.bound();
  share_jobs(size(), execution_, [&](const auto& next_job) {
    OutputRunner runner(design.unit, execution_);
    for (Index n = next_job(); n >= 0; n = next_job())
      codes[n] = runner(product.problem, shape_.position(places_[n]));
  });
  return codes;
}

void CheckedOutputs::for_each_window(
    const Problem& problem,
    const std::function<void(Index, const Window&, std::span<const Terms>)>& action) const {
  const Tiles tiles(shape_, TermReader::tile);
  share_jobs(places_.empty() ? tiles.count() : size(), execution_, [&](const auto& next_job) {
    TermReader reader(problem);
    for (Index n = next_job(); n >= 0; n = next_job()) {
      const Window window = places_.empty() ? tiles[n] : Window{shape_.position(places_[n])};
      const auto [batch, row, column] = window.origin;
      action(places_.empty() ? (batch * shape_.rows + row) * shape_.columns + column : n, window,
             reader.terms_of(window));
    }
  });
}

}  // namespace tcnum::detail
