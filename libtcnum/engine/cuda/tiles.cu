// The fast kernels. A thread block takes a tile of outputs through a packed pass, on one kind of chain.
#include "engine/cuda/chain_job.cuh"
#include "engine/cuda/double_chain.cuh"
#include "engine/cuda/float_chain.cuh"
#include "engine/cuda/staging.cuh"

namespace tcnum::detail::cuda {
namespace {

/// One thread's outputs.
template <class Chain>
class Patch {
 public:
  /// A warp is 4 threads down and 8 across. Neighbouring lanes share a row or a column, which halves the cost
  /// of their loads from shared memory.
  __device__ explicit Patch(unsigned thread) {
    const unsigned lane = thread % 32;
    const unsigned warp_row = thread / 32 / panels_across * 4 * patch_rows;
    a_panel_ = warp_row / panel_lines;
    b_panel_ = thread / 32 % panels_across;
    first_row_ = warp_row % panel_lines + 4 * ((lane & 1) | (lane >> 1 & 2));
    first_column_ = patch_columns * ((lane >> 1 & 1) | (lane >> 2 & 6));
  }

  /// Calls `action(chain, row, column)`, with the places in the tile.
  template <class Action>
  __device__ void for_each_output(Action action) {
    for_each_in_panels([&](Chain& chain, unsigned i, unsigned j) {
      action(chain, a_panel_ * panel_lines + i, b_panel_ * panel_lines + j);
    });
  }

  /// Meets a stage's tags and signs, and if asked its values.
  template <bool with_values>
  __device__ void meet(const Stage<Chain>& stage, const FastRule& rule) {
    if constexpr (Chain::method <= FastMethod::floats) {
      for_each_in_panels([&](Chain& chain, unsigned i, unsigned j) {
        constexpr int last = Stage<Chain>::chunks - 1;
        chain.meet_signs(stage.a[0][a_panel_].signs[i] | stage.a[last][a_panel_].signs[i],
                         stage.b[0][b_panel_].signs[j] | stage.b[last][b_panel_].signs[j]);
      });
    }
#pragma unroll
    for (int k = 0; k < Stage<Chain>::chunks * chunk_k; ++k) {
      const auto& a = stage.a[k / chunk_k][a_panel_];
      const auto& b = stage.b[k / chunk_k][b_panel_];
      const int place = k % chunk_k;
      for_each_in_panels([&](Chain& chain, unsigned i, unsigned j) {
        if (with_values) chain.meet_values(a.values[place][i], b.values[place][j]);
        if (k % 2 == 0) chain.meet_tags(a.tags[place / 2][i], b.tags[place / 2][j]);
      });
    }
    if constexpr (with_values && Chain::method > FastMethod::floats)
      estimate(stage.a[0][a_panel_], stage.b[0][b_panel_], rule);
  }

  template <class Action>
  __device__ void for_each(Action action) {
    for_each_in_panels([&](Chain& chain, unsigned /*i*/, unsigned /*j*/) { action(chain); });
  }

 private:
  __device__ void estimate(const Panel<float>& a, const Panel<float>& b, const FastRule& rule) {
    unsigned is_needed = Chain::method == FastMethod::integers && rule.least_wrapped == 0 ? 1 : 0;
    for_each_in_panels(
        [&](Chain& /*chain*/, unsigned i, unsigned j) { is_needed |= a.signs[i] | b.signs[j]; });
    if (is_needed == 0) return;
#pragma unroll 2
    for (int k = 0; k < chunk_k; ++k)
      for_each_in_panels(
          [&](Chain& chain, unsigned i, unsigned j) { chain.estimate(a.values[k][i], b.values[k][j]); });
  }

  /// A thread's rows come in fours, so that a warp's loads meet no bank twice.
  template <class Action>
  __device__ void for_each_in_panels(Action action) {
#pragma unroll
    for (unsigned i = 0; i < patch_rows; ++i) {
#pragma unroll
      for (unsigned j = 0; j < patch_columns; ++j)
        action(chains_[i][j], first_row_ + i % 4 + i / 4 * 16, first_column_ + j);
    }
  }

