// The slips that only a convolution can make. Most give a tap another place of the image.
#include "check/diagnosis/diagnosis.hpp"
#include "check/diagnosis/runs.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// What a kernel reads for one tap, along one axis.
struct Reach {
  std::size_t axis;
  bool is_last;  ///< The axis is the one along which the image's memory runs.
  Index corner;  ///< Where the window starts, which may be on the padding.
  Index tap;
  Index taps;
  Index dilation;
  Index size;  ///< Of the image.

  Index right() const { return corner + tap * dilation; }
  std::optional<Index> inside(Index place) const {
    return place >= 0 && place < size ? std::optional(place) : std::nullopt;
  }
};

/// The place along the axis, or nothing for a zero.
using Reading = std::function<std::optional<Index>(const Reach&)>;

class ConvolutionSlips {
 public:
  ConvolutionSlips(const ProductWitnesses& witnesses, Suspects& suspects)
      : witnesses_(witnesses),
        suspects_(suspects),
        design_(witnesses.design),
        given_(design_.convolution()) {}

  void try_readings() {
    using Kind = Cause::Kind;
    consider({Kind::flipped_filter, "the filter is flipped, as in a true convolution"},
             [](const Reach& x) { return x.inside(x.corner + (x.taps - 1 - x.tap) * x.dilation); });
    consider({Kind::padding, "the padding is not zero, but the neighbouring row"},
             [](const Reach& x) { return x.is_last ? x.right() : x.inside(x.right()); });
    consider({Kind::padding, "the padding is not zero, but repeats the image's edge"},
             [](const Reach& x) { return std::clamp<Index>(x.right(), 0, x.size - 1); });
    consider({Kind::padding, "the padding is not zero, but mirrors the image"}, [](const Reach& x) {
      return x.inside(x.size - 1 - std::abs(x.size - 1 - std::abs(x.right())));
    });
    consider({Kind::padding, "the padding is not zero, but wraps around the image"},
             [](const Reach& x) { return (x.right() % x.size + x.size) % x.size; });
    consider({Kind::padding, "the padding before the image is left out"},
             [&](const Reach& x) { return x.inside(x.right() + given_.geometry.padding[x.axis]); });
    for (const Index shift : {-1, 1}) {
      const std::string text =
          concat("the padding before the image is one too ", shift < 0 ? "wide" : "narrow");
      consider({Kind::padding, text}, [=](const Reach& x) { return x.inside(x.right() + shift); });
      for (std::size_t axis = 0; axis < axes() && axes() > 1; ++axis)
        consider({Kind::padding, concat(text, ", along the axis ", axis)},
                 [=](const Reach& x) { return x.inside(x.right() + (x.axis == axis ? shift : 0)); });
    }
    for (std::size_t axis = 0; axis < axes() && axes() > 1; ++axis)
      consider({Kind::flipped_filter, concat("the filter is flipped along the axis ", axis)},
               [=](const Reach& x) {
                 return x.inside(x.corner + (x.axis == axis ? x.taps - 1 - x.tap : x.tap) * x.dilation);
               });
  }

  void try_channels() {
    KernelDesign by_channel = design_;
    by_channel.unfolding->layout = {.channel_tile = 1};
    const BoundDesign bound(by_channel, witnesses_.submission.execution);
    const auto [filters, channels, taps] = given_.w.shape;
    const FittedRun run =
        find_run(witnesses_, likely_runs_and_singles(channels), [&, size = taps](const WrongOutput& each) {
          SumsByRun sums;
          bound.with_output(each.at, [&](const Problem& own, const Position& at) {
            sums = product_by_run(own, at, each.exact, size);
          });
          return sums;
        });
    suspects_.consider(run.misfit,
                       {run.is_repeated ? Cause::Kind::repeated_channels : Cause::Kind::missing_channels,
                        describe(run, channels, "channel")});
  }

 private:
  std::size_t axes() const { return given_.geometry.image.values.size(); }

  /// The place of the image that a tap of one output reads.
  std::optional<Index> place_read(const Reading& reading, Index output, Index tap) const {
    const ConvolutionGeometry& geometry = given_.geometry;
    const Extents result = geometry.result();
    Index place = 0;
    Index step = 1;
    for (std::size_t axis = axes(); axis-- > 0; step *= geometry.image[axis]) {
      const Index corner = output % result[axis] * geometry.stride[axis] - geometry.padding[axis];
      const std::optional<Index> along =
          reading({axis, axis + 1 == axes(), corner, tap % geometry.filter[axis], geometry.filter[axis],
                   geometry.dilation[axis], geometry.image[axis]});
      if (!along) return std::nullopt;
      place += *along * step;
      output /= result[axis];
      tap /= geometry.filter[axis];
    }
    return place >= 0 && place < given_.x.shape.columns ? std::optional(place) : std::nullopt;
  }

  /// One filter on a copy of the window that is read.
  double sum_under(const Reading& reading, const Position& at) const {
    const auto [filters, channels, taps] = given_.w.shape;
    const Index first_channel = at.row / (filters / given_.geometry.groups) * channels;
    Matrix window(given_.x.format, {1, channels, taps});
    for (Index tap = 0; tap < taps; ++tap) {
      const std::optional<Index> place = place_read(reading, at.column, tap);
      for (Index channel = 0; place && channel < channels; ++channel)
        window.set_code({0, channel, tap}, given_.x.code({at.batch, first_channel + channel, *place}));
    }
    KernelDesign one{design_.unit,
                     {given_.w.slice({at.row, 0, 0}, window.shape()), window},
                     design_.schedule,
                     Unfolding{{{taps}, {taps}}}};
    if (given_.bias) one.operands.bias = given_.bias->slice({0, 0, at.row}, {1, 1, 1});
    return BoundDesign(one, witnesses_.submission.execution).terms_of({}).outer.sum;
  }

  void consider(Cause cause, const Reading& reading) {
    suspects_.consider(witnesses_.sums([&](const WrongOutput& each) { return sum_under(reading, each.at); }),
                       std::move(cause));
  }

  const ProductWitnesses& witnesses_;
  Suspects& suspects_;
  const KernelDesign& design_;
  ConvolutionOperands given_;
};

}  // namespace

void suspect_convolution(const ProductWitnesses& witnesses, Suspects& suspects) {
  ConvolutionSlips slips(witnesses, suspects);
  slips.try_channels();
  slips.try_readings();
}

}  // namespace tcnum::detail
