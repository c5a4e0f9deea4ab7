#include "analysis/identify/schedules.hpp"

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
    vary(orders, &Schedule::split_k_size,
         [&](const Schedule& /*unused*/) { return split_sizes(unit, k, thorough); });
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

std::vector<Schedule> places_of_c(const Problem& problem, const Schedule& schedule) {
  std::vector<Schedule> places{schedule};
  vary(places, &Schedule::addend, [&](const Schedule& /*unused*/) -> std::vector<Addend> {
    if (problem.chain_c) return {Addend::epilogue};
    const bool unscaled = schedule.alpha == 1 && schedule.beta == 1 && !problem.a_scale && !problem.b_scale;
    if (problem.epilogue_c && unscaled) return {Addend::chain};
    return {};
  });
  return places;
}

std::vector<Schedule> finishes(const Problem& problem, const Schedule& schedule) {
  const Format& accumulator = problem.model().accumulation.format;
  const auto splits = std::count_if(problem.plan.begin(), problem.plan.end(),
                                    [](const Segment& segment) { return segment.ends_split; });
  const bool narrows = !problem.out.is_integer() && !holds(problem.out, f32);
  std::vector<Schedule> all{schedule};
  if (splits > 1 && !accumulator.is_integer()) {
    if (splits <= 64)
      vary(all, &Schedule::partial_format, [](const Schedule& /*unused*/) { return std::vector{f16, bf16}; });
    vary(all, &Schedule::reduction, [&](const Schedule& each) {
      std::vector<Reduction> others;
      if (splits > 2) others.push_back(Reduction::reversed);
      if (splits > 3) others.push_back(Reduction::tree);
      if (each.partial_format) others.push_back(Reduction::in_place);
      return others;
    });
    // Rounding a chain's result to its own format changes nothing.
    const auto idle = [&](const Schedule& each) {
      return each.partial_format == accumulator && each.reduction != Reduction::in_place &&
             each.promote_every == 0;
    };
    if (!schedule.partial_format) std::erase_if(all, idle);
  }
  vary(all, &Schedule::epilogue, [&](const Schedule& /*unused*/) {
    std::vector<EpilogueOrder> others;
    const bool multiplies = schedule.alpha != 1 || schedule.beta != 1 || problem.a_scale || problem.b_scale;
    if (problem.epilogue_c && multiplies) others.push_back(EpilogueOrder::fused_beta);
    if (problem.epilogue_c && (narrows || multiplies)) others.push_back(EpilogueOrder::late_c);
    if (problem.bias && narrows) others.push_back(EpilogueOrder::late_bias);
    return others;
  });
  const bool rounds =
      narrows && (problem.out != accumulator || problem.plan.size() > 1 || problem.has_epilogue());
  if (rounds)
    vary(all, &Schedule::out_rounding, [](const Schedule& /*unused*/) { return std::vector{Rounding::rz}; });
  return all;
}

}  // namespace tcnum::detail
