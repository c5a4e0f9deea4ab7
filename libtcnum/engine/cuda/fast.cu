// A fused block in one double-precision multiply-add for each product.
//
// The sum starts from a base whose last place is the block's quantum, 2^(E - F). A multiply-add rounded down
// then adds exactly floor(a b), in quanta. The unit wants a b cut toward zero. So every a, and c, is nudged a
// hair away from zero: that changes no positive term's floor, and puts every negative term's floor exactly
// one quantum below its cut. The sum starts one quantum higher for each negative term.
//
// While the FP64 units sum one block, the integer units look ahead: they find the next one's largest tag, two
// products at a time, and count its negative products from masks of signs. Infinities and NaNs run through
// the doubles as they run through the unit.
#include "engine/cuda/fast.hpp"
#include "engine/cuda/operands.cuh"
#include "engine/cuda/staging.cuh"
#include "reference/datapath.hpp"

namespace tcnum::detail::cuda {
namespace {

/// An operand's half of a product's tag. That of a zero makes the sum negative.
constexpr unsigned half_tag(int tag) { return (tag_word(tag) - tag_word(0) / 2) >> 16; }
constexpr unsigned half_tag_of_zero = 0xC000;

__device__ unsigned high_word(double x) { return static_cast<unsigned>(__double2hiint(x)); }

__device__ double from_words(unsigned high, unsigned low) {
  return __hiloint2double(static_cast<int>(high), static_cast<int>(low));
}

// Packing.

struct Element {
  Number value;
  int tag;
};

__device__ Code load_dense_a(const DeviceInputs& inputs, const Position& at) {
  if (!inputs.a_index) return load(inputs.a, at);
  const int stored_in_group = inputs.sparse_group / 2;
  const Index first = at.column / 2 & -stored_in_group;
  for (Position stored{at.batch, at.row, first}; stored.column < first + stored_in_group; ++stored.column) {
    if (stored_k(inputs, stored, -1) == at.column) return load(inputs.a, stored);
  }
  return 0;
}

/// An operand times its scale.
__device__ Element read_element(const PackJob& job, Index batch, Index line, Index k) {
  const DeviceInputs& inputs = job.inputs;
  const Model& model = inputs.unit.model;
  const Format& format = job.is_a ? model.a : model.b;
  const Code code = k >= job.pass.end() ? 0
                    : job.is_a          ? load_dense_a(inputs, {batch, line, k})
                                        : load(inputs.b, {batch, k, line});
  const Number value = flushed(unpack(format, code), format, model.multiplication.operand_subnormals);
  if (!model.scaling) return {value, tag(value, format)};

  const Index block = k / model.scaling->block;
  const Position at = job.is_a ? Position{batch, line, block} : Position{batch, block, line};
  const bool is_padding = block * model.scaling->block >= job.pass.end();
  const Number scale =
      unpack(model.scaling->format, load_scale(job.is_a ? *inputs.a_scale : *inputs.b_scale, at, is_padding));
  return {multiply(value, scale), tag(value, format) + tag(scale, model.scaling->format)};
}

__device__ double packed_value(const Number& x, bool nudged) {
  if (!x.is_finite()) return from_words((x.negative ? sign_bit : 0) | exponent_field, x.is_nan() ? 1 : 0);
  if (x.is_zero()) return 0;
  const auto significand = static_cast<double>(static_cast<std::uint64_t>(x.significand));
  const unsigned high = high_word(significand) + static_cast<unsigned>(x.exponent) * exponent_unit;
  return from_words((x.negative ? sign_bit : 0) | high,
                    static_cast<unsigned>(__double2loint(significand)) | (nudged ? 1 : 0));
}

__device__ void pack_chunk(const PackJob& job, Index batch, int chunk, int line) {
  const int per_block = job.rule.chunks_per_block;
  const int lane = line % panel_lines;
  Panel& ahead = *job.packed.at(batch, chunk, line / panel_lines);
  Panel& panel = *job.packed.at(batch, chunk + per_block, line / panel_lines);

  const Slab& slab = job.slab;
  const bool in_slab = line < (job.is_a ? slab.shape.rows : slab.shape.columns);
  const Index operand_line = (job.is_a ? slab.origin.row : slab.origin.column) + line;
  const int first_place = chunk % per_block * chunk_k;
  const Index first_k = job.pass.segment.begin + job.pass.offset +
                        Index{chunk / per_block} * job.inputs.block_span + first_place;

  unsigned tags = 0;
  unsigned signs = 0;
#pragma unroll 1
  for (int i = 0; i < chunk_k; ++i) {
    const bool is_real = in_slab && first_place + i < job.inputs.block_span;
    const Element element =
        is_real ? read_element(job, slab.origin.batch + batch, operand_line, first_k + i) : Element{};
    const bool is_term = element.value.significand != 0;
    panel.values[i][lane] = packed_value(element.value, job.is_a);
    tags = tags >> 16 | (is_term ? half_tag(element.tag) : half_tag_of_zero) << 16;
    if (i % 2 == 1) ahead.tags[i / 2][lane] = tags;
    if (is_term) signs |= 1U << (element.value.negative == job.is_a ? i : chunk_k + i);
  }
  ahead.signs[lane] = signs;
}

// Multiplying.

[[maybe_unused]] constexpr int tiles_per_multiprocessor = 4;

/// One output's chain. Between blocks its sum is the accumulator.
class Chain {
 public:
  __device__ void start(const FastRule& rule, double c) {
    sum_ = __dadd_rn(c, 0.0);  // -0 would count as a negative term.
    tag_addend(rule);
    forget_block(rule);
  }

