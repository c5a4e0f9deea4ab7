// Many queries go through each tile of keys together: one product, the softmax's step, and another product.
#include "ops/attention/cuda/attention.hpp"

#include "ops/attention/cuda/softmax.hpp"
#include "plan/bind.hpp"
#include "plan/tiles.hpp"
#include "support/text.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::detail::cuda {
namespace {

class DeviceAttention {
 public:
  DeviceAttention(Session& session, DeviceEngine& engine, const AttentionProblem& problem,
                  const Limits& limits)
      : session_(session),
        engine_(engine),
        problem_(problem),
        schedule_(problem.schedule),
        q_(session.operand("Q", problem.q)),
        k_(session.operand("K", problem.k)),
        v_(session.operand("V", problem.v)),
        group_(q_.shape.batches / k_.shape.batches),
        weight_format_(usual_attention_output(problem.unit)) {
    if (problem.mask) mask_ = session.operand("the mask", *problem.mask);
    if (problem.sinks) sinks_ = session.operand("the sinks", *problem.sinks);
    states_.rule = problem;
    states_.columns = problem.shape.columns;
    const Index values_per_query =
        schedule_.key_tile + states_.outputs_per_query() + states_.splits_per_query() * (states_.columns + 8);
    const Index most = std::max<Index>(1, limits.slab_side * limits.slab_side / values_per_query);
    // The heads that share their keys stay together.
    const Index rows = std::clamp<Index>(most / group_, 1, q_.shape.rows);
    slab_ = {std::clamp<Index>(most / group_ / rows, 1, k_.shape.batches) * group_, rows, 1};

    const Index count = slab_.size();
    states_.progress = session.allocate<QueryProgress>(count);
    states_.scores = session.allocate<double>(count * schedule_.key_tile);
    states_.weights = session.allocate<std::byte>(count * schedule_.key_tile * weight_format_.bytes());
    states_.lanes = session.allocate<float>(count * problem.slices() * weight_lanes);
    states_.outputs = session.allocate<double>(count * states_.outputs_per_query());
    states_.splits = session.allocate<SplitSums>(count * states_.splits_per_query());
    states_.room = session.allocate<float>(count * states_.splits_per_query() * 2 * states_.columns);
  }

  void run(const MutableMatrixView& o, const std::optional<MutableMatrixView>& lse,
           unsigned long long* varying) {
    const Tiles slabs({q_.shape.batches, q_.shape.rows, 1}, slab_);
    for (Index n = 0; n < slabs.count(); ++n) {
      states_.queries = {slabs[n].origin, slabs[n].shape};
      const Index count = states_.queries.size();
      for (Index split = 0; split < schedule_.splits; ++split) {
        session_.for_each(count, NextSplitJob{states_, split});
        for (const Index first_key : problem_.tiles_of(split)) add_tile(first_key);
      }
      session_.for_each(count, NextSplitJob{states_, schedule_.splits});
      session_.for_each(count, FinishJob{states_, o, Carrier(o.format), lse, Carrier(lse ? lse->format : f32),
                                         varying, sinks_, Carrier(sinks_ ? sinks_->format : f32)});
    }
  }

 private:
  /// Rows that see as many of the tile's keys take it together.
  void add_tile(Index first_key) {
    const auto keys_of = [&](Index row) { return problem_.keys_seen(row, first_key); };
    const auto [origin, shape] = states_.queries;
    const Index last = origin.row + shape.rows;
    for (Index first = origin.row, end = first; first < last; first = end) {
      const Index keys = keys_of(first);
      while (end < last && keys_of(end) == keys)
        end = std::min(round_up(end + 1, schedule_.query_tile), last);
      if (keys > 0) add_keys({{origin.batch, first, 0}, {shape.batches, end - first, 1}}, first_key, keys);
    }
  }

  void add_keys(const Slab& part, Index first_key, Index keys) {
    const Index heads = part.shape.batches;
    const Index rows = part.shape.rows;
    const Index skipped = part.origin.row - states_.queries.origin.row;
    const auto of_part = [&](double* values, Index per_query) {
      return Accumulators{values + skipped * per_query, states_.queries.shape.rows * per_query, per_query};
    };
    const auto keys_in = [&](const MatrixView& all, Index first, Index count) {
      return all.slice({part.origin.batch / group_, first_key + std::min(first, keys - 1), 0},
                       {heads / group_, count, all.shape.columns});
    };

    const Index tile = schedule_.key_tile;
    clear(states_.scores, sizeof(double) * static_cast<std::size_t>(states_.queries.size() * tile),
          session_.stream());
    multiply_add(q_.slice(part.origin, {heads, rows, q_.shape.columns}), keys_in(k_, 0, keys),
                 problem_.head_residue(), of_part(states_.scores, tile));

    const Format& accumulator = problem_.unit.model.accumulation.format;
    session_.for_each(
        part.size(),
        WeighJob{states_, part, first_key, keys, mask_, mask_ ? q_.shape.batches / mask_->shape.batches : 1,
                 Carrier(mask_ ? mask_->format : f32), weight_format_, Carrier(weight_format_),
                 holds(accumulator, f32) ? std::nullopt : std::optional(Carrier(accumulator))});

    const MatrixView weights{
        states_.weights, weight_format_, {}, {states_.queries.shape.rows * tile, tile, 1}};
    const bool is_sliced = schedule_.output_sum == OutputSum::sliced;
    const Index run = is_sliced ? problem_.slice() : tile;
    for (Index first = 0; first < tile; first += run) {
      const Index count = std::clamp<Index>(keys - first, 0, run);
      const Index copy = is_sliced ? first / run : problem_.output_copies() - 1;
      multiply_add(weights.slice({0, skipped, first}, {heads, rows, count}),
                   keys_in(v_, first, count).transposed(), 0,
                   of_part(states_.outputs + copy * states_.columns, states_.outputs_per_query()));
    }
  }

