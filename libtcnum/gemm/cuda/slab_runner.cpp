#include "gemm/cuda/slab_runner.hpp"

#include <algorithm>

#include "gemm/epilogue.hpp"

namespace tcnum::detail::cuda {
namespace {

std::optional<ValueView> values_on_device(Session& session, const std::optional<MatrixView>& view) {
  if (!view) return std::nullopt;
  return ValueView{session.to_device(*view)};
}

std::optional<ScaleViews> scales_on_device(Session& session, const Problem& problem) {
  if (!problem.a_scale && !problem.b_scale) return std::nullopt;
  const auto place = [&](const std::optional<BlockScales>& scales) -> std::optional<ValueView> {
    if (!scales) return std::nullopt;
    return ValueView{session.to_device(scales->view), scales->block_rows, scales->block_columns};
  };
  return ScaleViews{place(problem.a_scale), place(problem.b_scale)};
}

StoreJob make_store_job(Session& session, const Problem& problem, const MutableMatrixView& d) {
  return {.slab = {},
          .sums = nullptr,
          .epilogue = problem.has_epilogue() ? std::optional(EpilogueRule(problem)) : std::nullopt,
          .scales = problem.scales_each_chain ? std::nullopt : scales_on_device(session, problem),
          .c = values_on_device(session, problem.epilogue_c),
          .bias = values_on_device(session, problem.bias),
          .out = Carrier(problem.out),
          .how = output_conversion(problem.schedule),
          .nan = stored_nan(problem),
          .d = d};
}

}  // namespace

SlabRunner::SlabRunner(Session& session, const Problem& problem, const DeviceEngine& engine,
                       const MutableMatrixView& d)
    : session_(session),
      problem_(problem),
      engine_(engine),
      promotion_(problem),
      splits_(splits_in_order(problem.plan, problem.schedule.reduction)),
      store_(make_store_job(session, problem, d)) {
  if (problem.chain_c) chain_c_ = values_on_device(session, problem.chain_c->view);
  if (problem.scales_each_chain) chain_scales_ = scales_on_device(session, problem);

  const Index size = engine.slab_shape().size();
  const auto promotes = [](const Segment& segment) { return segment.ends_chain && !segment.ends_split; };
  if (chain_scales_ || std::any_of(problem.plan.begin(), problem.plan.end(), promotes))
    chain_ = session.allocate<double>(size);
  const bool is_tree = problem.schedule.reduction == Reduction::tree;
  sums_.resize(is_tree ? std::bit_width(splits_.size()) : std::min<std::size_t>(splits_.size(), 2));
  for (double*& sum : sums_) sum = session.allocate<double>(size);
  store_.sums = sums_.front();
  session.load(steps_image);
}

void SlabRunner::start_chain(const Slab& slab, double* chain, bool is_first) const {
  if (is_first && chain_c_) {
    const Source& c = *problem_.chain_c;
    session_.for_each(slab.size(),
                      StartJob{slab, *chain_c_, c.conversion.has_value(), Carrier(c.format), chain});
  } else {
    clear(chain, static_cast<std::size_t>(slab.size()) * sizeof(double), session_.stream());
  }
}

void SlabRunner::round_partial(const Slab& slab, double* sum) const {
  if (const auto& format = problem_.schedule.partial_format)
    session_.for_each(slab.size(), RoundJob{slab.size(), Carrier(*format), sum});
}

void SlabRunner::run_split(const Slab& slab, std::span<const Segment> split, double* sum) const {
  if (chain_scales_) start_chain(slab, sum, false);
  for (auto segment = split.begin(); segment != split.end();) {
    // The first chain of a split is its sum so far, unless it must be scaled.
    double* chain = segment == split.begin() && !chain_scales_ ? sum : chain_;
    const Index k = std::min(segment->begin, problem_.k - 1);
    start_chain(slab, chain, &*segment == problem_.plan.data());
    do {
      engine_.run(slab, *segment, chain);
    } while (!(segment++)->ends_chain);
    if (chain != sum) session_.for_each(slab.size(), AddJob{slab, promotion_, sum, chain, chain_scales_, k});
  }
  round_partial(slab, sum);
}

void SlabRunner::run(const Slab& slab) const {
  const Reduction reduction = problem_.schedule.reduction;
  std::size_t depth = 0;
  for (std::size_t done = 1; done <= splits_.size(); ++done) {
    run_split(slab, splits_[done - 1], sums_[depth++]);
    for (; depth > sums_kept(reduction, done, splits_.size()); --depth) {
      session_.for_each(slab.size(), AddJob{slab, promotion_, sums_[depth - 2], sums_[depth - 1]});
      if (reduction == Reduction::in_place) round_partial(slab, sums_[depth - 2]);
    }
  }
  StoreJob job = store_;
  job.slab = slab;
  session_.for_each(slab.size(), job);
}

}  // namespace tcnum::detail::cuda
