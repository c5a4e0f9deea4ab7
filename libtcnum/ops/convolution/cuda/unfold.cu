// What Unfolder does on the CPU, and the way back.
#include "engine/cuda/operands.cuh"
#include "ops/convolution/cuda/unfold.hpp"

namespace tcnum::detail::cuda {

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_unfold(const __grid_constant__ UnfoldJob job) {
  const Slab filters{{}, job.a.shape};
  const Slab images{{}, job.b.shape};
  const Index n = thread_index();
  if (n < filters.size()) {
    const Position at = filters.place(n);
    const auto [channel, tap] = job.terms[at.column];
    store(job.a, at, channel < job.w.shape.rows ? load(job.w, {at.row, channel, tap}) : 0);
  } else if (n - filters.size() < images.size()) {
    const Position at = images.place(n - filters.size());
    const auto [channel, tap] = job.terms[at.row];
    Position from = job.places.at(channel, at.column);
    from.column = job.windows.place(job.windows.corner(from.column), job.windows.reach(tap));
    store(job.b, at, channel < job.w.shape.rows && from.column >= 0 ? load(job.x, from) : 0);
  }
}

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_scatter(const __grid_constant__ ScatterJob job) {
  const Slab all{{}, job.d.shape};
  if (thread_index() >= all.size()) return;
  const Position at = all.place(thread_index());
  store(job.y, job.places.at(at.row, at.column), load(job.d, at));
}

}  // namespace tcnum::detail::cuda