  __device__ void meet_tags(unsigned a, unsigned b) { tags_ = __viaddmax_s16x2(a, b, tags_); }
  __device__ void meet_signs(unsigned a, unsigned b) { negatives_ += __popc(a & b); }
  __device__ void meet_values(double a, double b) { sum_ = __fma_rd(a, b, sum_); }

  /// Makes the accumulator the first term of the block whose tags and signs were met.
  __device__ void open_block(const FastRule& rule) {
    const int top =
        __vimax3_s32(static_cast<int>(tags_), static_cast<int>(tags_ << 16), static_cast<int>(addend_tag_));
    const unsigned base = (static_cast<unsigned>(top) & exponent_field) + rule.base_offset;
    sum_ = __fma_rd(sum_, 1 + 0x1p-52, from_words(base, negatives_ + (high_word(sum_) >> 31)));
    forget_block(rule);
  }

  /// Leaves the block's exact sum, and returns its exponent as a tag's word.
  __device__ unsigned take_off_base() {
    // The sum is still in the base's binade, which saves keeping the base. Any finite one suits an infinity.
    const unsigned base =
        __viaddmin_u32(high_word(sum_) & exponent_field, exponent_unit / 2, high_word_of_power(f64.bias));
    sum_ = __dsub_rn(sum_, from_words(base, 0));
    addend_tag_ = (high_word(sum_) & exponent_field) - exponent_unit;
    return addend_tag_;
  }

  /// Rounds a zero, or a sum in the normal range, toward zero.
  __device__ void cut(const FastRule& rule) {
    sum_ = std::bit_cast<double>(std::bit_cast<Code>(sum_) & ~Code{0}
                                                                 << (f64.fraction_bits - rule.fraction_bits));
  }

  /// Rounds any sum, by adding and taking off a power of two whose last place is the result's. Too large a
  /// result is left for overflow().
  template <bool truncates>
  __device__ void round(const FastRule& rule) {
    const int lift = f64.fraction_bits - rule.fraction_bits;
    const int power = __viaddmax_s32(static_cast<int>(high_word(sum_) & exponent_field),
                                     lift * static_cast<int>(exponent_unit),
                                     static_cast<int>(high_word_of_power(rule.least_exponent + lift)));
    const double shift = from_words(static_cast<unsigned>(power) | (high_word(sum_) & sign_bit), 0);
    sum_ = __dsub_rn(truncates ? __dadd_rz(sum_, shift) : __dadd_rn(sum_, shift), shift);
    tag_addend(rule);
  }

  __device__ void overflow(const FastRule& rule) {
    if (is_too_large(rule)) sum_ = from_words((high_word(sum_) & sign_bit) | exponent_field, 0);
  }

  __device__ void finish(const FastRule& rule, double& value, std::uint8_t& mark) const {
    const bool is_finite = fabs(sum_) <= rule.largest;
    const bool known = is_finite ? sum_ != 0 || rule.knows_zeros : rule.knows_specials;
    mark = known ? 0 : 1;
    if (known) value = is_finite || is_too_large(rule) ? sum_ : rule.nan;
  }

 private:
  __device__ bool is_too_large(const FastRule& rule) const { return fabs(sum_) > rule.largest; }

  __device__ void tag_addend(const FastRule& rule) {
    addend_tag_ =
        __viaddmax_u32(high_word(sum_) & exponent_field, 0 - exponent_unit, tag_word(rule.least_addend_tag));
  }

  __device__ void forget_block(const FastRule& rule) {
    tags_ = tag_word(rule.exponent_floor) | tag_word(rule.exponent_floor) >> 16;
    negatives_ = 0;
  }

  double sum_;
  // Of the next block.
  unsigned addend_tag_;
  unsigned tags_;  ///< The largest so far, for even and for odd k.
  unsigned negatives_;
};

/// One thread's outputs.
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

