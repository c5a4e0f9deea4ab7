#include "engine/simd/engine.hpp"

#include <algorithm>
#include <cmath>

#include "format/carrier.hpp"
#include "reference/chain.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail::simd {
namespace {

int part(Index first, Index end, Index most) { return static_cast<int>(std::min(most, end - first)); }

}  // namespace

const Kernels* find_kernels(std::string_view target) {
  for (const Kernels& kernels : supported_kernels()) {
    if (target.empty() || folded(kernels.target) == folded(target)) return &kernels;
  }
  if (target.empty()) return nullptr;
  fail("this processor has no SIMD target ", quoted(target), "; it has ",
       supported_kernels().empty() ? "none" : join(simd_targets()));
}

void Panels::reserve(const Kernels& kernels, const Recipe& recipe, Index row_panels, Index column_panels,
                     Index depth) {
  const Index each = depth * panel_vectors * kernels.lanes;
  rows_.reserve(row_panels);
  columns_.reserve(column_panels);
  values_.reserve(each * column_panels);
  words_.reserve(3 * each * column_panels);
  const Index narrow_each = recipe.narrow == Narrow::none ? 0 : each;
  narrow_.reserve(narrow_each * column_panels);
  for (Index i = 0; i < column_panels; ++i) {
    std::uint16_t* words = words_.data() + 3 * i * each;
    columns()[i] = {values_.data() + i * each,
                    words,
                    words + each,
                    words + 2 * each,
                    narrow_.data() + i * narrow_each,
                    {},
                    0};
  }
}

void Panels::pack(const Kernels& kernels, const Inputs& inputs, Side side, Index count,
                  const Segment& segment) {
  const Recipe recipe(inputs.unit);
  const Index width = side == Side::a ? panel_rows : panel_vectors * kernels.lanes;
  const Index all = divide_up(segment.padded, recipe.depth) * divide_up(count, width);
  reserve(kernels, recipe, side == Side::a ? all : 0, side == Side::b ? all : 0,
          std::min<Index>(segment.padded, recipe.depth) * recipe.places);
  const FloatEnvironment environment(FE_TOWARDZERO);
  for (Index offset = 0, n = 0; offset < segment.padded; offset += recipe.depth) {
    const Segment chunk = segment.part(offset, recipe.depth);
    for (Index first = 0; first < count; first += width, ++n) {
      if (side == Side::a)
        kernels.pack_rows(recipe, inputs, {0, first, 0}, part(first, count, width), chunk, rows()[n]);
      if (side == Side::b)
        kernels.pack_columns(recipe, inputs, {0, 0, first}, part(first, count, width), chunk, columns()[n]);
    }
  }
}

SimdEngine::SimdEngine(const Kernels& kernels, const Unit& unit, const Shape& largest, Meter& meter,
                       Memory* memory)
    : kernels_(kernels),
      meter_(meter),
      recipe_(unit),
      panel_columns_(panel_vectors * kernels.lanes),
      // With one band, a panel of A is used at once and never again.
      row_panels_(largest.columns > band_columns ? divide_up(largest.rows, panel_rows) : 1),
      column_panels_(divide_up(std::min(largest.columns, band_columns), panel_columns_)),
      panels_(memory),
      thin_(kernels, recipe_, memory),
      specials_(std::min(largest.columns, band_columns), memory),
      invalid_nan_(
          Carrier(unit.model.accumulation.format)
              .widen(unit.model.nans.invalid.value_or(default_nan(unit.model.accumulation.format)))) {}

void SimdEngine::run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
                     const Packed& packed) {
  inputs_ = &inputs;
  if (const Index depth = std::min<Index>(segment.padded, recipe_.depth); depth > reserved_depth_) {
    panels_.reserve(kernels_, recipe_, row_panels_, column_panels_, depth * recipe_.places);
    reserved_depth_ = depth;
  }
  const RowPanel* a = packed.a != nullptr ? packed.a->rows() : nullptr;
  const ColumnPanel* b = packed.b != nullptr ? packed.b->columns() : nullptr;
  const FloatEnvironment environment(FE_TOWARDZERO);
  Index offset = 0;
  while (a == nullptr && b == nullptr && offset < segment.length) {
    const Index done = thin_.run(inputs, tile, segment.part(offset, segment.padded), accumulators);
    if (done == 0) break;
    meter_.add(tile.rows * tile.columns * done);
    offset += done;
  }
  for (; offset < segment.padded; offset += recipe_.depth) {
    for (Index first = 0; first < tile.columns; first += band_columns) {
      run_band(tile, first, segment.part(offset, recipe_.depth), accumulators, a, b);
      if (b != nullptr) b += divide_up(part(first, tile.columns, band_columns), panel_columns_);
    }
    if (a != nullptr) a += divide_up(tile.rows, panel_rows);
  }
}

