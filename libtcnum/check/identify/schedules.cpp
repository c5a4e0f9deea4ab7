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

std::vector<Schedule> finishes(const Problem& problem, const Schedule& schedule) {
  std::vector<Schedule> all{schedule};
  const bool unscaled = schedule.alpha == 1 && schedule.beta == 1 && !problem.has_scales();
  if (problem.chain_c || (problem.epilogue.c && unscaled))
    vary_among(all, &Schedule::addend, {Addend::epilogue, Addend::chain});
  const auto splits = std::ranges::count_if(problem.order, &OrderedSegment::ends_split);
  if (splits > 1 && !problem.model().accumulation.format.is_integer()) {
    if (splits <= 64) vary_among(all, &Schedule::partial_format, {f16, bf16});
    vary_among(all, &Schedule::reduction, all_but_first<Reduction>());
  }
  const bool narrows = !problem.out.is_integer() && !holds(problem.out, f32);
  if ((problem.chain_c || problem.epilogue.c || problem.epilogue.bias) && (narrows || !unscaled))
    vary_among(all, &Schedule::epilogue, all_but_first<EpilogueOrder>());
  if (narrows) vary_among(all, &Schedule::out_rounding, {Rounding::rz});
  return all;
}

}  // namespace tcnum::detail
