// What OnlineSoftmax does on the CPU, for one query in each thread.
#include "engine/cuda/operands.cuh"
#include "ops/attention/cuda/softmax.hpp"
#include "ops/attention/softmax_steps.hpp"

namespace tcnum::detail::cuda {
namespace {

/// One query's way through one tile of keys.
class QueryStep {
 public:
  __device__ QueryStep(const WeighJob& job, const Position& query, Index n)
      : job_(job),
        rule_(job.rule),
        schedule_(job.rule.schedule),
        query_(query),
        n_(n),
        progress_(job.progress[n]),
        t_(job.scores + n * schedule_.key_tile),
        outputs_(job.outputs + n * job.outputs_per_query()) {}

  __device__ void run() {
    // The last tile's chains join the output by that tile's r, so before the next is found.
    if (schedule_.output_sum == OutputSum::promoted) promote_outputs();
    const float old = progress_.most;
    scale_scores();
    const Rescaling rescaling = rescaling_of(rule_, old, progress_.most, job_.keys);
    progress_.rescale = rescaling.factor;
    exponentiate(rescaling.shift);
    sum_weights();
    if (schedule_.output_sum != OutputSum::promoted && progress_.tiles_done > 0) rescale_outputs();
    ++progress_.tiles_done;
    job_.progress[n_] = progress_;
  }

 private:
  __device__ float mask_of(Index key) const {
    if (!job_.mask) return no_mask;
    const Code code = load(*job_.mask, {query_.batch / job_.heads_per_mask, query_.row, key});
    if (job_.mask->format.is_integer()) return code != 0 ? 0 : rule_.masked_score;
    return static_cast<float>(job_.mask_format.widen(code));
  }

  __device__ void scale_scores() {
    const ScoreScaler scaled(rule_);
    for (Index j = 0, key = job_.first_key; j < job_.keys; ++j, ++key) {
      if (rule_.scale_under_cap) t_[j] = under_cap(*rule_.scale_under_cap, t_[j]);
      const float t = rule_.band.has(query_.row, key) ? scaled(mask_of(key), t_[j]) : -float_infinity;
      progress_.most = larger_of(progress_.most, t);
      t_[j] = t;
    }
  }

  __device__ void exponentiate(float shift) const {
    const MutableMatrixView weights{job_.weights, job_.weight_format, {}, {0, schedule_.key_tile, 1}};
    for (Index j = 0; j < job_.keys; ++j) {
      const auto t = static_cast<float>(t_[j]);
      const float p = exp2_in_registers(schedule_.keeps_subnormals,
                                        exponent_of_weight(schedule_.fused_exponent, t, rule_.factor, shift));
      t_[j] = p;
      store(weights, {0, n_, j}, job_.weight_carrier.narrow(p));
    }
  }

  __device__ void sum_weights() const {
    const WeightSum order = schedule_.weight_sum;
    const float rescale = progress_.rescale;
    const auto weight = [&](Index j) { return j < job_.keys ? static_cast<float>(t_[j]) : 0.0F; };
    float* const all = job_.lanes + n_ * rule_.slices() * weight_lanes;
    if (order == WeightSum::joined) all[0] *= rescale;
    for (Index slice = 0; slice < rule_.slices(); ++slice) {
      float sums[weight_lanes];
      for (Index lane = 0; lane < weight_lanes; ++lane) {
        float& own = all[slice * weight_lanes + lane];
        const Index first = slice * rule_.slice() + first_key_of_lane(lane);
        float sum = order == WeightSum::running ? std::fma(own, rescale, weight(first)) : weight(first);
        for (Index j = first + 1; j < std::min(job_.keys, (slice + 1) * rule_.slice());
             j = next_key_of_lane(j))
          sum += weight(j);
        sums[lane] = sum;
        if (order != WeightSum::joined) own = order == WeightSum::running ? sum : std::fma(own, rescale, sum);
      }
      if (order == WeightSum::joined) all[0] += join_lanes(rule_, sums, 1);
    }
  }

