// Brings a tile's panels into shared memory ahead of their use.
#pragma once

#ifdef __CUDACC__
#include <cuda_pipeline_primitives.h>
#endif

#include "engine/cuda/fast.hpp"

namespace tcnum::detail::cuda {

/// One chunk of a tile.
template <class Value>
struct Stage {
  Panel<Value> a[panels_down];
  Panel<Value> b[panels_across];
};

inline constexpr int stage_count = 3;

/// Every thread of the block makes one, and calls next() as often as the others.
template <class Value>
class ChunkLoader {
 public:
  __device__ ChunkLoader(Stage<Value>* stages, const TileJob& job, const Panel<Value>* a,
                         const Panel<Value>* b)
      : stages_(stages), job_(job), a_(own_part(a)), b_(own_part(b)), unfetched_(job.a.chunks) {
    for (int stage = 0; stage < stage_count - 1; ++stage) fetch(stages_[stage]);
  }

  /// The next chunk, valid until the next call.
  __device__ const Stage<Value>& next() {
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

  __device__ void fetch(Stage<Value>& stage) {
    if (unfetched_-- > 0) {
      start_copy(stage.a, a_);
      start_copy(stage.b, b_);
      a_ += job_.a.panels_per_chunk * unsigned{sizeof(Panel<Value>)};
      b_ += job_.b.panels_per_chunk * unsigned{sizeof(Panel<Value>)};
    }
    __pipeline_commit();
  }

  Stage<Value>* stages_;
  const TileJob& job_;
  const char* a_;
  const char* b_;
  int unfetched_;
  int current_ = stage_count - 1;
};

}  // namespace tcnum::detail::cuda
