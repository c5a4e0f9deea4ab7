#include "ops/convolution/parts.hpp"

#include <set>

#include "model/traits.hpp"
#include "support/integers.hpp"
#include "tcnum/matmul.hpp"

namespace tcnum::detail {
namespace {

/// Whether leaving out an instruction whose products are all zero changes no bit, once another has come
/// before.
bool ignores_empty_instructions(const Unit& unit, const ConvolutionSchedule& schedule) {
  const auto* fused = std::get_if<Fused>(&unit.model.summation);
  const Accumulation& sum = unit.model.accumulation;
  const Schedule& steps = schedule.product;
  const bool counts_k = steps.split_k_size > 0 || steps.split_k_count > 1 || steps.promote_every > 0 ||
                        steps.residue_first > 0 || steps.lanes > 1 || steps.drop_last > 0 ||
                        schedule.paired_instructions || !schedule.regions.empty();
  return fused != nullptr && !steps.multiword && !counts_k &&
         fused->alignment_bits >= sum.format.fraction_bits && !sum.rounded_to &&
         sum.zero_sign == ZeroSign::positive && !acts_at_instructions(sum) &&
         unit.model.nans.rule == NanRule::fixed && !is_stochastic(unit, steps);
}

/// The ends of runs of at most `step`, which also end where a region or a stretch of `whole` does.
std::vector<Index> cut_side(Index size, Index whole, Index step, std::set<Index> ends) {
  for (Index first = 0; first < size; first += whole) {
    for (Index end = first; end < first + whole; end += step) ends.insert(end);
  }
  ends.insert(size);
  return {ends.lower_bound(0), ends.upper_bound(size)};
}

Schedule schedule_at(const ConvolutionSchedule& schedule, Index filter, Index place) {
  const Schedule* found = &schedule.product;
  for (const auto& [origin, shape, own] : schedule.regions) {
    if (filter >= origin.row && filter - origin.row < shape.rows && place >= origin.column &&
        place - origin.column < shape.columns)
      found = &own;
  }
  Schedule shifted = *found;
  shifted.row_offset += filter;
  shifted.column_offset += place;
  return shifted;
}

/// Those of `count` that one place of an image's result takes.
std::vector<Index> taps_at(const ConvolutionSchedule& schedule, const Windows& windows, Index count,
                           Index place) {
  const Windows::Triple corner = windows.corner(place);
  std::vector<Index> taps;
  for (Index tap = 0; tap < count; ++tap) {
    if (!schedule.skips_padding || windows.place(corner, windows.reach(tap)) >= 0) taps.push_back(tap);
  }
  if (schedule.reversed_taps) std::ranges::reverse(taps);
  return taps;
}

}  // namespace

std::vector<UnfoldedTerm> order_terms(const Unit& unit, const ConvolutionSchedule& schedule, Index channels,
                                      std::span<const Index> taps) {
  const Index tile = schedule.channel_tile > 0 ? schedule.channel_tile : channels;
  const bool is_trimmed = tile % unit.k == 0 && ignores_empty_instructions(unit, schedule);
  const Index zero_taps =
      round_up(std::ssize(taps), std::max<Index>(schedule.tap_tile, 1)) - std::ssize(taps);
  std::vector<UnfoldedTerm> terms;
  for (Index first = 0; first < channels; first += tile) {
    const Index end = is_trimmed ? std::min(first + tile, round_up(channels, unit.k)) : first + tile;
    for (const Index tap : taps) {
      for (Index channel = first; channel < end; ++channel) terms.push_back({channel, tap});
    }
    terms.insert(terms.end(), zero_taps * (end - first), {channels, 0});
  }
  if (!schedule.paired_instructions) return terms;
  const Index run = unit.k / 4;
  terms.resize(round_up(std::ssize(terms), 8 * run), {channels, 0});
  std::vector<UnfoldedTerm> paired;
  for (Index k = 0; k < std::ssize(terms); ++k) {
    const Index eighth = k / run % 8;
    paired.push_back(terms[k + (eighth % 4 * 2 + eighth / 4 - eighth) * run]);
  }
  return paired;
}

void ConvolutionPart::add_bias(const std::optional<MatrixView>& bias, Operands& operands) const {
  if (bias)
    (schedule.addend == Addend::chain ? operands.c : operands.bias) =
        bias->slice({0, 0, first_filter}, {1, 1, filters}).transposed();
}

ConvolutionPart part_of(const Sliding& sliding, const ConvolutionSchedule& schedule, const Position& output) {
  const Index place = output.batch * sliding.windows.count() + output.column;
  return {output.row,
          1,
          taps_at(schedule, sliding.windows, sliding.w.shape.columns, output.column),
          {place},
          schedule_at(schedule, output.row, place)};
}

ConvolutionBoxes::ConvolutionBoxes(const Sliding& sliding, const ConvolutionSchedule& schedule,
                                   Index most_filters, Index most_places)
    : schedule_(schedule), windows_(sliding.windows), taps_(sliding.w.shape.columns) {
  const Shape result = sliding.result();
  places_per_image_ = result.columns;
  std::set<Index> filter_ends;
  std::set<Index> place_ends;
  for (const auto& [origin, shape, own] : schedule.regions) {
    filter_ends.insert({origin.row, origin.row + shape.rows});
    place_ends.insert({origin.column, origin.column + shape.columns});
  }
  const Index places = result.batches * result.columns;
  rows_ = cut_side(result.rows, result.rows / sliding.groups, most_filters, filter_ends);
  columns_ = cut_side(places, places, most_places, place_ends);
}

std::vector<ConvolutionPart> ConvolutionBoxes::parts_of(Index box) const {
  const Position at = Shape{1, std::ssize(rows_) - 1, std::ssize(columns_) - 1}.position(box);
  std::map<std::vector<Index>, std::vector<Index>> places_by_taps;
  std::vector<Index>* same = nullptr;
  for (Index place = columns_[at.column]; place < columns_[at.column + 1]; ++place) {
    if (same == nullptr || schedule_.skips_padding)
      same = &places_by_taps[taps_at(schedule_, windows_, taps_, place % places_per_image_)];
    same->push_back(place);
  }
  const Index first = rows_[at.row];
  std::vector<ConvolutionPart> parts;
  for (auto& [taps, places] : places_by_taps) {
    const Schedule own = schedule_at(schedule_, first, places[0]);
    parts.push_back({first, rows_[at.row + 1] - first, taps, std::move(places), own});
  }
  return parts;
}

Index usual_places_per_box(const Sliding& sliding) {
  const Shape result = sliding.result();
  const Index places = result.batches * result.columns;
  const Index k = sliding.w.shape.rows * sliding.w.shape.columns;
  return round_up(divide_up(places, divide_up(places, k > 1 << 16 ? 32 : 256)), 32);
}

}  // namespace tcnum::detail
