// A convolution cut into parts, each of which is one product.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "tcnum/convolution.hpp"

namespace tcnum::detail {

/// What one k multiplies.
struct UnfoldedTerm {
  Index channel;  ///< Within the group. Past its last one, the term is padding.
  Index tap;
};

/// The k of a product that takes these taps.
std::vector<UnfoldedTerm> order_terms(const Unit& unit, const ConvolutionSchedule& schedule, Index channels,
                                      std::span<const Index> taps);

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
  constexpr Triple corner(Index place) const {
    Triple first{};
    for (int i = 2; i >= 0; place /= axes_[i--].result)
      first[i] = place % axes_[i].result * axes_[i].stride - axes_[i].padding;
    return first;
  }

  /// How far a tap lies from the corner.
  constexpr Triple reach(Index tap) const {
    Triple far{};
    for (int i = 2; i >= 0; tap /= axes_[i--].filter) far[i] = tap % axes_[i].filter * axes_[i].dilation;
    return far;
  }

  /// The place of the image, or a negative number on the padding.
  constexpr Index place(const Triple& corner, const Triple& reach) const {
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

/// Some filters of one group, on places that take the same taps and the same schedule.
struct ConvolutionPart {
  Index first_filter;
  Index filters;
  std::vector<Index> taps;
  std::vector<Index> places;  ///< Counted through all the images.
  Schedule schedule;

  /// Puts the part's bias, if there is one, where its schedule takes it.
  void add_bias(const std::optional<MatrixView>& bias, Operands& operands) const;
};

/// The part that is one output alone.
ConvolutionPart part_of(const ConvolutionOperands& operands, const ConvolutionSchedule& schedule,
                        const Position& output);

/// The result cut into boxes of at most so many filters and places.
class ConvolutionBoxes {
 public:
  ConvolutionBoxes(const ConvolutionOperands& operands, const ConvolutionSchedule& schedule,
                   Index most_filters, Index most_places);

  Index count() const { return (std::ssize(rows_) - 1) * (std::ssize(columns_) - 1); }
  std::vector<ConvolutionPart> parts_of(Index box) const;

 private:
  const ConvolutionSchedule& schedule_;
  Windows windows_;
  Index taps_;
  Index places_per_image_;
  std::vector<Index> rows_;  ///< The boxes' edges.
  std::vector<Index> columns_;
};

/// The places of a box on the CPU. Stochastic roundings may depend on it, where taps are skipped.
Index usual_places_per_box(const ConvolutionOperands& operands);

}  // namespace tcnum::detail
