#include "plan/order.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tcnum::detail {
namespace {

constexpr std::size_t most_segments = 1 << 24;

/// Collects the segments of one split after another, ending a chain wherever a promotion falls.
class OrderBuilder {
 public:
  OrderBuilder(const Unit& unit, const Schedule& schedule) : unit_(unit), schedule_(schedule) {}

  /// Adds `length` products from `begin`, in a stretch of `span` places whose rest is padding.
  void add(Index begin, Index length, Index span) {
    const Index interval = schedule_.promote_every;
    while (span > 0) {
      const Index part = interval > 0 ? std::min(span, interval - in_chain_) : span;
      const Index products = std::min(length, part);
      if (products > 0) check_start(begin);
      in_chain_ = interval > 0 ? (in_chain_ + part) % interval : 1;
      if (order_.size() == most_segments)
        fail("the schedule cuts K into more than ", most_segments, " runs, which is the limit");
      order_.push_back({{begin, products, round_up(part, unit_.k)}, in_chain_ == 0, false});
      begin += products;
      length -= products;
      span -= part;
    }
  }

  void add_run(Index begin, Index length) {
    const Index residue = schedule_.residue_first > 0 ? length % schedule_.residue_first : 0;
    if (residue > 0) add(begin, residue, schedule_.residue_first);
    add(begin + residue, length - residue, length - residue);
  }

  void end_split() {
    order_.back().ends_chain = order_.back().ends_split = true;
    in_chain_ = 0;
  }

  Order take() { return std::move(order_); }

 private:
  void check_start(Index begin) const {
    const Index whole = unit_.model.scaling ? unit_.model.scaling->block : unit_.sparse_group();
    if (begin % whole == 0) return;
    fail("the schedule starts a run at k = ", begin, ", inside a ",
         unit_.is_sparse() ? "sparse group" : "scale's block", "; use lengths that are multiples of ", whole);
  }

  const Unit& unit_;
  const Schedule& schedule_;
  Order order_;
  Index in_chain_ = 0;
};

}  // namespace

Order order_of_k(const Unit& unit, const Schedule& schedule, Index k) {
  if (k == 0) return {OrderedSegment{}};
  OrderBuilder builder(unit, schedule);
  const Index count = schedule.split_k_count;
  const Index tile = schedule.split_k_tile > 0 ? schedule.split_k_tile : unit.k;
  if (schedule.split_k_interleaved) {
    const Index tiles = divide_up(k, tile);
    for (Index split = 0; split < std::min(count, tiles); ++split) {
      for (Index t = split; t < tiles; t += count) builder.add_run(t * tile, std::min(tile, k - t * tile));
      builder.end_split();
    }
    return builder.take();
  }
  const Index by_count = count > 0 ? divide_up(divide_up(k, tile), count) * tile : k;
  const Index size = schedule.split_k_size > 0 ? schedule.split_k_size : by_count;
  for (Index begin = 0; begin < k; begin += size) {
    builder.add_run(begin, std::min(size, k - begin));
    builder.end_split();
  }
  return builder.take();
}

}  // namespace tcnum::detail
