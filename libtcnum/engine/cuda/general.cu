// Any fused or staged model, by the reference's own steps. A thread has no room for a block's terms, so it
// makes them twice: once to find the largest tag, and once to align them.
#include "engine/cuda/operands.cuh"
#include "reference/block.hpp"
#include "reference/staged.hpp"

namespace tcnum::detail::cuda {
namespace {

/// One block of one output.
class OutputBlock {
 public:
  __device__ OutputBlock(const GeneralJob& job, const Position& output, Index offset)
      : job_(job),
        model_(job.inputs.unit.model),
        output_(output),
        first_(job.pass.segment.begin + offset),
        key_(mix(job.inputs.keys.unit(model_, output), static_cast<std::uint64_t>(first_))),
        starts_instruction_(offset % job.inputs.unit.k == 0),
        ends_instruction_((offset + job.inputs.block_span) % job.inputs.unit.k == 0) {}

  __device__ Code result(Code c_code) const {
    const Accumulation& how = model_.accumulation;
    const Format& format = how.format;
    if (starts_instruction_) c_code = held_in(how.addend_format, format, c_code);
    const Number c = flushed(unpack(format, c_code), format,
                             starts_instruction_ ? how.addend_subnormals : Subnormals::keep);
    Datapath path(model_, key_, nullptr);

    int top = c.is_zero() ? +no_exponent : tag(c, format);
    bool signs_agree = true;
    Term specials{};  // The sum of the terms that are not finite.
    for (int i = 0; i < model_.block_size; ++i) {
      const Term term = make_term(path, factors(i));
      top = std::max(top, term.tag);
      signs_agree = signs_agree && term.value.negative == c.negative;
      if (!term.value.is_finite()) specials.value = add(specials.value, term.value, Rounding::rne);
    }

    const auto special = non_finite_sum({&specials, 1}, c);
    Number sum = special ? *special : finite_sum(path, c, top);
    if (sum.is_zero()) sum = zero(signs_agree ? c.negative : how.rounding == Rounding::rd);
    const Number rounded = round_sum(path, sum);
    const Code code = rounded.is_nan() ? nan_code(specials, c_code) : pack(format, rounded);
    return ends_instruction_ ? held_in(how.result_format, format, code) : code;
  }

 private:
  __device__ __noinline__ Factors factors(int i) const {
    const DeviceInputs& inputs = job_.inputs;
    const Index end = job_.pass.end();
    const Position in_a{output_.batch, output_.row, (inputs.a_index ? first_ / 2 : first_) + i};
    const Index k = inputs.a_index ? stored_k(inputs, in_a, end) : in_a.column;
    Factors read;
    if (k < end) {
      read.a = load(inputs.a, in_a);
      read.b = load(inputs.b, inputs.in_b(output_.batch, k, output_.column));
    }
    if (model_.scaling) {
      const Index block = (inputs.a_index ? 2 * in_a.column : k) / model_.scaling->block;
      const bool is_padding = block * model_.scaling->block >= end;
      read.a_scale = load_scale(*inputs.a_scale, {output_.batch, output_.row, block}, is_padding);
      read.b_scale = load_scale(*inputs.b_scale, {output_.batch, block, output_.column}, is_padding);
    }
    return read;
  }

  /// Made again, with the stochastic rounding that it had.
  __device__ Term term(int i) const {
    Datapath replay(model_, key_, nullptr, static_cast<std::uint64_t>(i));
    return make_term(replay, factors(i));
  }

  __device__ Number finite_sum(Datapath& path, const Number& c, int top) const {
    if (const auto* staged = std::get_if<Staged>(&model_.summation))
      return staged_sum(
          path, *staged, model_.block_size, [this](int i) { return term(i); }, c);
    const Fused& fused = *std::get_if<Fused>(&model_.summation);
    const int quantum = std::max(top, fused.exponent_floor.value_or(+no_exponent)) - fused.alignment_bits;
    GridSum sum(quantum);
    for (int i = 0; i <= model_.block_size; ++i)
      sum.add(path.align(i < model_.block_size ? term(i).value : c, i, quantum, fused.alignment_rounding));
    return sum.value();
  }

  /// Given the first NaN of each operand, `specials` stands for the whole block.
  __device__ Code nan_code(Term specials, Code c) const {
    for (int i = model_.block_size - 1; i >= 0 && model_.nans.rule != NanRule::fixed; --i) {
      const Factors read = factors(i);
      if (unpack(model_.a, read.a).is_nan()) specials.a = read.a;
      if (unpack(model_.b, read.b).is_nan()) specials.b = read.b;
    }
    return choose_nan(model_, {&specials, 1}, c);
  }

  const GeneralJob& job_;
  const Model& model_;
  Position output_;
  Index first_;
  std::uint64_t key_;
  bool starts_instruction_;
  bool ends_instruction_;
};

__device__ void run_output(const GeneralJob& job, Index n) {
  const Position output = job.slab.position(n);
  const Index span = job.inputs.block_span;
  const bool promotes = job.pass.promoted_blocks > 0;
  double& value = job.accumulators.at(job.slab.place(n));
  Code c = promotes ? 0 : job.accumulator.narrow(value);
  for (int block = 0; block < job.pass.blocks; ++block) {
    c = OutputBlock(job, output, job.pass.offset + block * span).result(c);
    if (!promotes || (block + 1 < job.pass.blocks && (block + 1) % job.pass.promoted_blocks != 0)) continue;
    value = static_cast<float>(value) + static_cast<float>(job.accumulator.widen(c));
    c = 0;
  }
  if (!promotes) value = job.accumulator.widen(c);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_general(const __grid_constant__ GeneralJob job) {
  if (thread_index() >= job.threads) return;
  for (Index n = thread_index(); n < job.slab.size(); n += job.threads) {
    if (job.marks != nullptr && job.marks[n] == 0) continue;
    if (job.marks != nullptr && job.marked_blocks != nullptr)
      atomicAdd(job.marked_blocks, static_cast<unsigned long long>(job.pass.blocks));
    run_output(job, n);
  }
}

}  // namespace tcnum::detail::cuda
