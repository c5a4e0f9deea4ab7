#include "check/identify/schedules.hpp"

#include <algorithm>
#include <bit>
#include <set>

namespace tcnum::detail {
namespace {

/// Adds, for each schedule so far, its copies with `field` set to the values that `choices` gives for it. A
/// field that the user has set stays as it is.
template <class T>
void vary(std::vector<Schedule>& schedules, T Schedule::*field, const auto& choices) {
  if (!(schedules.front().*field == Schedule{}.*field)) return;
  for (std::size_t i = 0, count = schedules.size(); i < count; ++i) {
    for (const auto& value : choices(Schedule(schedules[i]))) {
      Schedule changed = schedules[i];
      changed.*field = value;
      schedules.push_back(changed);
    }
  }
}

template <class T>
void vary_among(std::vector<Schedule>& schedules, T Schedule::*field, const std::vector<T>& values) {
  vary(schedules, field, [&](const Schedule& /*unused*/) { return values; });
}

template <class Enum>
std::vector<Enum> all_but_first() {
  std::vector<Enum> values;
  for (std::size_t i = 1; i < enum_names(Enum{}).names.size(); ++i) values.push_back(static_cast<Enum>(i));
  return values;
}

/// The powers of two, what a number of splits of whole tiles comes to, and every multiple of a step that
/// leaves at most 128 of them.
std::vector<Index> split_sizes(const Unit& unit, Index k, bool thorough) {
  const Index least = std::clamp(unit.block_span(), 8, 16);
  const auto step =
      std::max(least, static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(divide_up(k, 128)))));
  std::set<Index> sizes;
  for (Index size = step; thorough && size < k; size += step) sizes.insert(size);
  for (Index size = thorough ? least : 32; size < k; size *= 2) sizes.insert(size);
  for (Index tile = thorough ? least : 32; tile <= (thorough ? 512 : 64); tile *= 2) {
    const Index most = !thorough ? 8 : tile < 32 ? 16 : 64;
    for (Index count = 2; count <= most; ++count) sizes.insert(divide_up(divide_up(k, tile), count) * tile);
  }
  std::erase_if(sizes, [k](Index size) { return size == 0 || size >= k; });
  return {sizes.rbegin(), sizes.rend()};
}

void add_interleavings(std::vector<Schedule>& schedules, Index k) {
  for (const Index count : {2, 3, 4, 8}) {
    for (const Index tile : {16, 32, 64, 128}) {
      if (count * tile >= k) continue;
      Schedule dealt = schedules.front();
      dealt.split_k_count = count;
      dealt.split_k_tile = tile;
      dealt.split_k_interleaved = true;
      schedules.push_back(dealt);
    }
  }
}

bool has_splits(const Schedule& schedule) { return schedule.split_k_size > 0 || schedule.split_k_count > 0; }

void add_orders_on_cores(std::vector<Schedule>& orders, Index k) {
  const Schedule known = orders.front();
  if (known.lanes > 0) return;
  const auto add = [&](Index splits, Index lanes, Index run, Reduction reduction, Index interval) {
    Schedule order = known;
    if (splits > 1 && !has_splits(known)) order.split_k_count = splits;
    order.lanes = lanes;
    order.lane_run = run > 1 ? run : 0;
    order.lane_reduction = reduction;
    if (known.promote_every == 0) order.promote_every = interval;
    if (std::ranges::find(orders, order) == orders.end()) orders.push_back(order);
  };
  // Split SGEMM deals out tiles of 8.
  for (Index lanes = 2; lanes <= 64 && 8 * lanes <= k; ++lanes) add(1, lanes, 8, Reduction::in_order, 0);
  // gemmSN and GEMV restart their chains.
  for (const Index splits : {1, 2, 4, 8}) {
    for (const Index interval : {128, 256}) add(splits, 0, 0, Reduction::in_order, interval);
    for (const Index interval : {0, 16, 32}) add(splits, 16, 1, Reduction::in_order, interval);
  }
  for (Index splits = 1; splits <= 8; ++splits) {
    for (Index lanes = 2; lanes <= 128; lanes *= 2) {
      for (const Index run : {Index{1}, Index{4}, std::min<Index>(64, divide_up(k, lanes * splits))})
        add(splits, lanes, run, lanes > 2 ? Reduction::halves : Reduction::in_order, 0);
    }
  }
}

/// A dot product deals its tiles to blocks of 128 threads, which take one k each or two.
void add_dot_orders(std::vector<Schedule>& orders, Index k) {
  const Schedule known = orders.front();
  if (known.lanes > 0 || has_splits(known) || known.residue_first > 0) return;
  for (const Index lanes : {128, 256}) {
    for (Index blocks = 1; blocks <= std::min<Index>(divide_up(k, lanes), 528); ++blocks) {
      Schedule& order = orders.emplace_back(known);
      order.split_k_count = blocks;
      order.split_k_tile = order.lanes = lanes;
      order.split_k_interleaved = true;
      order.lane_reduction = lanes == 128 ? Reduction::halves : Reduction::paired_halves;
      if (known.reduction == Reduction::in_order) order.reduction = Reduction::in_fours;
    }
  }
}

