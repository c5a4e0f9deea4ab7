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
    if (folded(kernels.target) == folded(target)) return kernels;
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
    columns_.resize(
        static_cast<std::size_t>(divide_up(std::min(largest.columns, band_columns), panel_columns_)));
    // With one band, a panel of A is used at once and never again.
    row_panels_ = largest.columns > band_columns ? divide_up(largest.rows, panel_rows) : 1;
    rows_ = std::make_unique_for_overwrite<RowPanel[]>(static_cast<std::size_t>(row_panels_));
  }

  Shape granule() const override { return {1, 1, kernels_.lanes}; }
  Index reference_blocks() const override { return reference_blocks_; }

  void run(const Tile& tile, const Segment& segment, double* accumulators) override {
    reserve(std::min<Index>(segment.padded, recipe_.depth));
    const FloatEnvironment environment(FE_TOWARDZERO);
    for (Index offset = 0; offset < segment.padded; offset += recipe_.depth) {
      const Segment chunk = segment.part(offset, recipe_.depth);
      for (Index first = 0; first < tile.columns; first += band_columns)
        run_band(tile, first, chunk, accumulators);
    }
  }

 private:
  /// This many columns of a chunk of B stay in the second-level cache while the panels of A pass over them.
  static constexpr Index band_columns = 256;

  void reserve(Index depth) {
    if (depth <= reserved_depth_) return;
    reserved_depth_ = depth;
    const auto each = static_cast<std::size_t>(depth * panel_columns_);
    const std::size_t all = each * columns_.size();
    values_.resize(all);
    words_.resize(3 * all);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      columns_[i] = {
          &values_[i * each], &words_[i * each], &words_[all + i * each], &words_[2 * all + i * each], {}, 0};
    }
  }

  static int part(Index first, Index end, Index most) {
    return static_cast<int>(std::min(most, end - first));
  }

  void run_band(const Tile& tile, Index first, const Segment& chunk, double* accumulators) {
    const Index width = part(first, tile.columns, band_columns);
    const Index panels = divide_up(width, panel_columns_);
    for (Index p = 0; p < panels; ++p) {
      const Index column = first + p * panel_columns_;
      kernels_.pack_columns(recipe_, inputs_, tile.position(0, column),
                            part(column, tile.columns, panel_columns_), chunk, columns_[p]);
    }
    for (Index row = 0; row < tile.rows; row += panel_rows) {
      RowPanel& rows = rows_[row_panels_ > 1 ? row / panel_rows : 0];
      if (first == 0 || row_panels_ == 1) {
        kernels_.pack_rows(recipe_, inputs_, tile.position(row, 0), part(row, tile.rows, panel_rows), chunk,
                           rows);
      }
      const bool full_below = row + Index{2} * panel_rows <= tile.rows;
      const auto* next_rows =
          full_below && row_panels_ > 1 ? reinterpret_cast<const std::byte*>(&rows + 1) : nullptr;
      for (Index p = 0; p < panels; ++p) {
        const Index column = first + p * panel_columns_;
        const int columns = part(column, tile.columns, panel_columns_);
        double* const own = accumulators + row * tile.stride + column;
        const Job job{recipe_,
                      rows,
                      columns_[p],
                      static_cast<int>(chunk.padded),
                      own,
                      tile.stride,
                      results_,
                      full_below && columns == panel_columns_ ? own + panel_rows * tile.stride : nullptr,
                      next_rows != nullptr && p < 8 ? next_rows + p * row_piece_bytes : nullptr};
        if (!kernels_.advance(job)) mend(job, tile.position(row, column), columns, chunk);
      }
      meter_.add(rows.rows * width * chunk.length);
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

  Index row_panels_ = 1;
  Index reserved_depth_ = 0;
  std::unique_ptr<RowPanel[]> rows_;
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
