// From a call of convolution to a unit and a schedule.
#include "profile/contents.hpp"

namespace tcnum {
namespace detail {
namespace {

const FieldTable<ConvolutionCall>& convolution_call_table() {
  using C = ConvolutionCall;
  const auto inherited = []<class T>(T ConvolutionGeometry::*member) -> T C::* { return member; };
  static const FieldTable<C> table = {
      {"--in", "", "", &C::in},
      {"--images", "", "", &C::images},
      {"--channels", "", "", &C::channels},
      {"--filters", "", "", &C::filters},
      {"--image", "", "", inherited(&C::image)},
      {"--filter", "", "", inherited(&C::filter)},
      {"--stride", "", "", inherited(&C::stride)},
      {"--padding", "", "", inherited(&C::padding)},
      {"--dilation", "", "", inherited(&C::dilation)},
      {"--groups", "", "", inherited(&C::groups)},
      {"--bias", "", "", &C::bias},
      {"--channels-last", "", "", &C::channels_last},
  };
  return table;
}

void check_call(const ConvolutionCall& call) {
  call.result();
  validate(call.in);
  if (call.images < 0 || call.filters < 0 || call.channels < 1 || call.channels % call.groups != 0 ||
      call.filters % call.groups != 0)
    fail("there cannot be ", call.images, " images of ", call.channels, " channels and ", call.filters,
         " filters in ", call.groups, " groups");
}

/// What most calls like it got on an H100.
std::string_view commonest_order(const ConvolutionCall& call) {
  const Index channels = call.channels / call.groups;
  // PyTorch has a depthwise kernel of its own.
  if (channels == 1 && call.groups > 1 && !call.channels_last)
    return call.image.values.size() < 3 ? "--baseline fma --channel-tile 1 --skips-padding --addend chain"
                                        : "--baseline fma --channel-tile 1 --skips-padding --addend epilogue";
  if (call.in == f32 || call.in == f64 || (channels < 8 && call.images < 4))
    return "--baseline fma --channel-tile 1";
  return call.in == tf32 || channels <= 32 ? "--channel-tile 32" : "--channel-tile 64";
}

ConvolutionPrediction follow_order(const ProfileContents& profile, const ConvolutionOrder& order,
                                   const ConvolutionCall& call) {
  const auto [unit, row] = profile.unit_of(order.product, {.a = call.in});
  const auto schedule_of = [&, is_tf32 = unit.model.a == tf32](const KernelOrder::Steps& steps) {
    Schedule schedule{.out = call.in == tf32 ? f32 : call.in};
    if (is_tf32) schedule.convert = profile.habits.tf32_conversion;
    steps.apply(schedule, call.channels / call.groups * call.filter.product());
    // Unless the order says where, PyTorch adds the bias to what cuDNN has stored.
    if (call.bias && schedule.addend == Addend::automatic) schedule.epilogue = EpilogueOrder::late_bias;
    return schedule;
  };
  const std::string& note = order.product.note;
  ConvolutionPrediction made{
      unit, row, order.layout, note.empty() ? Basis::recorded : Basis::assumed, note, order.is_finite_only};
  made.schedule.product = schedule_of(order.product.steps);
  for (const KernelOrder::Part& part : order.product.parts)
    made.schedule.regions.push_back({part.origin, part.shape, schedule_of(part.steps)});
  return made;
}

}  // namespace
}  // namespace detail

ConvolutionCall convolution_call(const ConvolutionOperands& operands, const Format& in) {
  const Shape shape = convolution_shape(operands);
  const MatrixView& x = operands.x;
  const bool channels_last = x.strides.row == 1 && x.shape.rows > 1 && x.shape.columns > 1;
  return {operands.geometry,         shape.batches, x.shape.rows, shape.rows, in,
          operands.bias.has_value(), channels_last};
}

void set_field(ConvolutionCall& call, std::string_view name, std::string_view value) {
  detail::set_by_table(detail::convolution_call_table(), "a call of convolution", call, name, value);
}

std::string to_string(const ConvolutionCall& call) {
  detail::check_call(call);
  ConvolutionCall shortest = call;
  for (Extents* each : {&shortest.stride, &shortest.padding, &shortest.dilation}) {
    if (std::ranges::count(each->values, each->values[0]) == std::ssize(each->values)) each->values.resize(1);
  }
  return detail::join(detail::words_of(detail::convolution_call_table(), shortest), " ");
}

ConvolutionPrediction Profile::predict_convolution(const ConvolutionCall& call) const {
  const auto found = contents_->convolutions.find(to_string(call));
  const bool is_listed = found != contents_->convolutions.end();
  if (is_listed && found->second.product.note.empty())
    return detail::follow_order(*contents_, found->second, call);
  detail::ConvolutionOrder order(detail::commonest_order(call));
  order.product.note = is_listed
                           ? found->second.product.note
                           : "the convolution was not recorded, so it gets the commonest order of an H100";
  return detail::follow_order(*contents_, order, call);
}

ConvolutionPrediction Profile::follow_convolution(std::string_view order, const ConvolutionCall& call) const {
  detail::check_call(call);
  return detail::follow_order(*contents_, detail::ConvolutionOrder(order), call);
}

std::string to_string(const ConvolutionPrediction& prediction) {
  const Instruction* row = prediction.row;
  return detail::concat(prediction.basis, ": ",
                        row != nullptr ? "--instruction " + row->name : "--baseline fma", " ",
                        detail::join(to_convolution_options(prediction.schedule), " "),
                        prediction.schedule.regions.empty() ? "" : ", with regions",
                        prediction.note.empty() ? "" : "\n  because ", prediction.note);
}

}  // namespace tcnum
