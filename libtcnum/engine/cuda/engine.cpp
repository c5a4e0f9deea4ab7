#include "engine/cuda/engine.hpp"

#include <algorithm>

namespace tcnum::detail::cuda {
namespace {

Source source_on_device(Session& session, Source source) {
  source.view = session.to_device(source.view);
  return source;
}

DeviceInputs inputs_on_device(Session& session, const Inputs& inputs) {
  DeviceInputs placed{inputs.unit, source_on_device(session, inputs.a), source_on_device(session, inputs.b)};
  placed.keys = inputs.keys;
  if (inputs.a_index) placed.a_index = session.to_device(*inputs.a_index);
  if (inputs.a_scale) placed.a_scale = source_on_device(session, *inputs.a_scale);
  if (inputs.b_scale) placed.b_scale = source_on_device(session, *inputs.b_scale);
  return placed;
}

/// As square as the result allows, as that packs the least. Sizes count whole tiles.
Shape choose_slab(const Shape& result, Index side) {
  const auto fitting = [side](Index extent, Index others) {
    return std::clamp<Index>(side * side / others, 1, extent);
  };
  const Index columns = fitting(result.columns, std::min(side, round_up(result.rows, tile_rows)));
  const Index rows = fitting(result.rows, std::max(columns, std::min<Index>(side, tile_columns)));
  return {fitting(result.batches, round_up(rows, tile_rows) * round_up(columns, tile_columns)), rows,
          columns};
}

int a_panels(const Shape& slab) { return static_cast<int>(divide_up(slab.rows, tile_rows)) * panels_down; }
int b_panels(const Shape& slab) {
  return static_cast<int>(divide_up(slab.columns, tile_columns)) * panels_across;
}

}  // namespace

DeviceEngine::DeviceEngine(Session& session, const Inputs& inputs, const Shape& result, const Order& order,
                           const Limits& limits, std::function<void(Index)> on_pass)
    : session_(session),
      inputs_(inputs_on_device(session, inputs)),
      rule_(fast_rule(inputs.unit)),
      slab_(choose_slab(result, limits.slab_side)),
      on_pass_(std::move(on_pass)) {
  session.load(general_image);
  if (rule_) {
    const auto shorter = [](const Segment& x, const Segment& y) { return x.padded < y.padded; };
    prepare_fast(std::max_element(order.begin(), order.end(), shorter)->padded, limits.packed_bytes);
  } else {
    // Fewer outputs than a GPU has threads take no less time.
    const Index outputs = std::max(slab_.size(), Index{1} << 18);
    blocks_per_pass_ = std::max<Index>(1, limits.general_products / outputs / inputs.unit.model.block_size);
  }
}

void DeviceEngine::prepare_fast(Index longest_segment, Index packed_bytes) {
  const Index a_per_block = slab_.batches * a_panels(slab_) * rule_->chunks_per_block;
  const Index b_per_block = slab_.batches * b_panels(slab_) * rule_->chunks_per_block;
  const Index fitting = packed_bytes / ((a_per_block + b_per_block) * Index{sizeof(Panel)}) - 1;
  blocks_per_pass_ = std::max<Index>(1, std::min(fitting, longest_segment / inputs_.block_span));
  packed_a_ = session_.allocate<Panel>(a_per_block * (blocks_per_pass_ + 1));
  packed_b_ = session_.allocate<Panel>(b_per_block * (blocks_per_pass_ + 1));
  marks_ = session_.allocate<std::uint8_t>(slab_.size());
  marked_blocks_ = session_.allocate<unsigned long long>(1);
  clear(marked_blocks_, sizeof *marked_blocks_, session_.stream());
  session_.load(fast_image);
}

void DeviceEngine::run_fast(const Slab& slab, const Pass& pass, double* accumulators) const {
  const int chunks = (pass.blocks + 1) * rule_->chunks_per_block;
  const PackedOperand a{packed_a_, a_panels(slab.shape), chunks};
  const PackedOperand b{packed_b_, b_panels(slab.shape), chunks};
  for (const bool is_a : {true, false}) {
    const PackJob job{inputs_, *rule_, slab, pass, is_a, is_a ? a : b};
    session_.for_each(job.threads(), job);
  }
  const Index tiles =
      slab.shape.batches * (a.panels_per_chunk / panels_down) * (b.panels_per_chunk / panels_across);
  session_.launch(rule_->truncates ? FastJob::truncating : FastJob::rounding, tiles, tile_threads,
                  FastJob{*rule_, slab.shape, pass.blocks, a, b, accumulators, marks_});
}

void DeviceEngine::run(const Slab& slab, const Segment& segment, double* accumulators) const {
  const Model& model = inputs_.unit.model;
  const Index span = inputs_.block_span;
  for (Index offset = 0; offset < segment.padded; offset += blocks_per_pass_ * span) {
    const Pass pass{segment, offset,
                    static_cast<int>(std::min(blocks_per_pass_, (segment.padded - offset) / span))};
    if (rule_) run_fast(slab, pass, accumulators);
    if (!rule_ || !rule_->knows_zeros || !rule_->knows_specials) {
      session_.for_each(slab.size(), GeneralJob{inputs_, std::get<Fused>(model.summation),
                                                Carrier(model.accumulation.format), slab, pass, accumulators,
                                                marks_, marked_blocks_});
    }
    on_pass_(slab.size() * std::clamp<Index>(segment.length - offset, 0, pass.blocks * span));
  }
}

Index DeviceEngine::marked_blocks() const {
  unsigned long long count = 0;
  if (marked_blocks_ != nullptr) copy(&count, marked_blocks_, sizeof count, session_.stream());
  return static_cast<Index>(count);
}

}  // namespace tcnum::detail::cuda
