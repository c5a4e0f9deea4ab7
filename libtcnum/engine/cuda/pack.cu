// Converts, scales and decodes an operand once, into the panels that the tiles read.
#include "engine/cuda/chunks.cuh"
#include "reference/datapath.hpp"

namespace tcnum::detail::cuda {
namespace {

struct TaggedNumber {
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

__device__ Code load_code(const PackJob& job, Index batch, Index line, Index k) {
  if (k >= job.pass.end()) return 0;
  return job.is_a ? load_dense_a(job.inputs, {batch, line, k})
                  : load(job.inputs.b, job.inputs.in_b(batch, k, line));
}

/// An operand times its scale.
__device__ TaggedNumber read_number(const PackJob& job, Index batch, Index line, Index k) {
  const DeviceInputs& inputs = job.inputs;
  const Model& model = inputs.unit.model;
  const Format& format = job.is_a ? model.a : model.b;
  const Number value = flushed(unpack(format, load_code(job, batch, line, k)), format,
                               model.multiplication.operand_subnormals);
  if (!model.scaling) return {value, tag(value, format)};

  const Index block = k / model.scaling->block;
  const Position at = job.is_a ? Position{batch, line, block} : Position{batch, block, line};
  const bool is_padding = block * model.scaling->block >= job.pass.end();
  const Number scale =
      unpack(model.scaling->format, load_scale(job.is_a ? *inputs.a_scale : *inputs.b_scale, at, is_padding));
  return {multiply(value, scale), tag(value, format) + tag(scale, model.scaling->format)};
}

__device__ void set_element(Element<double>& to, const TaggedNumber& from) {
  const Number& x = from.value;
  if (x.is_zero()) return;
  const Code sign = x.negative ? Code{sign_bit} << 32 : 0;
  if (!x.is_finite()) {
    to.value = std::bit_cast<double>(sign | Code{exponent_field} << 32 | (x.is_nan() ? 1 : 0));
    return;
  }
  const auto significand =
      std::bit_cast<Code>(static_cast<double>(static_cast<std::uint64_t>(x.significand)));
  to = {std::bit_cast<double>(sign | (significand + (static_cast<Code>(x.exponent) << 52))),
        half_tag(from.tag)};
}

__device__ void set_element(Element<float>& to, const TaggedNumber& from) {
  const Number& x = from.value;
  if (x.is_zero()) return;
  if (!x.is_finite()) {
    to.value = x.is_nan() ? +gpu_nan : x.negative ? -float_infinity : +float_infinity;
  } else if (x.exponent < -149 || lead(x) > 127) {
    // No float holds it. With this tag, every product that is not zero marks its output.
    to = {x.negative ? -1.0F : 1.0F, half_tag(500)};
  } else {
    const auto significand = static_cast<float>(static_cast<std::uint32_t>(x.significand));
    to = {ldexpf(x.negative ? -significand : significand, x.exponent), half_tag(from.tag)};
  }
}

template <class Value>
__device__ Element<Value> read_element(const PackJob& job, Index batch, Index line, Index k) {
  if (job.decoder) {
    const Element<float> single =
        decode(*job.decoder, static_cast<std::uint32_t>(load_code(job, batch, line, k)));
    return {single.value, single.tag};
  }
  Element<Value> element;
  set_element(element, read_number(job, batch, line, k));
  return element;
}

/// Word is the unsigned integer of Value's size.
template <class Value, class Word>
__device__ void pack_chunk(const PackJob& job, Index batch, int chunk, int line) {
  const int lane = line % panel_lines;
  Panel<Value>& ahead = *job.packed.at<Value>(batch, chunk, line / panel_lines);
  Panel<Value>& panel = *job.packed.at<Value>(batch, chunk + job.rule.chunks_per_group, line / panel_lines);

  const Slab& slab = job.slab;
  const bool in_slab = line < (job.is_a ? slab.shape.rows : slab.shape.columns);
  const Index operand_line = (job.is_a ? slab.origin.row : slab.origin.column) + line;
  const ChunkPlaces places(job.rule, job.pass, chunk);
  const bool adds_to_base = job.rule.method <= FastMethod::floats;

  unsigned tags = 0;
  unsigned signs = 0;
  bool has_special = false;
#pragma unroll 1
  for (int i = 0; i < chunk_k; ++i) {
    const Element<Value> element =
        in_slab && i < places.count
            ? read_element<Value>(job, slab.origin.batch + batch, operand_line, places.k(i))
            : Element<Value>{};
    const bool is_term = element.tag != half_tag_of_zero;
    const auto bits = std::bit_cast<Word>(element.value);
    panel.values[i][lane] = std::bit_cast<Value>(bits | (is_term && job.is_a && adds_to_base ? 1 : 0));
    tags = tags >> 16 | (job.rule.method == FastMethod::floats ? float_half_tag(element.tag) : element.tag)
                            << 16;
    if (i % 2 == 1) ahead.tags[i / 2][lane] = tags;
    const bool is_negative = bits >> (8 * sizeof bits - 1) != 0;
    if (is_term) signs |= 1U << (is_negative == job.is_a ? i : chunk_k + i);
    if (!is_term && bits != 0) has_special = true;
  }
  if (adds_to_base) {
    ahead.signs[lane] = signs << chunk % 2 * 16 * (chunks_per_stage(job.rule.method) - 1);
  } else {
    panel.signs[lane] = has_special ? 1 : 0;
  }
}

}  // namespace

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_pack(const __grid_constant__ PackJob job) {
  if (thread_index() >= job.threads()) return;
  const auto n = static_cast<unsigned>(thread_index());
  const unsigned lines = job.packed.panels_per_chunk * panel_lines;
  const unsigned chunks = job.pass.blocks * job.rule.chunks_per_block();
  const auto chunk = static_cast<int>(n / lines % chunks);
  const auto line = static_cast<int>(n % lines);
  if (job.rule.method == FastMethod::doubles)
    return pack_chunk<double, std::uint64_t>(job, n / lines / chunks, chunk, line);
  pack_chunk<float, std::uint32_t>(job, n / lines / chunks, chunk, line);
}

}  // namespace tcnum::detail::cuda
