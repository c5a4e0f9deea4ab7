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
      : bytes_(view.format.bytes()) {
    // Neighbouring threads read neighbouring memory.
    const bool runs_along = view.strides.column == 1;
    line_ = static_cast<int>(runs_along ? threadIdx.x / ThinJob::chunks : threadIdx.x % lines);
    chunk_ = static_cast<int>(runs_along ? threadIdx.x % ThinJob::chunks : threadIdx.x / lines);
    exists_ = threadIdx.x < lines * ThinJob::chunks && line_ < count;
    const ChunkPlaces places(job.rule, job.pass, chunk_);
    const int stretch = ThinJob::chunks / job.rule.chunks_per_group * job.rule.group_span;
    from_ = static_cast<const std::byte*>(view.data) +
            bytes_ * offset_of(view.strides, {first.batch, first.row + line_, places.first});
    stride_ = bytes_ * places.step * view.strides.column;
    stretch_stride_ = Index{bytes_} * stretch * view.strides.column;
    count_ = places.count;
    left_ = static_cast<int>(
        divide_up(std::clamp<Index>(job.pass.end() - places.first, 0, 1 << 30), places.step));
    stretch_places_ = stretch / places.step;
  }

  /// Starts reading the next stretch.
  __device__ void fetch() {
    if (!exists_) return;
    bytes_ == 2   ? fetch_words<std::uint16_t>()
    : bytes_ == 1 ? fetch_words<std::uint8_t>()
                  : fetch_words<std::uint32_t>();
    from_ += stretch_stride_;
    left_ -= stretch_places_;
  }

  __device__ void decode_into(DecodedLine (&to)[lines], const FloatDecoder& format) const {
    if (!exists_) return;
    std::uint32_t largest = 0;
    for (const std::uint32_t code : codes_) largest = std::max(largest, code & format.magnitude);
    if (largest <= format.largest && !format.negative_zero_is_nan)
      return write(to[line_], [&](auto code) { return decode_finite(format, code); });
    write(to[line_], [&](auto code) { return decode(format, code); });
  }

 private:
  template <class Decode>
  __device__ void write(DecodedLine& line, Decode element_of) const {
#pragma unroll
    for (int i = 0; i < chunk_k; i += 2) {
      const Element<float> even = element_of(codes_[i]);
      const Element<float> odd = element_of(codes_[i + 1]);
      line.values[chunk_ * chunk_k + i] = even.value;
      line.values[chunk_ * chunk_k + i + 1] = odd.value;
      line.tags[chunk_ * (chunk_k / 2) + i / 2] = even.tag + (odd.tag << 16);
    }
  }

  template <class Word>
  __device__ void fetch_words() {
    const int count = std::min(count_, left_);
    const std::byte* from = from_;
#pragma unroll
    for (int i = 0; i < chunk_k; ++i, from += stride_)
      codes_[i] = i < count ? __ldg(reinterpret_cast<const Word*>(from)) : 0;
  }

  int bytes_;
  int line_;
  int chunk_;
  bool exists_;
  const std::byte* from_;
  Index stride_;  ///< In bytes, between places.
  Index stretch_stride_;
  int count_;  ///< Of the chunk's places that are products.
  int left_;   ///< The places from the chunk's first to the end of k.
  int stretch_places_;
  std::uint32_t codes_[chunk_k] = {};
};

/// The length is a constant, so that a lone warp can overlap the group's loads.
template <int length, class Chain>
__device__ void run_group(Chain& chain, const FastRule& rule, const DecodedLine& a, const DecodedLine& b,
                          int group, Doubt& doubt) {
  chain.forget_tags(rule);
#pragma unroll
  for (int i = 0; i < length / 2; ++i)
    chain.meet_tags(a.tags[group * (length / 2) + i], b.tags[group * (length / 2) + i]);
  chain.open(rule, doubt);
#pragma unroll
  for (int i = 0; i < length; ++i) {
    chain.meet_values(a.values[group * length + i], b.values[group * length + i]);
    chain.estimate(a.values[group * length + i], b.values[group * length + i]);
  }
}

template <class Chain, int chunks_per_group>
__device__ void run_thin(const ThinJob& job, DecodedLine (&a)[ThinJob::rows],
                         DecodedLine (&b)[ThinJob::columns]) {
  const FastRule& rule = job.rule;
  const auto [origin, shape] = job.slab;
  const auto tiles = static_cast<unsigned>(divide_up(shape.columns, ThinJob::columns));
  const Index batch = blockIdx.x / tiles;
  const Index first_column = blockIdx.x % tiles * ThinJob::columns;
  // A warp is 4 rows by 8 columns, so that it reads few lines of shared memory.
  const unsigned row = threadIdx.x / (4 * ThinJob::columns) * 4 + threadIdx.x % 4;
  const unsigned column = threadIdx.x / 4 % ThinJob::columns;
  const Position place{batch, row, first_column + column};

  ChunkReader<ThinJob::rows> a_reader(job, job.a, {origin.batch + batch, origin.row, 0}, shape.rows);
  ChunkReader<ThinJob::columns> b_reader(
      job, job.b, {(origin.batch + batch) / job.batches_per_b, origin.column + first_column, 0},
      shape.columns - first_column);

  const bool promotes = job.pass.promoted_blocks > 0;
  Doubt doubt;
  auto total = load_value<float>(job, place);
  Chain chain;
  chain.start(rule, promotes ? 0 : total, doubt);
  a_reader.fetch();
  b_reader.fetch();
  constexpr int groups_per_stretch = ThinJob::chunks / chunks_per_group;
  const int groups = Chain::method == FastMethod::staged ? rule.groups : 1;
  int until_promotion = job.pass.promoted_blocks * groups;
  for (int left = job.pass.blocks * groups; left > 0; left -= groups_per_stretch) {
    a_reader.decode_into(a, job.a_decoder);
    b_reader.decode_into(b, job.b_decoder);
    __syncthreads();
    a_reader.fetch();
    b_reader.fetch();
    const int count = is_in(shape, place) ? std::min(left, +groups_per_stretch) : 0;
    for (int group = 0; group < count; ++group) {
      run_group<chunks_per_group * chunk_k>(chain, rule, a[row], b[column], group, doubt);
      Chain::close(rule, ((group + 1) & (groups - 1)) == 0, doubt, [&](auto action) { action(chain); });
      if (--until_promotion != 0) continue;
      until_promotion = job.pass.promoted_blocks * groups;
      total += chain.value();
      chain.start(rule, 0, doubt);
    }
    __syncthreads();
  }
  store_value(job, place, promotes ? total + chain.value() : chain.value(), doubt.is_raised());
}

template <class Chain>
__device__ void run_thin(const ThinJob& job) {
  __shared__ DecodedLine a[ThinJob::rows];
  __shared__ DecodedLine b[ThinJob::columns];
  if (Chain::method == FastMethod::staged || job.rule.chunks_per_group == 1)
    return run_thin<Chain, 1>(job, a, b);
  job.rule.chunks_per_group == 2 ? run_thin<Chain, 2>(job, a, b) : run_thin<Chain, 4>(job, a, b);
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
