#include "gemm/cpu.hpp"

#include <algorithm>

#include "format/text.hpp"
#include "gemm/tile_runner.hpp"
#include "gemm/workers.hpp"
#include "kernel/simd/engine.hpp"

namespace tcnum::detail {
namespace {

/// How the result is cut. Tiles are independent, so the cut changes no bit.
class Tiling {
 public:
  Tiling(const Shape& result, int threads, bool short_chains) : result_(result) {
    // Large tiles pack each operand less often, but every thread holds a few arrays of a tile's size.
    // Short chains pass over those arrays often, so they should stay in the cache.
    const Index side = threads > 64 ? 128 : threads > 16 || short_chains ? 256 : threads > 4 ? 512 : 1024;
    down_ = divide_up(result.rows, side);
    across_ = divide_up(result.columns, side);
    while (count() % threads != 0 && count() < Index{8} * threads) {
      const bool can_cut_rows = tile().rows >= 2 * row_multiple;
      const bool can_cut_columns = tile().columns >= 2 * column_multiple;
      if (!can_cut_rows && !can_cut_columns) break;
      ++(can_cut_rows && (tile().rows >= tile().columns || !can_cut_columns) ? down_ : across_);
    }
    const Shape size = tile();
    down_ = divide_up(result.rows, size.rows);
    across_ = divide_up(result.columns, size.columns);
  }

  Index count() const { return result_.batches * down_ * across_; }

  Shape tile() const {
    return {1, std::min(result_.rows, round_up(divide_up(result_.rows, down_), row_multiple)),
            std::min(result_.columns, round_up(divide_up(result_.columns, across_), column_multiple))};
  }

  /// Calls `action(origin, shape)` for the tiles from `first` up to `last`.
  void for_each(Index first, Index last, auto action) const {
    const Shape size = tile();
    for (Index n = first; n < std::min(last, count()); ++n) {
      const Position place =
          down_ * across_ == 1 ? Position{n, 0, 0} : Shape{result_.batches, down_, across_}.position(n);
      const Position origin{place.batch, place.row * size.rows, place.column * size.columns};
      action(origin, Shape{1, std::min(size.rows, result_.rows - origin.row),
                           std::min(size.columns, result_.columns - origin.column)});
    }
  }

 private:
  static constexpr Index row_multiple = 4;
  static constexpr Index column_multiple = 32;

  Shape result_;
  Index down_;
  Index across_;
};

/// The SIMD target to run on, or nothing for the reference.
std::string_view choose_path(const Unit& unit, const Execution& execution) {
  if (execution.backend == Backend::reference) return {};
  const std::string_view target = simd::choose_target(execution.simd_target);
  const char* obstacle =
      target.empty() ? "this processor has no instruction set that the kernels use" : simd::obstacle(unit);
  if (obstacle == nullptr) return target;
  if (execution.backend == Backend::simd)
    fail("no SIMD kernel takes this unit: ", obstacle, "; use the back end auto or reference");
  return {};
}

}  // namespace

Report run_on_cpu(const Problem& problem, const Execution& execution, const MutableMatrixView& d) {
  const std::string_view target = choose_path(problem.inputs.unit, execution);
  Report report{target.empty() ? Backend::reference : Backend::simd, std::string(target)};
  if (problem.shape.size() == 0) return report;

  // A thread is worth starting for about 100 microseconds of work. Reading an element costs some 16 fast
  // products.
  const Uint128 products = static_cast<Uint128>(problem.shape.size()) * std::max<Index>(problem.k, 1);
  const Uint128 reads = products / std::min({problem.shape.rows, problem.shape.columns, problem.k + 1});
  const Uint128 shares = target.empty() ? products / 4'000 : (products + 16 * reads) / 1'500'000;
  const int limit = shares < 2 ? 1 : execution.threads > 0 ? execution.threads : available_cores();
  const auto wanted = static_cast<int>(std::clamp<Uint128>(shares, 1, limit));
  const Tiling tiling(problem.shape, wanted,
                      problem.plan.size() > 2 && problem.k / std::ssize(problem.plan) <= 256);
  report.threads = static_cast<int>(std::min<Index>(wanted, tiling.count()));

  Meter meter;
  std::atomic<Index> next = 0;
  std::atomic<Index> reference_blocks = 0;
  const Index handful = std::max<Index>(1, tiling.count() / (Index{64} * report.threads));
  const auto work = [&] {
    const auto engine = target.empty() ? make_reference_engine(problem.inputs, meter)
                                       : simd::make_engine(target, problem.inputs, tiling.tile(), meter);
    TileRunner runner(problem, *engine);
    for (Index first = next.fetch_add(handful); first < tiling.count(); first = next.fetch_add(handful)) {
      tiling.for_each(first, first + handful, [&](const Position& origin, const Shape& shape) {
        runner.run(origin, d.slice(origin, shape));
      });
    }
    reference_blocks += engine->reference_blocks();
  };
  const bool worth_watching = shares > 100;
  run_workers(report.threads, std::cref(work), meter, static_cast<Index>(products),
              worth_watching ? execution.progress : nullptr);
  report.reference_blocks = reference_blocks;
  return report;
}

}  // namespace tcnum::detail