  __device__ void promote_outputs() const {
    double* const chains = outputs_ + job_.columns;
    for (Index j = 0; j < job_.columns; ++j) promote_chain(outputs_[j], chains[j], progress_.rescale);
  }

  __device__ void rescale_outputs() const {
    const auto& narrow = job_.narrow_accumulator;
    for (Index j = 0; j < job_.outputs_per_query(); ++j) {
      const double x = rescaled_output(schedule_.keeps_subnormals, outputs_[j], progress_.rescale);
      outputs_[j] = narrow ? narrow->widen(narrow->narrow(x)) : x;
    }
  }

  const WeighJob& job_;
  const AttentionRule& rule_;
  const AttentionSchedule& schedule_;
  Position query_;
  Index n_;
  QueryProgress progress_;
  double* t_;  ///< First the scores, then t, and then p.
  double* outputs_;
};

}  // namespace

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_next_split(const __grid_constant__ NextSplitJob job) {
  const Index n = thread_index();
  if (n >= job.queries.size()) return;
  const Index lane_count = job.rule.slices() * weight_lanes;
  float* const lanes = job.lanes + n * lane_count;
  double* const outputs = job.outputs + n * job.outputs_per_query();
  QueryProgress& progress = job.progress[n];
  if (job.split > 0) {
    const Index place = n * job.splits_per_query() + job.split - 1;
    job.splits[place] = end_split(
        job.rule, {progress.most, progress.rescale, progress.tiles_done, lanes, 1, outputs, 1, job.columns},
        job.columns, job.room + place * 2 * job.columns);
  }
  progress = {-float_infinity, 1, 0};
  for (Index i = 0; i < lane_count; ++i) lanes[i] = 0;
  for (Index i = 0; i < job.outputs_per_query(); ++i) outputs[i] = 0;
}

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_weigh(const __grid_constant__ WeighJob job) {
  if (thread_index() >= job.part.size()) return;
  const Position query = job.part.position(thread_index());
  const Slab& all = job.queries;
  QueryStep(job, query, (query.batch - all.origin.batch) * all.shape.rows + query.row - all.origin.row).run();
}

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_finish_queries(const __grid_constant__ FinishJob job) {
  const Index n = thread_index();
  if (n >= job.queries.size()) return;
  const Index first = n * job.splits_per_query();
  const Index spare = first + job.rule.schedule.splits;
  const std::span<SplitSums> splits(job.splits + first, job.splits + spare);
  if (job.rule.schedule.slices_in_any_order) {
    const Varying varying =
        count_varying(job.rule, splits, job.o_format, job.splits + spare, job.room + spare * 2 * job.columns);
    atomicAdd(job.varying, static_cast<unsigned long long>(varying.outputs));
    atomicAdd(job.varying + 1, static_cast<unsigned long long>(varying.lses));
  }
  float lse = finish_query(job.rule, splits);
  Position at = job.queries.position(n);
  if (job.sinks) {
    const Code sink = load(*job.sinks, {0, 0, at.batch % job.sinks->shape.columns});
    lse = join_sink(splits, lse, static_cast<float>(job.sink_format.widen(sink)));
  }
  if (job.lse) store(*job.lse, at, stored_code(job.lse_format, lse));
  for (; at.column < job.columns; ++at.column)
    store(job.o, at, stored_code(job.o_format, splits[0].output[at.column]));
}

extern "C" __global__ void __launch_bounds__(threads_per_block)
    tcnum_words(const __grid_constant__ WordsJob job) {
  const Slab all{{}, job.rows.shape};
  if (thread_index() >= all.size()) return;
  const Position at = all.place(thread_index());
  job.line.set(job.words + (at.batch * all.shape.rows + at.row) * job.line.words(), at.column,
               static_cast<float>(job.format.widen(load(job.rows, at))));
}

}  // namespace tcnum::detail::cuda