  /// Meets a chunk's tags and signs, and if asked its values.
  template <bool with_values>
  __device__ void meet(const Stage& stage) {
    const Panel& a = stage.a[a_panel_];
    const Panel& b = stage.b[b_panel_];
    for_each_in_panels(
        [&](Chain& chain, unsigned i, unsigned j) { chain.meet_signs(a.signs[i], b.signs[j]); });
#pragma unroll
    for (int k = 0; k < chunk_k; ++k) {
      for_each_in_panels([&](Chain& chain, unsigned i, unsigned j) {
        if (with_values) chain.meet_values(a.values[k][i], b.values[k][j]);
        if (k % 2 == 0) chain.meet_tags(a.tags[k / 2][i], b.tags[k / 2][j]);
      });
    }
  }

  __device__ void open_block(const FastRule& rule) {
    for_each([&](Chain& chain) { chain.open_block(rule); });
  }

  template <bool truncates>
  __device__ void close_block(const FastRule& rule) {
    // A zero's word counts for neither: it is large if unsigned, and negative if signed.
    unsigned least = ~0U;
    int greatest = 0;
    for_each([&](Chain& chain) {
      const unsigned word = chain.take_off_base();
      least = std::min(least, word);
      greatest = std::max(greatest, static_cast<int>(word));
    });
    const bool may_overflow = greatest >= static_cast<int>(tag_word(rule.greatest_exponent));
    if (truncates && !may_overflow &&
        least >= tag_word(std::max(rule.least_exponent, rule.least_addend_tag))) {
      for_each([&](Chain& chain) { chain.cut(rule); });
      return;
    }
    for_each([&](Chain& chain) { chain.round<truncates>(rule); });
    if (may_overflow) for_each([&](Chain& chain) { chain.overflow(rule); });
  }

 private:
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

  template <class Action>
  __device__ void for_each(Action action) {
    for_each_in_panels([&](Chain& chain, unsigned /*i*/, unsigned /*j*/) { action(chain); });
  }

  unsigned a_panel_;
  unsigned b_panel_;
  unsigned first_row_;
  unsigned first_column_;
  Chain chains_[patch_rows][patch_columns];
};

template <bool truncates>
__device__ void run_tile(const FastJob& job) {
  const FastRule& rule = job.rule;
  const unsigned tiles_across = job.b.panels_per_chunk / panels_across;
  const unsigned tiles_down = job.a.panels_per_chunk / panels_down;
  const Index batch = blockIdx.x / tiles_across / tiles_down;
  const Index down = blockIdx.x / tiles_across % tiles_down;
  const Index across = blockIdx.x % tiles_across;

  __shared__ Stage stages[stage_count];
  ChunkLoader loader(stages, job, job.a.at(batch, 0, down * panels_down),
                     job.b.at(batch, 0, across * panels_across));
  Patch patch(threadIdx.x);
  // In the slab, or -1 beyond its edges.
  const auto index_of = [&](unsigned i, unsigned j) {
    const Index row = down * tile_rows + i;
    const Index column = across * tile_columns + j;
    return row < job.shape.rows && column < job.shape.columns
               ? (batch * job.shape.rows + row) * job.shape.columns + column
               : -1;
  };

  patch.for_each_output([&](Chain& chain, unsigned i, unsigned j) {
    const Index n = index_of(i, j);
    chain.start(rule, n >= 0 ? job.values[n] : 0);
  });
#pragma unroll 1
  for (int chunk = 0; chunk < rule.chunks_per_block; ++chunk) patch.meet<false>(loader.next());
  for (int block = 0; block < job.blocks; ++block) {
    // The first chunk stands apart so that its tags and counts start from constants, and not from registers
    // to reset.
    const Stage& first = loader.next();
    patch.open_block(rule);
    patch.meet<true>(first);
#pragma unroll 1
    for (int chunk = 1; chunk < rule.chunks_per_block; ++chunk) patch.meet<true>(loader.next());
    patch.close_block<truncates>(rule);
  }
  patch.for_each_output([&](Chain& chain, unsigned i, unsigned j) {
    const Index n = index_of(i, j);
    if (n >= 0) chain.finish(rule, job.values[n], job.marks[n]);
  });
}

}  // namespace

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_pack(const __grid_constant__ PackJob job) {
  if (thread_index() >= job.threads()) return;
  const auto n = static_cast<unsigned>(thread_index());
  const unsigned lines = job.packed.panels_per_chunk * panel_lines;
  const unsigned chunks = job.pass.blocks * job.rule.chunks_per_block;
  pack_chunk(job, n / lines / chunks, static_cast<int>(n / lines % chunks), static_cast<int>(n % lines));
}

extern "C" __global__ void __launch_bounds__(tile_threads, tiles_per_multiprocessor)
    tcnum_fast_truncating(const __grid_constant__ FastJob job) {
  run_tile<true>(job);
}

extern "C" __global__ void __launch_bounds__(tile_threads, tiles_per_multiprocessor)
    tcnum_fast_rounding(const __grid_constant__ FastJob job) {
  run_tile<false>(job);
}

}  // namespace tcnum::detail::cuda