/// Packs whichever of `a` and `b` is null.
void SimdEngine::run_band(const Tile& tile, Index first, const Segment& chunk, double* accumulators,
                          const RowPanel* a, const ColumnPanel* b) {
  const Index width = part(first, tile.columns, band_columns);
  const Index panels = divide_up(width, panel_columns_);
  for (Index p = 0; b == nullptr && p < panels; ++p) {
    const Index column = first + p * panel_columns_;
    kernels_.pack_columns(recipe_, *inputs_, tile.position(0, column),
                          part(column, tile.columns, panel_columns_), chunk, panels_.columns()[p]);
  }
  if (b == nullptr) b = panels_.columns();
  specials_.start_band(*inputs_, chunk, tile.position(0, first).column);
  // The narrow kernels do not read the doubles.
  const std::size_t skipped = recipe_.narrow == Narrow::none ? 0 : sizeof RowPanel::values;
  const Index pieces = recipe_.narrow == Narrow::none ? 8 : 5;
  const bool keeps_rows = a != nullptr || row_panels_ > 1;
  for (Index row = 0; row < tile.rows; row += panel_rows) {
    const Index n = keeps_rows ? row / panel_rows : 0;
    if (a == nullptr && (first == 0 || !keeps_rows)) {
      kernels_.pack_rows(recipe_, *inputs_, tile.position(row, 0), part(row, tile.rows, panel_rows), chunk,
                         panels_.rows()[n]);
    }
    const RowPanel& rows = (a != nullptr ? a : panels_.rows())[n];
    const bool full_below = row + Index{2} * panel_rows <= tile.rows;
    const auto* next_rows =
        full_below && keeps_rows ? reinterpret_cast<const std::byte*>(&rows + 1) + skipped : nullptr;
    for (Index p = 0; p < panels; ++p) {
      const Index column = first + p * panel_columns_;
      const int columns = part(column, tile.columns, panel_columns_);
      double* const own = accumulators + row * tile.stride + column;
      const Job job{recipe_,
                    rows,
                    b[p],
                    static_cast<int>(chunk.padded) * recipe_.places,
                    own,
                    tile.stride,
                    results_,
                    full_below && columns == panel_columns_ ? own + panel_rows * tile.stride : nullptr,
                    next_rows != nullptr && p < pieces ? next_rows + p * row_piece_bytes : nullptr,
                    inputs_->keys,
                    tile.position(row, column),
                    chunk.begin};
      if (!kernels_.advance(job)) finish_declined(job, columns, chunk);
    }
    meter_.add(rows.rows * width * chunk.length);
  }
}

/// Takes the results that a job did compute, and finds the others.
void SimdEngine::finish_declined(const Job& job, int columns, const Segment& chunk) {
  const bool is_regular = recipe_.is_regular;
  const bool has_one_nan = is_regular && recipe_.model.nans.rule == NanRule::fixed;
  const Index width = Index{job.b.vectors} * kernels_.lanes;
  for (int i = 0; i < job.a.rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      double& c = job.accumulators[i * job.stride + j];
      const double result = job.results[i * width + j];
      const Position at = job.origin + Position{0, i, j};
      if (std::isnan(c) && has_one_nan) {
        c = invalid_nan_;
      } else if (std::isnan(result)) {
        c = is_regular ? by_special_values(at, chunk, c) : by_reference(at, chunk, c);
      } else if (std::isfinite(c)) {
        c = result;
      } else if (std::isnan(c) || !is_regular) {
        c = persists(at, c) ? persisted_ : by_reference(at, chunk, c);
      }
    }
  }
}

/// For a regular unit. The finite products matter only if they may overflow.
double SimdEngine::by_special_values(const Position& at, const Segment& chunk, double c) {
  const SpecialProducts products = specials_.of(at);
  const double sum = c + products.sum;
  if (std::isnan(sum) && recipe_.model.nans.rule == NanRule::fixed) return invalid_nan_;
  const bool may_overflow =
      !(products.bound + (std::isfinite(c) ? std::fabs(c) : 0) < recipe_.safe_magnitude);
  if (products.places.none() || may_overflow) return by_reference(at, chunk, c);
  if (!std::isnan(sum)) return sum;
  const bool has_payload = products.has_nan_operand ||
                           (std::isnan(c) && std::bit_cast<Code>(c) != std::bit_cast<Code>(invalid_nan_));
  if (!has_payload) return invalid_nan_;
  // Which NaN passes on is left to the reference, in the instructions that have any special value.
  const Index k = inputs_->unit.k;
  const Places instruction = ~Places() >> (max_depth - k);
  for (Index offset = 0; offset < chunk.length; offset += k) {
    if ((products.places >> offset & instruction).any()) c = by_reference(at, chunk.part(offset, k), c);
  }
  return c;
}

double SimdEngine::by_reference(const Position& at, const Segment& chunk, double c) {
  const Format& format = recipe_.model.accumulation.format;
  reference_blocks_ += chunk.padded / inputs_->unit.block_span();
  return to_double(format, run_chain(*inputs_, at, chunk, from_double(format, c)));
}

/// Whether an infinity or a NaN outlasts an instruction of zeros, and so any finite ones. `persisted_` is
/// what it becomes.
bool SimdEngine::persists(const Position& at, double c) {
  if (std::bit_cast<Code>(c) != persisted_from_) {
    persisted_from_ = std::bit_cast<Code>(c);
    persisted_ = by_reference(at, {0, 0, inputs_->unit.k}, c);
  }
  return std::isnan(c) ? std::isnan(persisted_) : persisted_ == c;
}

}  // namespace tcnum::detail::simd

std::vector<std::string> tcnum::simd_targets() {
  std::vector<std::string> names;
  for (const auto& kernels : detail::simd::supported_kernels()) names.emplace_back(kernels.target);
  return names;
}