  /// Continues the sums of each row of `own` with each row of `shared`, which has a batch for each group of
  /// heads.
  void multiply_add(const MatrixView& own, const MatrixView& shared, Index residue,
                    const Accumulators& sums) {
    const Slab slab{{}, {own.shape.batches, own.shape.rows, shared.shape.rows}};
    const Index k = problem_.unit.k;
    if (!schedule_.three_products) {
      const DeviceInputs inputs = inputs_of(own, shared);
      const Index rest = own.shape.columns - residue;
      if (residue > 0) engine_.run(inputs, slab, {0, residue, round_up(residue, k)}, sums);
      // A slice past the last key still multiplies zeros.
      return engine_.run(inputs, slab, {residue, rest, round_up(std::max<Index>(rest, 1), k)}, sums);
    }
    if (own.shape.columns == 0) return;
    Buffer own_memory;
    Buffer shared_memory;
    const DeviceInputs inputs =
        inputs_of(words_of(own, residue, 0, own_memory), words_of(shared, residue, 1, shared_memory));
    constexpr Index first = WordLine::first_chain;
    const Index rest = inputs.a.view.shape.columns - first;
    engine_.run(inputs, slab, {0, first, first}, sums, first);
    engine_.run(inputs, slab, {first, rest, rest}, sums, WordLine::later_chains);
  }

  DeviceInputs inputs_of(const MatrixView& own, const MatrixView& shared) const {
    const Inputs bound = bind_inputs(problem_.unit, {own, shared.transposed()}, {});
    return {.unit = bound.unit, .a = bound.a, .b = bound.b, .batches_per_b = static_cast<int>(group_)};
  }

  MatrixView words_of(const MatrixView& rows, Index residue, Index low_run, Buffer& memory) const {
    const WordLine line{rows.shape.columns, residue, low_run};
    const Shape shape{rows.shape.batches, rows.shape.rows, line.words()};
    memory = session_.borrow<std::uint32_t>(shape.size());
    memory.clear(session_.stream());
    session_.for_each(rows.shape.size(),
                      WordsJob{rows, Carrier(rows.format), line, memory.data<std::uint32_t>()});
    return {memory.data(), f32, shape, Strides::row_major(shape)};
  }

  Session& session_;
  DeviceEngine& engine_;
  const AttentionProblem& problem_;
  const AttentionSchedule& schedule_;
  MatrixView q_;
  MatrixView k_;
  MatrixView v_;
  std::optional<MatrixView> mask_;
  std::optional<MatrixView> sinks_;
  Index group_;
  Format weight_format_;
  Shape slab_;
  QueryStates states_{};
};

}  // namespace

AttentionReport attend(const AttentionProblem& problem, const Execution& execution,
                       const MutableMatrixView& o, const std::optional<MutableMatrixView>& lse,
                       const Limits& limits) {
  require_kernels(problem.unit, true);
  Session session(execution.cuda);
  AttentionReport report{{Backend::cuda, session.device().name()}};
  const Index queries = problem.shape.batches * problem.shape.rows;
  if (queries == 0) return report;

  const auto workspace_for = [&](const char* name, const MutableMatrixView& result) {
    if (execution.cuda.device_memory) session.check_on_device(name, result);
    return result.shape.size() == 0 ? result
                                    : session.workspace_for(result, {problem.q, problem.k, problem.v,
                                                                     problem.mask, problem.sinks});
  };
  const MutableMatrixView o_workspace = workspace_for("O", o);
  const auto lse_workspace = lse ? std::optional(workspace_for("the lse", *lse)) : std::nullopt;
  const double products = static_cast<double>(queries) * static_cast<double>(problem.k.shape.rows) *
                          static_cast<double>(problem.q.shape.columns + problem.shape.columns) /
                          (problem.causal ? 2 : 1);
  DeviceEngine engine(session, problem.unit, session.waits_for(o), execution.progress, products, limits);
  std::array<unsigned long long, 2> varying{};
  auto* const counts = session.allocate<unsigned long long>(varying.size());
  clear(counts, sizeof varying, session.stream());
  DeviceAttention(session, engine, problem, limits).run(o_workspace, lse_workspace, counts);

  if (o.shape.size() > 0) session.deliver(o_workspace, o);
  if (lse) session.deliver(*lse_workspace, *lse);
  if (problem.schedule.slices_in_any_order) copy(varying.data(), counts, sizeof varying, session.stream());
  report.varying_outputs = static_cast<Index>(varying[0]);
  report.varying_lses = lse ? static_cast<Index>(varying[1]) : 0;
  report.reference_blocks = engine.marked_blocks();
  return report;
}

}  // namespace tcnum::detail::cuda
