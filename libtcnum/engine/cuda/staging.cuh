// Brings a tile's panels into shared memory ahead of their use.
#pragma once

#ifdef __CUDACC__
#include <cuda_pipeline_primitives.h>
#endif

#include "engine/cuda/fast.hpp"

namespace tcnum::detail::cuda {

/// What a tile takes at a time.
template <class Chain>
struct Stage {
  static constexpr int chunks = chunks_per_stage(Chain::method);

  Panel<typename Chain::Value> a[chunks][panels_down];
  Panel<typename Chain::Value> b[chunks][panels_across];
};

inline constexpr int stage_count = 3;

/// Every thread of the block makes one, and calls next() as often as the others.
template <class Chain>
class ChunkLoader {
 public:
  using Value = typename Chain::Value;

  __device__ ChunkLoader(Stage<Chain>* stages, const TileJob& job, const Panel<Value>* a,
                         const Panel<Value>* b)
      : stages_(stages), job_(job), a_(own_part(a)), b_(own_part(b)), unfetched_(job.a.chunks) {
    for (int stage = 0; stage < stage_count - 1; ++stage) fetch(stages_[stage]);
  }

  /// The next stage, valid until the next call.
  __device__ const Stage<Chain>& next() {
    __pipeline_wait_prior(stage_count - 2);
    __syncthreads();
    fetch(stages_[current_]);
    current_ = current_ == stage_count - 1 ? 0 : current_ + 1;
    return stages_[current_];
  }

 private:
  /// Each thread copies every tile_threads-th piece.
  static constexpr unsigned piece = 16;

  __device__ static const char* own_part(const Panel<Value>* panels) {
    return reinterpret_cast<const char*>(panels) + threadIdx.x * piece;
  }

  template <int count>
  __device__ static void start_copy(Panel<Value> (&to)[count], const char* from) {
    const unsigned first = threadIdx.x * piece;
#pragma unroll
    for (unsigned offset = 0; offset < sizeof to; offset += tile_threads * piece) {
      if (offset + tile_threads * piece > sizeof to && offset + first >= sizeof to) break;
      __pipeline_memcpy_async(reinterpret_cast<char*>(to) + first + offset, from + offset, piece);
    }
  }

  __device__ void fetch(Stage<Chain>& stage) {
    if (unfetched_ > 0) {
      unfetched_ -= Stage<Chain>::chunks;
#pragma unroll
      for (int chunk = 0; chunk < Stage<Chain>::chunks; ++chunk) {
        start_copy(stage.a[chunk], a_);
        start_copy(stage.b[chunk], b_);
        a_ += job_.a.panels_per_chunk * unsigned{sizeof(Panel<Value>)};
        b_ += job_.b.panels_per_chunk * unsigned{sizeof(Panel<Value>)};
      }
    }
    __pipeline_commit();
  }

  Stage<Chain>* stages_;
  const TileJob& job_;
  const char* a_;
  const char* b_;
  int unfetched_;
  int current_ = stage_count - 1;
};

}  // namespace tcnum::detail::cuda
