#include "profile/stream_k.hpp"

#include <algorithm>
#include <optional>

#include "support/integers.hpp"

namespace tcnum::detail {
namespace {

/// The first `tiles` are streamed: their iterations, end to end, are dealt to `blocks`.
struct Streaming {
  Index tiles = 0;
  Index blocks = 0;
};

/// The number of blocks that saves the most iterations, if any saves some. The costs are counted in f32.
std::optional<Streaming> best_streaming(Index tiles, Index iterations, Index sms, Index fewest, Index waves) {
  std::optional<Streaming> best;
  Index best_saving = 0;
  for (Index blocks = fewest; blocks <= std::min(sms * waves, tiles * iterations / 2); ++blocks) {
    const Index own_waves = divide_up(blocks, sms);
    const Index work = divide_up(tiles * iterations, blocks) * own_waves;
    const bool is_aligned = blocks % tiles == 0;
    const auto peers = static_cast<float>(divide_up(blocks, tiles) + (is_aligned ? 0 : 1));
    const float skew = is_aligned ? 0 : 0.02F * peers * static_cast<float>(work);
    const auto joining = static_cast<Index>(2 * static_cast<float>(own_waves) + skew + 2 * peers);
    if (const Index saving = iterations * divide_up(tiles, sms) - work - joining; saving >= best_saving) {
      best_saving = saving;
      best = {tiles, blocks};
    }
  }
  return best;
}

/// The tiles of the last, partial wave are streamed, with a full wave if the SMs have no room left for them.
std::optional<Streaming> choose_streaming(Index tiles, Index iterations, Index sms, Index occupancy) {
  const Index full_waves = tiles / sms;
  const Index rest = tiles % sms;
  if (rest == 0) return std::nullopt;
  if (full_waves < occupancy) return best_streaming(rest, iterations, sms, rest + 1, occupancy - full_waves);
  if (occupancy > 1 && full_waves % occupancy == occupancy - 1) {
    if (const auto streaming = best_streaming(rest, iterations, sms, rest + 1, 1)) return streaming;
  }
  return best_streaming(rest + sms, iterations, sms, sms, occupancy - (full_waves - 1) % occupancy);
}

/// Numbers the tiles: along the shorter side of the result, or for a large one by cohorts of 8 x 4.
class Raster {
 public:
  Raster(Index rows, Index columns, Index streamed, Index resident)
      : rows_(rows), columns_(columns), cohort_columns_(divide_up(columns, 4)) {
    const Index whole = rows * columns - streamed;
    const Index last = (streamed - 1) / 32;
    const bool streams_inside =
        (last / cohort_columns_ + 1) * 8 < rows && std::min(last + 1, cohort_columns_) * 4 < columns;
    const float use =
        static_cast<float>(whole) / static_cast<float>(divide_up(rows, 8) * cohort_columns_ * 32);
    has_cohorts_ = streams_inside && whole >= 2 * resident && use > 0.85F;
  }

  /// In tiles.
  Position place_of(Index tile) const {
    if (has_cohorts_) {
      const Index cohort = tile / 32;
      return {0, cohort / cohort_columns_ * 8 + tile % 32 / 4, cohort % cohort_columns_ * 4 + tile % 4};
    }
    return rows_ < columns_ ? Position{0, tile % rows_, tile / rows_}
                            : Position{0, tile / columns_, tile % columns_};
  }

 private:
  Index rows_;
  Index columns_;
  Index cohort_columns_;
  bool has_cohorts_;
};

}  // namespace

std::vector<SharedTile> shared_tiles(const StreamKernel& kernel, Index multiprocessors, Index m, Index n,
                                     Index k) {
  const Index rows = divide_up(m, kernel.side);
  const Index columns = divide_up(n, kernel.side);
  const Index iterations = divide_up(k, kernel.depth);
  const auto streaming = choose_streaming(rows * columns, iterations, multiprocessors, kernel.occupancy);
  if (!streaming) return {};
  const Raster raster(rows, columns, streaming->tiles, multiprocessors * kernel.occupancy);
  // If the tiles can have equally many blocks, each is dealt out by itself.
  const Index together = streaming->blocks % streaming->tiles == 0 ? 1 : streaming->tiles;
  const Index blocks = streaming->blocks * together / streaming->tiles;
  const Index share = together * iterations / blocks;
  const Index longer = together * iterations % blocks;
  const bool is_reduced_apart = divide_up(streaming->blocks, multiprocessors) < kernel.occupancy &&
                                streaming->blocks > 2 * streaming->tiles;

  std::vector<SharedTile> shared;
  for (Index tile = 0; tile < streaming->tiles; ++tile) {
    const Position place = raster.place_of(tile);
    SharedTile own{{0, place.row * kernel.side, place.column * kernel.side}, {}, is_reduced_apart};
    for (Index block = 1; block < blocks; ++block) {
      const Index start = block * share + std::min(block, longer) - tile % together * iterations;
      if (start > 0 && start < iterations) own.starts.push_back(start * kernel.depth);
    }
    if (!own.starts.empty()) shared.push_back(std::move(own));
  }
  return shared;
}

}  // namespace tcnum::detail
