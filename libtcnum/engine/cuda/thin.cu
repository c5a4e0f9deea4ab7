// The fast kernels for a few rows, where packing B would take longer than multiplying it. A thread has one
// output. A thread block decodes a stretch of k into shared memory, while the next is on its way.
#include "engine/cuda/chain_job.cuh"
#include "engine/cuda/float_chain.cuh"

namespace tcnum::detail::cuda {
namespace {

/// A stretch of k of one row or column. The padding spreads neighbouring lines over the banks.
struct alignas(16) DecodedLine {
  float values[ThinJob::chunks * chunk_k];
  std::uint32_t tags[ThinJob::chunks * chunk_k / 2];
  std::uint32_t padding[4];
};

/// One thread's share in reading an operand: a chunk of a line, in each stretch.
template <int lines>
class ChunkReader {
 public:
  /// `view` has a row for each line. `first` is the place of the tile's first, and `count` of them exist.
  __device__ ChunkReader(const ThinJob& job, const MatrixView& view, const Position& first, Index count)
      : job_(job), view_(view) {
    // Neighbouring threads read neighbouring memory.
    const bool runs_along = view.strides.column == 1;
    line_ = static_cast<int>(runs_along ? threadIdx.x / ThinJob::chunks : threadIdx.x % lines);
    chunk_ = static_cast<int>(runs_along ? threadIdx.x % ThinJob::chunks : threadIdx.x / lines);
    has_share_ = threadIdx.x < lines * ThinJob::chunks;
    exists_ = has_share_ && line_ < count;
    offset_ = offset_of(view.strides, {first.batch, first.row + line_, 0});
  }

  __device__ void fetch(int first_chunk) {
    if (!exists_) return;
    const ChunkPlaces places(job_.rule, job_.pass, first_chunk + chunk_);
    switch (view_.format.bytes()) {
      case 1: return fetch_words<std::uint8_t>(places);
      case 2: return fetch_words<std::uint16_t>(places);
      default: return fetch_words<std::uint32_t>(places);
    }
  }

  __device__ void decode_into(DecodedLine (&to)[lines], const FloatDecoder& format) const {
    if (!has_share_) return;
#pragma unroll
    for (int i = 0; i < chunk_k; i += 2) {
      const Element<float> even = decode(format, codes_[i]);
      const Element<float> odd = decode(format, codes_[i + 1]);
      const int place = chunk_ * chunk_k + i;
      to[line_].values[place] = even.value;
      to[line_].values[place + 1] = odd.value;
      to[line_].tags[place / 2] = even.tag | odd.tag << 16;
    }
  }

 private:
  template <class Word>
  __device__ void fetch_words(const ChunkPlaces& places) {
    const Word* const first =
        static_cast<const Word*>(view_.data) + offset_ + places.first * view_.strides.column;
    const Index stride = places.step * view_.strides.column;
    const auto left = static_cast<int>(std::clamp<Index>(job_.pass.end() - places.first, 0, 1 << 20));
#pragma unroll
    for (int i = 0; i < chunk_k; ++i)
      codes_[i] = i < places.count && i * places.step < left ? first[i * stride] : 0;
  }

  const ThinJob& job_;
  const MatrixView& view_;
  int line_;
  int chunk_;
  bool has_share_;
  bool exists_;
  Index offset_;
  std::uint32_t codes_[chunk_k] = {};
};

template <class Chain>
__device__ void run_group(Chain& chain, const FastRule& rule, const DecodedLine& a, const DecodedLine& b,
                          int first_chunk, bool& doubt) {
  const int end = first_chunk + rule.chunks_per_group;
  chain.forget_tags(rule);
  for (int chunk = first_chunk; chunk < end; ++chunk) {
#pragma unroll
    for (int i = 0; i < chunk_k / 2; ++i)
      chain.meet_tags(a.tags[chunk * chunk_k / 2 + i], b.tags[chunk * chunk_k / 2 + i]);
  }
  chain.open(rule, doubt);
  for (int chunk = first_chunk; chunk < end; ++chunk) {
#pragma unroll
    for (int i = 0; i < chunk_k; ++i)
      chain.meet_values(a.values[chunk * chunk_k + i], b.values[chunk * chunk_k + i]);
  }
}

template <class Chain>
__device__ void run_thin(const ThinJob& job) {
  const FastRule& rule = job.rule;
  const auto [origin, shape] = job.slab;
  const auto tiles = static_cast<unsigned>(divide_up(shape.columns, ThinJob::columns));
  const Index batch = blockIdx.x / tiles;
  const Index first_column = blockIdx.x % tiles * ThinJob::columns;
  // A warp is 4 rows by 8 columns, so that it reads few lines of shared memory.
  const unsigned row = threadIdx.x / (4 * ThinJob::columns) * 4 + threadIdx.x % 4;
  const unsigned column = threadIdx.x / 4 % ThinJob::columns;
  const Position place{batch, row, first_column + column};

  __shared__ DecodedLine a[ThinJob::rows];
  __shared__ DecodedLine b[ThinJob::columns];
  ChunkReader<ThinJob::rows> a_reader(job, job.a, {origin.batch + batch, origin.row, 0}, shape.rows);
  ChunkReader<ThinJob::columns> b_reader(
      job, job.b, {(origin.batch + batch) / job.batches_per_b, origin.column + first_column, 0},
      shape.columns - first_column);

  const bool promotes = job.pass.promoted_blocks > 0;
  bool doubt = false;
  auto total = load_value<float>(job, place);
  Chain chain;
  chain.start(rule, promotes ? 0 : total, doubt);
  a_reader.fetch(0);
  b_reader.fetch(0);
  const int blocks_per_stretch = ThinJob::chunks / rule.chunks_per_block();
  for (int first = 0; first < job.pass.blocks; first += blocks_per_stretch) {
    a_reader.decode_into(a, job.a_decoder);
    b_reader.decode_into(b, job.b_decoder);
    __syncthreads();
    a_reader.fetch((first + blocks_per_stretch) * rule.chunks_per_block());
    b_reader.fetch((first + blocks_per_stretch) * rule.chunks_per_block());
    const int end = row < shape.rows ? std::min(first + blocks_per_stretch, job.pass.blocks) : 0;
    for (int block = first, chunk = 0; block < end; ++block) {
      for (int group = 1; group <= rule.groups; ++group, chunk += rule.chunks_per_group) {
        run_group(chain, rule, a[row], b[column], chunk, doubt);
        Chain::close(rule, group == rule.groups, doubt, [&](auto action) { action(chain); });
      }
      if (!job.pass.promotes_after(block)) continue;
      total += chain.value();
      chain.start(rule, 0, doubt);
    }
    __syncthreads();
  }
  store_value(job, place, promotes ? total : chain.value(), doubt);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(ThinJob::threads)
    tcnum_thin_integers(const __grid_constant__ ThinJob job) {
  run_thin<IntegerChain>(job);
}

extern "C" __global__ void __launch_bounds__(ThinJob::threads)
    tcnum_thin_staged(const __grid_constant__ ThinJob job) {
  run_thin<StagedChain>(job);
}

}  // namespace tcnum::detail::cuda
