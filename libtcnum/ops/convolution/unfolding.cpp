#include "ops/convolution/unfolding.hpp"

#include "model/traits.hpp"

#include <array>
#include <map>
#include <set>

#include "support/integers.hpp"
#include "support/scratch.hpp"
#include "support/workers.hpp"
#include "tcnum/warnings.hpp"

namespace tcnum::detail {
namespace {

/// What one k multiplies.
struct UnfoldedTerm {
  Index channel;  ///< Within the group. Past its last one, the term is padding.
  Index tap;
};

/// Whether leaving out an instruction whose products are all zero changes no bit, once another has come
/// before.
bool ignores_empty_instructions(const Unit& unit, const ConvolutionSchedule& schedule) {
  const auto* fused = std::get_if<Fused>(&unit.model.summation);
  const Accumulation& sum = unit.model.accumulation;
  const Schedule& steps = schedule.product;
  const bool counts_k = steps.split_k_size > 0 || steps.split_k_count > 1 || steps.promote_every > 0 ||
                        steps.residue_first > 0 || steps.lanes > 1 || schedule.paired_instructions ||
                        !schedule.regions.empty();
  return fused != nullptr && !steps.multiword && !counts_k &&
         fused->alignment_bits >= sum.format.fraction_bits && !sum.rounded_to &&
         sum.zero_sign == ZeroSign::positive && !acts_at_instructions(sum) &&
         unit.model.nans.rule == NanRule::fixed && !is_stochastic(unit, steps);
}

std::vector<UnfoldedTerm> order_terms(const Unit& unit, const ConvolutionSchedule& schedule, Index channels,
                                      std::span<const Index> taps) {
  const Index tile = schedule.channel_tile > 0 ? schedule.channel_tile : channels;
  const bool is_trimmed = tile % unit.k == 0 && ignores_empty_instructions(unit, schedule);
  std::vector<UnfoldedTerm> terms;
  for (Index first = 0; first < channels; first += tile) {
    const Index end = is_trimmed ? std::min(first + tile, round_up(channels, unit.k)) : first + tile;
    for (const Index tap : taps) {
      for (Index channel = first; channel < end; ++channel) terms.push_back({channel, tap});
    }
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

/// The geometry in three dimensions.
class Windows {
 public:
  using Triple = std::array<Index, 3>;

  explicit Windows(const ConvolutionGeometry& geometry) {
    const Extents result = geometry.result();
    const std::size_t missing = 3 - result.values.size();
    for (std::size_t i = 0; i + missing < 3; ++i)
      axes_[missing + i] = {geometry.image[i],  geometry.filter[i],  result[i],
                            geometry.stride[i], geometry.padding[i], geometry.dilation[i]};
  }

  /// Where the window of one place of a result starts in the image.
  Triple corner(Index place) const {
    Triple first{};
    for (int i = 2; i >= 0; place /= axes_[i--].result)
      first[i] = place % axes_[i].result * axes_[i].stride - axes_[i].padding;
    return first;
  }

  /// How far a tap lies from the corner.
  Triple reach(Index tap) const {
    Triple far{};
    for (int i = 2; i >= 0; tap /= axes_[i--].filter) far[i] = tap % axes_[i].filter * axes_[i].dilation;
    return far;
  }

  /// The place of the image, or a negative number on the padding.
  Index place(const Triple& corner, const Triple& reach) const {
    Index number = 0;
    for (int i = 0; i < 3; ++i) {
      const Index at = corner[i] + reach[i];
      if (at < 0 || at >= axes_[i].image) return -1;
      number = number * axes_[i].image + at;
    }
    return number;
  }

 private:
  struct Axis {
    Index image = 1, filter = 1, result = 1, stride = 1, padding = 0, dilation = 1;
  };
  std::array<Axis, 3> axes_;
};

/// Gathers the operands of products, on one thread.
class Unfolder {
 public:
  Unfolder(const Unit& unit, const ConvolutionOperands& operands, const ConvolutionSchedule& schedule,
           const Shape& result)
      : unit_(unit), operands_(operands), schedule_(schedule), result_(result), windows_(operands.geometry) {
    for (Index tap = 0; tap < operands.w.shape.columns; ++tap) reaches_.push_back(windows_.reach(tap));
  }

  /// The places from `first` to `end`, by the taps that they take.
  std::map<std::vector<Index>, std::vector<Index>> places_by_taps(Index first, Index end) const {
    std::map<std::vector<Index>, std::vector<Index>> groups;
    std::vector<Index>* same = nullptr;
    for (Index place = first; place < end; ++place) {
      if (same == nullptr || schedule_.skips_padding) {
        const Windows::Triple corner = windows_.corner(place % result_.columns);
        std::vector<Index> taps;
        for (Index tap = 0; tap < std::ssize(reaches_); ++tap) {
          if (!schedule_.skips_padding || windows_.place(corner, reaches_[tap]) >= 0) taps.push_back(tap);
        }
        same = &groups[taps];
      }
      same->push_back(place);
    }
    return groups;
  }

  /// They stay valid until the next call.
  Operands gather(Index first_filter, Index filters, const std::vector<Index>& taps,
                  std::span<const Index> places) {
    if (const auto key = std::tuple(first_filter, filters, taps); key != gathered_) {
      terms_ = order_terms(unit_, schedule_, operands_.w.shape.rows, taps);
      gather_filters(first_filter, filters);
      gathered_ = key;
    }
    const Index group = first_filter / (result_.rows / operands_.geometry.groups);
    const Shape shape{1, std::ssize(terms_), std::ssize(places)};
    gather_images(group * operands_.w.shape.rows, places);
    return {filters_, {images_.data(), operands_.x.format, shape, Strides::row_major(shape)}};
  }

 private:
  static constexpr Index padding = std::numeric_limits<Index>::min();

  /// Copies the elements at these distances from `from`, with zeros for the padding.
  static void gather_row(const MatrixView& view, const void* from, std::span<const Index> offsets,
                         std::byte* to) {
    view.with_word([=](auto zero) {
      for (std::size_t j = 0; j < offsets.size(); ++j) {
        auto word = zero;
        if (offsets[j] != padding)
          std::memcpy(&word, static_cast<const std::byte*>(from) + offsets[j] * Index{sizeof word},
                      sizeof word);
        std::memcpy(to + j * sizeof word, &word, sizeof word);
      }
    });
  }

  void gather_filters(Index first, Index count) {
    const MatrixView& w = operands_.w;
    offsets_.clear();
    for (const auto& [channel, tap] : terms_)
      offsets_.push_back(channel < w.shape.rows ? channel * w.strides.row + tap * w.strides.column : padding);
    filters_ = Matrix(w.format, {1, count, std::ssize(terms_)});
    for (Index i = 0; i < count; ++i)
      gather_row(w, w.address({first + i, 0, 0}), offsets_,
                 static_cast<std::byte*>(filters_.mutable_view().address({0, i, 0})));
  }

  void gather_images(Index first_channel, std::span<const Index> places) {
    const MatrixView& x = operands_.x;
    const std::size_t count = places.size();
    offsets_.resize(reaches_.size() * count);
    for (std::size_t j = 0; j < count; ++j) {
      const Index image = places[j] / result_.columns * x.strides.batch;
      const Windows::Triple corner = windows_.corner(places[j] % result_.columns);
      for (std::size_t tap = 0; tap < reaches_.size(); ++tap) {
        const Index place = windows_.place(corner, reaches_[tap]);
        offsets_[tap * count + j] = place < 0 ? padding : image + place * x.strides.column;
      }
    }
    const Index row_bytes = std::ssize(places) * x.format.bytes();
    images_.reserve(std::ssize(terms_) * row_bytes);
    std::byte* row = images_.data();
    for (const auto& [channel, tap] : terms_) {
      if (channel < operands_.w.shape.rows) {
        gather_row(x, x.address({0, first_channel + channel, 0}),
                   std::span(offsets_).subspan(tap * count, count), row);
      } else {
        std::fill_n(row, row_bytes, std::byte{});
      }
      row += row_bytes;
    }
  }

  const Unit& unit_;
  const ConvolutionOperands& operands_;
  const ConvolutionSchedule& schedule_;
  Shape result_;
  Windows windows_;
  std::vector<Windows::Triple> reaches_;

  std::tuple<Index, Index, std::vector<Index>> gathered_;
  std::vector<UnfoldedTerm> terms_;
  std::vector<Index> offsets_;
  Matrix filters_;
  Scratch<std::byte> images_;
};

/// The ends of runs of at most `step`, which also end where a region or a stretch of `whole` does.
std::vector<Index> cut_side(Index size, Index whole, Index step, std::set<Index> ends) {
  for (Index first = 0; first < size; first += whole) {
    for (Index end = first; end < first + whole; end += step) ends.insert(end);
  }
  ends.insert(size);
  return {ends.lower_bound(0), ends.upper_bound(size)};
}

const Schedule& schedule_at(const ConvolutionSchedule& schedule, Index filter, Index place) {
  const Schedule* found = &schedule.product;
  for (const auto& [origin, shape, own] : schedule.regions) {
    if (filter >= origin.row && filter - origin.row < shape.rows && place >= origin.column &&
        place - origin.column < shape.columns)
      found = &own;
  }
  return *found;
}

}  // namespace

void for_each_unfolded_product(const Unit& unit, const ConvolutionOperands& operands,
                               const ConvolutionSchedule& schedule, const Execution& execution,
                               const std::function<void(const UnfoldedProduct&)>& action) {
  const Shape result = convolution_shape(operands);
  if (result.size() == 0) return;
  const Index places = result.batches * result.columns;
  const Index filters = result.rows / operands.geometry.groups;
  const Index k = operands.w.shape.rows * operands.w.shape.columns;
  const Index threads = thread_count(execution.threads);

  // Places are cut first, since each cut of the filters unfolds the images again.
  const Index place_step = round_up(divide_up(places, divide_up(places, k > 1 << 16 ? 32 : 256)), 32);
  const Index place_jobs = divide_up(places, place_step) * operands.geometry.groups;
  const Index filter_cuts = place_jobs >= 4 * threads || place_jobs % threads == 0 ? 1 : threads;
  const Index filter_step = std::min<Index>(round_up(divide_up(filters, filter_cuts), 32), 1024);
  std::set<Index> filter_ends;
  std::set<Index> place_ends;
  for (const auto& [origin, shape, own] : schedule.regions) {
    filter_ends.insert({origin.row, origin.row + shape.rows});
    place_ends.insert({origin.column, origin.column + shape.columns});
  }
  const std::vector<Index> rows = cut_side(result.rows, filters, filter_step, filter_ends);
  const std::vector<Index> columns = cut_side(places, places, place_step, place_ends);
  const Shape jobs{1, std::ssize(rows) - 1, std::ssize(columns) - 1};

  Execution alone = execution;
  alone.threads = 1;
  alone.progress = {};
  const auto work = [&](const auto& next_job) {
    Unfolder unfolder(unit, operands, schedule, result);
    for (Index job = next_job(); job >= 0; job = next_job()) {
      const Position at = jobs.position(job);
      const Index first = rows[at.row];
      const Index count = rows[at.row + 1] - first;
      for (const auto& [taps, some] : unfolder.places_by_taps(columns[at.column], columns[at.column + 1])) {
        UnfoldedProduct product{unfolder.gather(first, count, taps, some),
                                schedule_at(schedule, first, some[0]), first, some, alone};
        product.schedule.row_offset += first;
        product.schedule.column_offset += some[0];
        if (operands.bias)
          (product.schedule.addend == Addend::chain ? product.operands.c : product.operands.bias) =
              operands.bias->slice({0, 0, first}, {1, 1, count}).transposed();
        action(product);
      }
    }
  };
  share_jobs(jobs.size(), execution, work, /*worth_watching=*/result.size() > 150'000'000 / k);
}

}  // namespace tcnum::detail
