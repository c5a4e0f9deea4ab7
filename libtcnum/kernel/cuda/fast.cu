// A fused block in one double-precision multiply-add for each product.
//
// The sum starts from a base whose last place is the block's quantum, 2^(E - F). A multiply-add rounded down
// then adds exactly floor(a b), in quanta. The unit wants a b cut toward zero. So every a, and c, is nudged a
// hair away from zero: that changes no positive term's floor, and puts every negative term's floor exactly
// one quantum below its cut. The negative terms are counted from masks of signs, and the count is taken off
// the base before the base is taken off the sum.
//
// While the FP64 units sum one block, the integer units find the next one's largest tag, two products at a
// time. Infinities and NaNs run through the doubles as they run through the unit.
#include "kernel/cuda/fast.hpp"
#include "kernel/cuda/operands.cuh"
#include "kernel/cuda/staging.cuh"
#include "reference/datapath.hpp"

namespace tcnum::detail::cuda {
namespace {

// The high word of a double.
constexpr unsigned sign_bit = 0x80000000;
constexpr unsigned exponent_field = 0x7FF00000;
constexpr unsigned exponent_unit = 0x00100000;
constexpr int double_bias = 1023;
constexpr int double_fraction_bits = 52;

constexpr unsigned high_word_of_power(int exponent) {
  return static_cast<unsigned>(exponent + double_bias) * exponent_unit;
}

/// Tags are kept one too small: the same step takes the exponent field of a zero c below every tag.
constexpr unsigned tag_word(int tag) { return high_word_of_power(tag - 1); }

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
  panel.signs[lane] = signs;
}

// Multiplying.

/// The exponent field of the shift that rounds a sum of this exponent.
__device__ int shift_field(const FastRule& rule, int exponent) {
  return static_cast<int>(high_word_of_power(exponent + double_fraction_bits - rule.fraction_bits));
}

/// One output's chain.
class Chain {
 public:
  __device__ void start(const FastRule& rule, double c) {
    sum_ = __dadd_rn(c, 0.0);  // -0 would count as a negative term.
    base_low_ = ~0U;           // It only counts down from here, and no pass is long enough to bring it to 0.
    forget_tags(rule);
  }

  __device__ void meet_tags(unsigned a, unsigned b) { tags_ = __viaddmax_s16x2(a, b, tags_); }
  __device__ void meet_values(double a, double b) { sum_ = __fma_rd(a, b, sum_); }
  __device__ void meet_signs(unsigned a, unsigned b) { base_low_ -= __popc(a & b); }

  /// Between blocks the sum is the accumulator. This makes it the first term of the block whose tags were
  /// met.
  __device__ void open_block(const FastRule& rule) {
    const unsigned c = high_word(sum_);
    const unsigned c_tag =
        __viaddmax_u32(c & exponent_field, 0 - exponent_unit, tag_word(rule.least_addend_tag));
    const int top =
        __vimax3_s32(static_cast<int>(tags_), static_cast<int>(tags_ << 16), static_cast<int>(c_tag));
    // Anywhere near the middle of its binade will do for the base, so the low half of `top` may stay.
    base_high_ = static_cast<unsigned>(top) +
                 (double_fraction_bits + 1 - rule.alignment_bits) * exponent_unit + exponent_unit / 2;
    sum_ = __fma_rd(sum_, 1 + 0x1p-52, from_words(base_high_, base_low_));
    base_low_ -= c >> 31;
    forget_tags(rule);
  }

  /// Rounds the sum by adding and taking off a shift whose last place is the result's, and returns that
  /// shift's exponent field. Too large a result is left for overflow().
  template <bool truncates>
  __device__ int close_block(const FastRule& rule) {
    const double sum = __dsub_rn(sum_, from_words(base_high_, base_low_));
    const int power = __viaddmax_s32(static_cast<int>(high_word(sum) & exponent_field),
                                     shift_field(rule, -double_bias), shift_field(rule, rule.least_exponent));
    // Only a tie can tell what the low word is, and keeping the base's saves an instruction.
    const double shift =
        from_words(static_cast<unsigned>(power) | (high_word(sum) & sign_bit), truncates ? base_low_ : 0);
    sum_ = __dsub_rn(truncates ? __dadd_rz(sum, shift) : __dadd_rn(sum, shift), shift);
    return power;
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

  __device__ void forget_tags(const FastRule& rule) {
    tags_ = tag_word(rule.exponent_floor) | tag_word(rule.exponent_floor) >> 16;
  }

  double sum_;
  unsigned base_high_;
  unsigned base_low_;
  unsigned tags_;  ///< The largest so far of the next block's, for even and for odd k.
};

/// One thread's outputs.
class Patch {
 public:
  static constexpr int rows = 8;
  static constexpr int columns = 4;

