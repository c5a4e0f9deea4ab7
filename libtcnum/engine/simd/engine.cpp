#include "engine/simd/engine.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <tuple>
#include <utility>

#include "format/carrier.hpp"
#include "reference/chain.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail::simd {
namespace {

int part(Index first, Index end, Index most) { return static_cast<int>(std::min(most, end - first)); }

// Each gives a panel its arrays for `count` elements, as `take(bytes)` hands them out.

void lay_out(ColumnPanel& panel, const Recipe& recipe, Index count, auto take) {
  panel.values = static_cast<double*>(take(8 * count));
  panel.tags = static_cast<std::uint16_t*>(take(2 * count));
  panel.tag_pairs = static_cast<std::uint16_t*>(take(count));
  panel.signs = static_cast<std::uint16_t*>(take(2 * count));
  panel.narrow = static_cast<std::uint32_t*>(take(recipe.narrow == Narrow::none ? 0 : 4 * count));
}

void lay_out(FixedColumns& panel, const Recipe& /*unused*/, Index count, auto take) {
  panel.values = take(8 * count);
  panel.tags = static_cast<std::int32_t*>(take(4 * count));
  panel.signs = static_cast<std::int32_t*>(take(count));
}

/// The n-th piece of what the recipe's kernel will read of the panel after `rows`, or null after the last.
const std::byte* piece_after(const RowPanel& rows, const Recipe& recipe, Index n) {
  // The narrow kernels do not read the doubles.
  const std::size_t skipped = recipe.narrow == Narrow::none ? 0 : sizeof RowPanel::values;
  const Index pieces = recipe.narrow == Narrow::none ? 8 : 5;
  return n < pieces ? reinterpret_cast<const std::byte*>(&rows + 1) + skipped + n * row_piece_bytes : nullptr;
}

const std::byte* piece_after(const FixedRows& rows, const Recipe& /*unused*/, Index n) {
  const auto* next = reinterpret_cast<const std::byte*>(&rows + 1);
  return n < fixed_band_panels ? next + n * fixed_piece_bytes(rows.value_bytes) : nullptr;
}

template <class Panel>
Packer<Panel> packer(const Kernels& kernels) {
  return std::get<Packer<Panel>>(std::tuple(kernels.pack_rows, kernels.pack_columns, kernels.pack_fixed_rows,
                                            kernels.pack_fixed_columns));
}

template <class Rows, class Columns>
void pack_whole(PanelsOf<Rows, Columns>& panels, const Kernels& kernels, const Recipe& recipe,
                const Inputs& inputs, Side side, Index count, const Segment& segment) {
  const Index width = side == Side::a ? panel_rows : panel_vectors * kernels.lanes;
  const Index all = divide_up(segment.padded, recipe.depth) * divide_up(count, width);
  panels.reserve(kernels, recipe, side == Side::a ? all : 0, side == Side::b ? all : 0,
                 std::min<Index>(segment.padded, recipe.depth) * recipe.places);
  const FloatEnvironment environment(FE_TOWARDZERO);
  for (Index offset = 0, n = 0; offset < segment.padded; offset += recipe.depth) {
    const Segment chunk = segment.part(offset, recipe.depth);
    for (Index first = 0; first < count; first += width, ++n) {
      const int own = part(first, count, width);
      if (side == Side::a) packer<Rows>(kernels)(recipe, inputs, {0, first, 0}, own, chunk, panels.rows()[n]);
      if (side == Side::b)
        packer<Columns>(kernels)(recipe, inputs, {0, 0, first}, own, chunk, panels.columns()[n]);
    }
  }
}

}  // namespace

const Kernels* find_kernels(std::string_view target) {
  for (const Kernels& kernels : supported_kernels()) {
    if (target.empty() || folded(kernels.target) == folded(target)) return &kernels;
  }
  if (target.empty()) return nullptr;
  fail("this processor has no SIMD target ", quoted(target), "; it has ",
       supported_kernels().empty() ? "none" : join(simd_targets()));
}

template <class Rows, class Columns>
void PanelsOf<Rows, Columns>::reserve(const Kernels& kernels, const Recipe& recipe, Index row_panels,
                                      Index column_panels, Index depth) {
  const Index count = depth * panel_vectors * kernels.lanes;
  Index used = 0;
  const auto take = [&](Index bytes) { return std::exchange(used, used + round_up(bytes, 64)); };
  Columns measured{};
  lay_out(measured, recipe, count, [&](Index bytes) -> void* {
    take(bytes);
    return nullptr;
  });
  rows_.reserve(row_panels);
  columns_.reserve(column_panels);
  arrays_.reserve(std::exchange(used, 0) * column_panels);
  for (Index i = 0; i < column_panels; ++i)
    lay_out(columns()[i], recipe, count, [&](Index bytes) -> void* { return arrays_.data() + take(bytes); });
}

