// The loops around the kernels: chunks of k, panels, and the hand-over of declined outputs to the reference.
#include "kernel/simd/engine.hpp"

#include <algorithm>
#include <cmath>

#include "format/arithmetic.hpp"
#include "format/float_environment.hpp"
#include "format/text.hpp"
#include "kernel/aligned_vector.hpp"
#include "kernel/simd/kernels.hpp"
#include "reference/chain.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail::simd {
namespace {

const Kernels& find_kernels(std::string_view target) {
  for (const Kernels& kernels : supported_kernels()) {
    if (kernels.target == target) return kernels;
  }
  fail("this processor has no SIMD target ", quoted(target), "; it has ",
       supported_kernels().empty() ? "none" : join(simd_targets()));
}

class SimdEngine final
    : public Engine {  // NOLINT(cppcoreguidelines-pro-type-member-init): panels are packed before use.
 public:
  SimdEngine(const Kernels& kernels, const Inputs& inputs, const Shape& largest, Meter& meter)
      : kernels_(kernels),
        inputs_(inputs),
        meter_(meter),
        recipe_(inputs.unit),
        panel_columns_(panel_vectors * kernels.lanes) {
    columns_.resize(static_cast<std::size_t>(divide_up(largest.columns, panel_columns_)));
  }

  Shape granule() const override { return {1, 1, kernels_.lanes}; }
  Index reference_blocks() const override { return reference_blocks_; }

  void run(const Tile& tile, const Segment& segment, double* accumulators) override {
    reserve(std::min<Index>(segment.padded, recipe_.depth));
    const FloatEnvironment environment(FE_TOWARDZERO);
    for (Index offset = 0; offset < segment.padded; offset += recipe_.depth) {
      const Index padded = std::min<Index>(recipe_.depth, segment.padded - offset);
      run_chunk(tile, {segment.begin + offset, std::clamp<Index>(segment.length - offset, 0, padded), padded},
                accumulators);
    }
  }

 private:
  void reserve(Index depth) {
    const auto each = static_cast<std::size_t>(depth * panel_columns_);
    if (each * columns_.size() <= values_.size()) return;
    values_.resize(each * columns_.size());
    words_.resize(2 * values_.size());
    for (std::size_t i = 0; i < columns_.size(); ++i)
      columns_[i] = {&values_[i * each], &words_[2 * i * each], &words_[(2 * i + 1) * each], {}, 0};
  }

  /// The chunk of B stays in the second-level cache while each panel of A, packed just in time, passes over
  /// it.
  void run_chunk(const Tile& tile, const Segment& chunk, double* accumulators) {
    const auto count = [](Index first, Index end, int most) {
      return static_cast<int>(std::min<Index>(most, end - first));
    };
    const Index panels = divide_up(tile.columns, panel_columns_);
    for (Index p = 0; p < panels; ++p) {
      const Index column = p * panel_columns_;
      kernels_.pack_columns(recipe_, inputs_, tile.position(0, column),
                            count(column, tile.columns, panel_columns_), chunk, columns_[p]);
    }
    for (Index row = 0; row < tile.rows; row += panel_rows) {
      kernels_.pack_rows(recipe_, inputs_, tile.position(row, 0), count(row, tile.rows, panel_rows), chunk,
                         rows_);
      for (Index p = 0; p < panels; ++p) {
        const Index column = p * panel_columns_;
        const Job job{recipe_,
                      rows_,
                      columns_[p],
                      static_cast<int>(chunk.padded),
                      accumulators + row * tile.stride + column,
                      tile.stride,
                      results_};
        if (!kernels_.advance(job))
          mend(job, tile.position(row, column), count(column, tile.columns, panel_columns_), chunk);
      }
      meter_.add(rows_.rows * tile.columns * chunk.length);
    }
  }

  /// Takes the results that a job did compute, and has the reference compute the others.
  void mend(const Job& job, const Position& first, int columns, const Segment& chunk) {
    const bool one_nan = recipe_.model.nans.rule == NanRule::fixed;
    const Index width = Index{job.b.vectors} * kernels_.lanes;
    for (int i = 0; i < job.a.rows; ++i) {
      for (int j = 0; j < columns; ++j) {
        double& c = job.accumulators[i * job.stride + j];
        const double result = job.results[i * width + j];
        const Position at{first.batch, first.row + i, first.column + j};
        const bool declined = std::isnan(result);
        if (std::isfinite(c)) {
          c = declined ? by_reference(at, chunk, c) : result;
        } else {
          const bool undisturbed = !declined || (one_nan && std::isnan(c));
          c = undisturbed && persists(at, c) ? persisted_ : by_reference(at, chunk, c);
        }
      }
    }
  }

  double by_reference(const Position& at, const Segment& chunk, double c) {
    const Format& format = recipe_.model.accumulation.format;
    reference_blocks_ += chunk.padded / recipe_.span;
    return to_double(format, run_chain(inputs_, at, chunk, from_double(format, c)));
  }

  /// Whether an infinity or a NaN outlasts a block of zeros, and so any finite ones. `persisted_` is what it
  /// becomes.
  bool persists(const Position& at, double c) {
    if (std::bit_cast<Code>(c) != persisted_from_) {
      persisted_from_ = std::bit_cast<Code>(c);
      persisted_ = by_reference(at, {0, 0, recipe_.span}, c);
    }
    return std::isnan(c) ? std::isnan(persisted_) : persisted_ == c;
  }

  const Kernels& kernels_;
  const Inputs& inputs_;
  Meter& meter_;
  Recipe recipe_;
  int panel_columns_;
  Index reference_blocks_ = 0;
  Code persisted_from_ = 0;
  double persisted_ = 0;

  RowPanel rows_;
  alignas(64) double results_[panel_rows * max_panel_columns];
  std::vector<ColumnPanel> columns_;
  AlignedVector<double> values_;
  AlignedVector<std::uint16_t> words_;
};

}  // namespace

std::string_view choose_target(std::string_view wanted) {
  if (!wanted.empty()) return find_kernels(wanted).target;
  return supported_kernels().empty() ? std::string_view() : supported_kernels().front().target;
}

std::unique_ptr<Engine> make_engine(std::string_view target, const Inputs& inputs, const Shape& largest,
                                    Meter& meter) {
  return std::make_unique<SimdEngine>(find_kernels(target), inputs, largest, meter);
}

}  // namespace tcnum::detail::simd

std::vector<std::string> tcnum::simd_targets() {
  std::vector<std::string> names;
  for (const auto& kernels : detail::simd::supported_kernels()) names.emplace_back(kernels.target);
  return names;
}