  /// Neighbouring lanes share a row or a column, which halves the cost of their loads from shared memory.
  __device__ explicit Patch(unsigned lane)
      : first_row_(4 * static_cast<int>((lane & 1) | (lane >> 1 & 2))),
        first_column_(4 * static_cast<int>((lane >> 1 & 1) | (lane >> 2 & 6))) {}

  /// Calls `action(chain, row, column)`, with the places in the warp's panels.
  template <class Action>
  __device__ void for_each(Action action) {
#pragma unroll
    for (int i = 0; i < rows; ++i) {
#pragma unroll
      for (int j = 0; j < columns; ++j)
        action(chains_[i][j], first_row_ + i % 4 + i / 4 * (panel_lines / 2), first_column_ + j);
    }
  }

  __device__ void meet_tags(const Panel& a, const Panel& b, int pair) {
    for_each([&](Chain& chain, int i, int j) { chain.meet_tags(a.tags[pair][i], b.tags[pair][j]); });
  }

  __device__ void meet_chunk(const Panel& a, const Panel& b) {
    for_each([&](Chain& chain, int i, int j) { chain.meet_signs(a.signs[i], b.signs[j]); });
#pragma unroll
    for (int k = 0; k < chunk_k; ++k) {
      for_each([&](Chain& chain, int i, int j) { chain.meet_values(a.values[k][i], b.values[k][j]); });
      if (k % 2 == 0) meet_tags(a, b, k / 2);
    }
  }

  template <bool truncates>
  __device__ void close_block(const FastRule& rule) {
    int largest_shift = 0;
    for_each([&](Chain& chain, int /*i*/, int /*j*/) {
      largest_shift = std::max(largest_shift, chain.close_block<truncates>(rule));
    });
    if (largest_shift < shift_field(rule, rule.greatest_exponent)) return;
    for_each([&](Chain& chain, int /*i*/, int /*j*/) { chain.overflow(rule); });
  }

 private:
  int first_row_;
  int first_column_;
  Chain chains_[rows][columns];
};

template <bool truncates>
__device__ void run_tile(const FastJob& job) {
  const FastRule& rule = job.rule;
  const unsigned tiles_across = job.b.panels_per_chunk / warps_across;
  const unsigned tiles_down = job.a.panels_per_chunk / warps_down;
  const Index batch = blockIdx.x / tiles_across / tiles_down;
  const Index a_panel = blockIdx.x / tiles_across % tiles_down * Index{warps_down};
  const Index b_panel = blockIdx.x % tiles_across * Index{warps_across};
  const unsigned warp_row = threadIdx.x / 32 / warps_across;
  const unsigned warp_column = threadIdx.x / 32 % warps_across;

  __shared__ Stage stages[stage_count];
  Conveyor conveyor(stages, job, job.a.at(batch, 0, a_panel), job.b.at(batch, 0, b_panel));
  Patch patch(threadIdx.x % 32);
  /// Calls `action(chain, index in the slab)`, with -1 for an index beyond its edges.
  const auto for_each_output = [&](auto action) {
    patch.for_each([&](Chain& chain, int i, int j) {
      const Index row = (a_panel + warp_row) * panel_lines + i;
      const Index column = (b_panel + warp_column) * panel_lines + j;
      const bool inside = row < job.shape.rows && column < job.shape.columns;
      action(chain, inside ? (batch * job.shape.rows + row) * job.shape.columns + column : -1);
    });
  };

  for_each_output([&](Chain& chain, Index n) { chain.start(rule, n >= 0 ? job.values[n] : 0); });
  for (int chunk = 0; chunk < rule.chunks_per_block; ++chunk) {
    const Stage& stage = conveyor.next();
    for (int pair = 0; pair < chunk_k / 2; ++pair)
      patch.meet_tags(stage.a[warp_row], stage.b[warp_column], pair);
  }
  for (int block = 0; block < job.blocks; ++block) {
    patch.for_each([&](Chain& chain, int /*i*/, int /*j*/) { chain.open_block(rule); });
    int chunk = 0;
#pragma unroll 1
    do {
      const Stage& stage = conveyor.next();
      patch.meet_chunk(stage.a[warp_row], stage.b[warp_column]);
    } while (++chunk < rule.chunks_per_block);
    patch.close_block<truncates>(rule);
  }
  for_each_output([&](Chain& chain, Index n) {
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

extern "C" __global__ void __launch_bounds__(tile_threads)
    tcnum_fast_truncating(const __grid_constant__ FastJob job) {
  run_tile<true>(job);
}

extern "C" __global__ void __launch_bounds__(tile_threads)
    tcnum_fast_rounding(const __grid_constant__ FastJob job) {
  run_tile<false>(job);
}

}  // namespace tcnum::detail::cuda