void Panels::pack(const Kernels& kernels, const Inputs& inputs, Side side, Index count,
                  const Segment& segment) {
  const Recipe recipe(inputs.unit);
  if (recipe.fixed) return pack_whole(fixed, kernels, recipe, inputs, side, count, segment);
  pack_whole(general, kernels, recipe, inputs, side, count, segment);
}

/// Packs each panel when it is first asked for, unless that was done beforehand.
template <class Rows, class Columns>
class SimdEngine::Supply {
 public:
  using Room = PanelsOf<Rows, Columns>;

  /// For the chunk with this number.
  Supply(const SimdEngine& engine, const Tile& tile, const Segment& chunk, Index number, const Room& own)
      : engine_(engine), tile_(tile), chunk_(chunk), number_(number), own_(own) {}

  void take(const Packed& packed, Room Panels::*kind) {
    if (packed.a != nullptr)
      given_rows_ = (packed.a->*kind).rows() + number_ * divide_up(tile_.rows, panel_rows);
    if (packed.b != nullptr)
      given_columns_ =
          (packed.b->*kind).columns() + number_ * divide_up(tile_.columns, engine_.panel_columns_);
  }

  void start_band(Index first) {
    first_ = first;
    packed_columns_.reset();
  }

  /// Whether the panels of A lie one after another.
  bool keeps_rows() const { return given_rows_ != nullptr || engine_.row_panels_ > 1; }

  const Rows& rows(Index row) {
    const Index n = keeps_rows() ? row / panel_rows : 0;
    if (given_rows_ != nullptr) return given_rows_[n];
    if (keeps_rows() ? !packed_rows_[n] : last_row_ != row)
      pack(tile_.position(row, 0), part(row, tile_.rows, panel_rows), own_.rows()[n]);
    packed_rows_[n] = true;
    last_row_ = row;
    return own_.rows()[n];
  }

  /// The band's n-th panel.
  const Columns& columns(Index n) {
    if (given_columns_ != nullptr) return given_columns_[first_ / engine_.panel_columns_ + n];
    const Index column = first_ + n * engine_.panel_columns_;
    if (!packed_columns_[n])
      pack(tile_.position(0, column), part(column, tile_.columns, engine_.panel_columns_), own_.columns()[n]);
    packed_columns_[n] = true;
    return own_.columns()[n];
  }

 private:
  template <class Panel>
  void pack(const Position& first, int count, Panel& panel) const {
    packer<Panel>(engine_.kernels_)(engine_.recipe_, *engine_.inputs_, first, count, chunk_, panel);
  }

  const SimdEngine& engine_;
  const Tile& tile_;
  const Segment& chunk_;
  Index number_;
  const Room& own_;
  const Rows* given_rows_ = nullptr;
  const Columns* given_columns_ = nullptr;
  Index first_ = 0;
  Index last_row_ = -1;
  std::bitset<most_kept_rows / panel_rows> packed_rows_;
  std::bitset<most_band_columns> packed_columns_;
};

SimdEngine::SimdEngine(const Kernels& kernels, const Unit& unit, const Shape& largest, Meter& meter,
                       Memory* memory)
    : kernels_(kernels),
      meter_(meter),
      recipe_(unit),
      panel_columns_(panel_vectors * kernels.lanes),
      band_columns_(recipe_.fixed ? std::max(64, fixed_band_panels * panel_columns_) : most_band_columns),
      // With one band, a panel of A is used at once and never again.
      row_panels_(largest.columns > band_columns_ && largest.rows <= most_kept_rows
                      ? divide_up(largest.rows, panel_rows)
                      : 1),
      column_panels_(divide_up(std::min(largest.columns, band_columns_), panel_columns_)),
      panels_(memory),
      thin_(kernels, recipe_, memory),
      specials_(row_panels_ * panel_rows, std::min(largest.columns, band_columns_), memory),
      invalid_nan_(
          Carrier(unit.model.accumulation.format)
              .widen(unit.model.nans.invalid.value_or(default_nan(unit.model.accumulation.format)))) {}

