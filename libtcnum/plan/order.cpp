#include "plan/order.hpp"

#include <algorithm>
#include <limits>

#include "support/text.hpp"

namespace tcnum::detail {
namespace {

constexpr std::size_t most_segments = 1 << 24;

/// Collects the segments of one split after another, ending a chain wherever a promotion falls.
class OrderBuilder {
 public:
  OrderBuilder(const Unit& unit, const Schedule& schedule)
      : unit_(unit), schedule_(schedule), lanes_(std::max<Index>(schedule.lanes, 1)) {}

  void add_run(Index begin, Index length) {
    const Index residue = schedule_.residue_first > 0 ? length % schedule_.residue_first : 0;
    if (residue > 0) deal({begin, residue, schedule_.residue_first});
    deal({begin + residue, length - residue, length - residue});
  }

  void end_split() {
    for (std::vector<Segment>& lane : lanes_) {
      if (lane.empty()) continue;
      in_chain_ = 0;
      for (const Segment& stretch : lane) add(stretch.begin, stretch.length, stretch.padded);
      order_.back().ends_chain = order_.back().ends_lane = true;
      lane.clear();
    }
    order_.back().ends_split = true;
    dealt_ = 0;
  }

  OrderOfK take() { return std::move(order_); }

 private:
  void count_stretch() {
    if (++stretches_ > most_segments)
      fail("the schedule cuts K into more than ", most_segments, " runs, which is the limit");
  }

  /// Gives the places of a stretch, padding and all, to the lanes whose turn it is.
  void deal(const Segment& stretch) {
    const Index run = lanes_.size() == 1       ? std::numeric_limits<Index>::max()
                      : schedule_.lane_run > 0 ? schedule_.lane_run
                                               : unit_.k;
    for (Index offset = 0; offset < stretch.padded;) {
      const Segment part = stretch.part(offset, run - dealt_ % run);
      count_stretch();
      lanes_[dealt_ / run % lanes_.size()].push_back(
          {std::min(part.begin, stretch.begin + stretch.length), part.length, part.padded});
      offset += part.padded;
      dealt_ += part.padded;
    }
  }

  /// Adds `length` products from `begin`, in a stretch of `span` places whose rest is padding.
  void add(Index begin, Index length, Index span) {
    const Index interval = schedule_.promote_every;
    while (span > 0) {
      const Index part = interval > 0 ? std::min(span, interval - in_chain_) : span;
      const Index products = std::min(length, part);
      if (products > 0) check_start(begin);
      in_chain_ = interval > 0 ? (in_chain_ + part) % interval : 1;
      if (part < span) count_stretch();
      order_.push_back({{begin, products, round_up(part, unit_.k)}, in_chain_ == 0, false, false});
      begin += products;
      length -= products;
      span -= part;
    }
  }

  void check_start(Index begin) const {
    const Index whole = unit_.model.scaling ? unit_.model.scaling->block : unit_.sparse_group();
    if (begin % whole == 0) return;
    fail("the schedule starts a run at k = ", begin, ", inside a ",
         unit_.is_sparse() ? "sparse group" : "scale's block", "; use lengths that are multiples of ", whole);
  }

  const Unit& unit_;
  const Schedule& schedule_;
  OrderOfK order_;
  std::vector<std::vector<Segment>> lanes_;  ///< The stretches of the split in hand.
  std::size_t stretches_ = 0;
  Index dealt_ = 0;
  Index in_chain_ = 0;
};

}  // namespace

OrderOfK order_of_k(const Unit& unit, const Schedule& schedule, Index k) {
  if (schedule.drop_last > 0 && schedule.drop_last >= k)
    fail(OptionName{"drop_last"}, " is ", schedule.drop_last, "; it must be less than K, which is ", k);
  k -= schedule.drop_last;
  if (k == 0) return {OrderedSegment{}};
  OrderBuilder builder(unit, schedule);
  const Index count = schedule.split_k_count;
  const Index tile = schedule.split_k_tile > 0 ? schedule.split_k_tile : unit.k;
  const Index tiles = divide_up(k, tile);
  if (schedule.split_k_interleaved) {
    for (Index split = 0; split < std::min(count, tiles); ++split) {
      for (Index t = split; t < tiles; t += count) builder.add_run(t * tile, std::min(tile, k - t * tile));
      builder.end_split();
    }
    return builder.take();
  }
  if (schedule.split_k_at && count == 0 && schedule.split_k_size == 0) {
    std::vector<Index> ends = schedule.split_k_at->values;
    std::erase_if(ends, [&](Index end) { return end >= k; });
    ends.push_back(k);
    for (Index begin = 0; const Index end : ends) {
      builder.add_run(begin, end - begin);
      builder.end_split();
      begin = end;
    }
    return builder.take();
  }
  const Index by_count = count > 0 ? divide_up(tiles, count) * tile : k;
  const Index size = schedule.split_k_size > 0 ? schedule.split_k_size : by_count;
  for (Index left = std::min(count, tiles), begin = 0; begin < k; --left) {
    const Index length = schedule.split_k_balanced ? (tiles - begin / tile) / left * tile : size;
    const Index end = std::min(begin + length, k);
    builder.add_run(begin, end - begin);
    builder.end_split();
    begin = end;
  }
  return builder.take();
}

}  // namespace tcnum::detail