/// The tiles of stream-K that several blocks share.
void add_stream_k_orders(std::vector<Schedule>& orders, Index tile, Index k) {
  const Schedule known = orders.front();
  if (has_splits(known) || known.reduction != Reduction::in_order) return;
  for (Index count = 2; count <= std::min<Index>(divide_up(k, tile), 132); ++count) {
    Schedule& order = orders.emplace_back(known);
    order.split_k_count = count;
    order.split_k_tile = tile;
    order.split_k_balanced = true;
    order.reduction = Reduction::reversed_tree;
  }
}

}  // namespace

std::vector<Schedule> orders_of_k(const Schedule& known, const Unit& unit, Index k, bool thorough) {
  std::vector<Schedule> orders{known};
  // No order changes a sum of integers that wraps.
  if (unit.model.accumulation.overflow == Overflow::wrap) return orders;
  if (!has_splits(known)) {
    vary_among(orders, &Schedule::split_k_size, split_sizes(unit, k, thorough));
    if (thorough && known.residue_first == 0) add_interleavings(orders, k);
  }
  vary(orders, &Schedule::promote_every, [&](const Schedule& order) {
    std::vector<Index> intervals;
    if (!has_splits(order) || has_splits(known)) {
      for (Index interval = 16; interval < k && interval <= 1024; interval *= 2)
        intervals.push_back(interval);
    } else if (unit.model.a.bits() <= 8 && order.split_k_size > 128 && order.split_k_size % 128 == 0) {
      intervals.push_back(128);
    }
    return intervals;
  });
  vary(orders, &Schedule::residue_first, [&](const Schedule& order) {
    std::vector<Index> tiles;
    for (const Index tile : {8, 16, 32, 64, 128}) {
      const bool shifts_blocks = tile < k && tile % unit.block_span() == 0 && k % unit.block_span() != 0;
      const bool plausible =
          order.split_k_size % tile == 0 && (!has_splits(order) || tile == 32 || tile == 64);
      if (shifts_blocks && plausible && !order.split_k_interleaved &&
          order.promote_every == known.promote_every)
        tiles.push_back(tile);
    }
    return tiles;
  });
  // Promotion gives the same sums as a split, and is the likelier of the two for FP8.
  if (unit.model.a.bits() <= 8)
    std::stable_partition(orders.begin(), orders.end(),
                          [](const Schedule& order) { return !has_splits(order); });
  return orders;
}

std::vector<Schedule> library_orders(const Schedule& known, const Unit& unit, Index k) {
  const bool on_cores = unit.k == 1;
  std::vector<Schedule> orders{known};
  if (unit.model.accumulation.overflow == Overflow::wrap || (!on_cores && unit.model.a.bits() < 16))
    return orders;
  if (!has_splits(known)) {
    // A split is whole tiles of 128 bytes if K is, and else whole loads of 16 bytes.
    const Index bytes = on_cores ? 4 : unit.model.a.bytes();
    const Index grain = k % (128 / bytes) == 0 ? 128 / bytes : 16 / bytes;
    std::set<Index> sizes;
    for (Index count = 2; count <= 128; ++count) sizes.insert(round_up(divide_up(k, count), grain));
    std::erase_if(sizes, [k](Index size) { return size >= k; });
    vary_among(orders, &Schedule::split_k_size, {sizes.rbegin(), sizes.rend()});
  }
  if (on_cores) {
    add_orders_on_cores(orders, k);
    add_dot_orders(orders, k);
    return orders;
  }
  vary(orders, &Schedule::residue_first, [&](const Schedule& order) {
    const bool has_residue = k % unit.k != 0 || order.split_k_size % unit.k != 0;
    return has_residue && !order.split_k_interleaved ? std::vector<Index>{16, 32, 64, 128}
                                                     : std::vector<Index>{};
  });
  for (std::size_t i = 0, count = orders.size(); i < count && known.lanes == 0; ++i) {
    if (orders[i].residue_first != 0 && orders[i].residue_first != 64) continue;
    Schedule sliced = orders[i];
    sliced.lanes = 2;
    sliced.lane_run = 32;
    orders.push_back(sliced);
  }
  add_stream_k_orders(orders, 128 / unit.model.a.bytes(), k);
  return orders;
}

std::vector<Schedule> finishes(const Problem& problem, const Schedule& schedule) {
  std::vector<Schedule> all{schedule};
  const bool unscaled = schedule.alpha == 1 && schedule.beta == 1 && !problem.has_scales();
  if (problem.chain_c || (problem.epilogue.c && unscaled))
    vary_among(all, &Schedule::addend, {Addend::epilogue, Addend::chain});
  const auto splits = std::ranges::count_if(problem.order, &OrderedSegment::ends_split);
  if (splits > 1 && !problem.model().accumulation.format.is_integer()) {
    if (splits <= 64) vary_among(all, &Schedule::partial_format, {f16, bf16});
    vary_among(
        all, &Schedule::reduction,
        {Reduction::reversed, Reduction::tree, Reduction::in_place, Reduction::serial, Reduction::halves});
  }
  const bool narrows = !problem.out.is_integer() && !holds(problem.out, f32);
  if ((problem.chain_c || problem.epilogue.c || problem.epilogue.bias) && (narrows || !unscaled))
    vary_among<std::optional<EpilogueOrder>>(
        all, &Schedule::epilogue,
        {EpilogueOrder::fused_beta, EpilogueOrder::late_c, EpilogueOrder::late_bias});
  if (narrows) vary_among(all, &Schedule::out_rounding, {Rounding::rz});
  return all;
}

}  // namespace tcnum::detail