void SimdEngine::run(const Inputs& inputs, const Tile& tile, const Segment& segment, double* accumulators,
                     const Packed& packed) {
  inputs_ = &inputs;
  if (const Index depth = std::min<Index>(segment.padded, recipe_.depth); depth > reserved_depth_) {
    panels_.general.reserve(kernels_, recipe_, row_panels_, column_panels_, depth * recipe_.places);
    if (recipe_.fixed) panels_.fixed.reserve(kernels_, recipe_, row_panels_, column_panels_, depth);
    reserved_depth_ = depth;
  }
  const FloatEnvironment environment(FE_TOWARDZERO);
  Index offset = 0;
  while (packed.a == nullptr && packed.b == nullptr && offset < segment.length) {
    const Index done = thin_.run(inputs, tile, segment.part(offset, segment.padded), accumulators);
    if (done == 0) break;
    meter_.add(tile.rows * tile.columns * done);
    offset += done;
  }
  for (Index number = 0; offset < segment.padded; offset += recipe_.depth, ++number)
    run_chunk(tile, segment.part(offset, recipe_.depth), number, accumulators, packed);
}

void SimdEngine::run_chunk(const Tile& tile, const Segment& chunk, Index number, double* accumulators,
                           const Packed& packed) {
  Supply<FixedRows, FixedColumns> fixed(*this, tile, chunk, number, panels_.fixed);
  Supply<RowPanel, ColumnPanel> general(*this, tile, chunk, number, panels_.general);
  if (recipe_.fixed) {
    fixed.take(packed, &Panels::fixed);
  } else {
    general.take(packed, &Panels::general);
  }
  specials_.start_chunk(*inputs_, chunk);
  const int depth = static_cast<int>(chunk.padded) * recipe_.places;

  // For the band's n-th panel, which starts at `column`.
  const auto run_job = [&](Index row, Index column, Index n) {
    const int columns = part(column, tile.columns, panel_columns_);
    double* const own = accumulators + row * tile.stride + column;
    const bool full_below = row + Index{2} * panel_rows <= tile.rows;
    const auto ahead_of = [&](auto& supply) {
      return Ahead{full_below && columns == panel_columns_ ? own + panel_rows * tile.stride : nullptr,
                   full_below && supply.keeps_rows() ? piece_after(supply.rows(row), recipe_, n) : nullptr};
    };
    if (recipe_.fixed) {
      if (kernels_.advance_fixed(
              {*recipe_.fixed, fixed.rows(row), fixed.columns(n), depth, own, tile.stride, ahead_of(fixed)}))
        return;
      // A NaN is worth looking for only once a job has left fixed point.
      if (fills_with_nan({tile.position(row, column), part(row, tile.rows, panel_rows), columns, tile.stride},
                         own))
        return;
    }
    const Job job{
        recipe_,     general.rows(row), general.columns(n), depth,         own,
        tile.stride, results_,          ahead_of(general),  inputs_->keys, tile.position(row, column),
        chunk.begin};
    if (!kernels_.advance(job)) finish_declined(job, columns, chunk);
  };

  for (Index first = 0; first < tile.columns; first += band_columns_) {
    const Index width = part(first, tile.columns, band_columns_);
    fixed.start_band(first);
    general.start_band(first);
    for (Index row = 0; row < tile.rows; row += panel_rows) {
      for (Index n = 0; n * panel_columns_ < width; ++n) run_job(row, first + n * panel_columns_, n);
      meter_.add(part(row, tile.rows, panel_rows) * width * chunk.length);
    }
  }
}

/// Fills a job's results and returns true, if each of its rows has a NaN, or each column, or each result is
/// one already.
bool SimdEngine::fills_with_nan(const Tile& job, double* accumulators) {
  const auto for_all = [](Index count, const auto& holds) {
    for (Index n = 0; n < count; ++n) {
      if (!holds(n)) return false;
    }
    return true;
  };
  const auto is_nan_already = [&](Index i) {
    return for_all(job.columns, [&](Index j) { return std::isnan(accumulators[i * job.stride + j]); });
  };
  const auto row_has_nan = [&](Index i) { return specials_.shows_nan(Side::a, job.position(i, 0)); };
  const auto column_has_nan = [&](Index j) { return specials_.shows_nan(Side::b, job.position(0, j)); };
  if (!recipe_.has_one_nan() || !(for_all(job.rows, is_nan_already) || for_all(job.rows, row_has_nan) ||
                                  for_all(job.columns, column_has_nan)))
    return false;
  for (Index i = 0; i < job.rows; ++i) std::fill_n(accumulators + i * job.stride, job.columns, invalid_nan_);
  return true;
}

/// Takes the results that a job did compute, and finds the others.
void SimdEngine::finish_declined(const Job& job, int columns, const Segment& chunk) {
  const bool is_regular = recipe_.is_regular;
  const bool has_one_nan = recipe_.has_one_nan();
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
  if (recipe_.has_one_nan() && (specials_.shows_nan(Side::a, at) || specials_.shows_nan(Side::b, at)))
    return invalid_nan_;
  const SpecialProducts products = specials_.of(at);
  const double sum = c + products.sum;
  if (std::isnan(sum) && recipe_.has_one_nan()) return invalid_nan_;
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