  unsigned a_panel_;
  unsigned b_panel_;
  unsigned first_row_;
  unsigned first_column_;
  Chain chains_[patch_rows][patch_columns];
};

template <class Chain>
__device__ void run_tile(const TileJob& job) {
  using Value = typename Chain::Value;
  const FastRule& rule = job.rule;
  const unsigned tiles_across = job.b.panels_per_chunk / panels_across;
  const unsigned tiles_down = job.a.panels_per_chunk / panels_down;
  const unsigned batch = blockIdx.x / tiles_across / tiles_down;
  const unsigned down = blockIdx.x / tiles_across % tiles_down;
  const unsigned across = blockIdx.x % tiles_across;
  const auto place_of = [&](unsigned i, unsigned j) {
    return Position{batch, down * tile_rows + i, across * tile_columns + j};
  };

  __shared__ Stage<Chain> stages[stage_count];
  // Promoted sums would crowd the registers. Each thread has its own.
  __shared__ float totals[patch_rows * patch_columns][tile_threads];
  ChunkLoader<Chain> loader(stages, job, job.a.at<Value>(batch, 0, down * panels_down),
                            job.b.at<Value>(batch, 0, across * panels_across));
  Patch<Chain> patch(threadIdx.x);
  const bool promotes = job.pass.promoted_blocks > 0;
  const int stages_per_group = rule.chunks_per_group / Stage<Chain>::chunks;
  Doubt doubt;

  int n = 0;
  patch.for_each_output([&](Chain& chain, unsigned i, unsigned j) {
    const auto value = load_value<Value>(job, place_of(i, j));
    totals[n++][threadIdx.x] = static_cast<float>(value);
    chain.start(rule, promotes ? 0 : value, doubt);
    chain.forget_tags(rule);
  });
#pragma unroll 1
  for (int stage = 0; stage < stages_per_group; ++stage) patch.template meet<false>(loader.next(), rule);
  int until_promotion = job.pass.promoted_blocks;
  for (int block = 0; block < job.pass.blocks; ++block) {
    const int groups = Chain::method == FastMethod::staged ? rule.groups : 1;
#pragma unroll 1
    for (int group = 1; group <= groups; ++group) {
      // The first stage stands apart so that its tags and counts start from constants, and not from registers
      // to reset.
      const Stage<Chain>& first = loader.next();
      patch.for_each([&](Chain& chain) {
        chain.open(rule, doubt);
        chain.forget_tags(rule);
      });
      patch.template meet<true>(first, rule);
#pragma unroll 1
      for (int stage = 1; stage < stages_per_group; ++stage) patch.template meet<true>(loader.next(), rule);
      Chain::close(rule, group == groups, doubt, [&](auto action) { patch.for_each(action); });
    }
    if (--until_promotion != 0) continue;
    until_promotion = job.pass.promoted_blocks;
    n = 0;
    patch.for_each([&](Chain& chain) {
      totals[n++][threadIdx.x] += static_cast<float>(chain.value());
      chain.start(rule, 0, doubt);
    });
  }
  n = 0;
  patch.for_each_output([&](Chain& chain, unsigned i, unsigned j) {
    // The last chain may be short. An empty one can change only the sign of a zero.
    const float total = totals[n++][threadIdx.x] + static_cast<float>(chain.value());
    store_value<Value>(job, place_of(i, j), promotes ? total : chain.value(), doubt.is_raised());
  });
}

}  // namespace

// The second bound is the tiles that share a multiprocessor, and so limits a thread's registers.

extern "C" __global__ void __launch_bounds__(tile_threads, 4)
    tcnum_tiles_doubles(const __grid_constant__ TileJob job) {
  run_tile<DoubleChain<true>>(job);
}

extern "C" __global__ void __launch_bounds__(tile_threads, 4)
    tcnum_tiles_doubles_to_nearest(const __grid_constant__ TileJob job) {
  run_tile<DoubleChain<false>>(job);
}

extern "C" __global__ void __launch_bounds__(tile_threads, 4)
    tcnum_tiles_floats(const __grid_constant__ TileJob job) {
  run_tile<FloatChain>(job);
}

extern "C" __global__ void __launch_bounds__(tile_threads, 4)
    tcnum_tiles_integers(const __grid_constant__ TileJob job) {
  run_tile<IntegerChain>(job);
}

extern "C" __global__ void __launch_bounds__(tile_threads, 3)
    tcnum_tiles_staged(const __grid_constant__ TileJob job) {
  run_tile<StagedChain>(job);
}

}  // namespace tcnum::detail::cuda
