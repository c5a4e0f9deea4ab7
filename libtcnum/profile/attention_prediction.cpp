// From a call of attention to a unit and a schedule.
#include "profile/attention_kernels.hpp"
#include "profile/contents.hpp"

namespace tcnum {
namespace detail {
namespace {

const FieldTable<AttentionCall>& attention_call_table() {
  using C = AttentionCall;
  static const FieldTable<C> table = {
      {"--in", "", "", &C::in},
      {"--batch", "", "", &C::batch},
      {"--heads", "", "", &C::heads},
      {"--kv-heads", "", "", &C::kv_heads},
      {"--queries", "", "", &C::queries},
      {"--keys", "", "", &C::keys},
      {"--head", "", "", &C::head},
      {"--value-head", "", "", &C::value_head},
      {"--causal", "", "", &C::causal},
      {"--mask", "", "", &C::mask},
      {"--kernels", "", "", &C::kernels},
      {"--splits", "", "", &C::splits},
      {"--nonpositive-scale", "", "", &C::nonpositive_scale},
  };
  return table;
}

AttentionCall spelled_out(AttentionCall call) {
  if (call.kv_heads == 0) call.kv_heads = call.heads;
  if (call.value_head == 0) call.value_head = call.head;
  for (const auto& [name, size, bits] : {std::tuple{"--batch", call.batch, 24},
                                         {"--heads", call.heads, 16},
                                         {"--kv-heads", call.kv_heads, 16},
                                         {"--queries", call.queries, 28},
                                         {"--keys", call.keys, 31},
                                         {"--head", call.head, 16},
                                         {"--value-head", call.value_head, 16}}) {
    if (size < 1 || size > Index{1} << bits)
      fail(OptionName{name}, " is ", size, "; it must be 1 to 2^", bits);
  }
  if (call.heads % call.kv_heads != 0)
    fail(OptionName{"--kv-heads"}, " is ", call.kv_heads, "; it must divide the ", call.heads, " heads");
  if (call.splits != 0) validate_attention({.splits = call.splits});
  validate(call.in);
  if (!call.kernels.empty()) call.kernels = join(kernels_to_try(call, nullptr), ",");
  return call;
}

AttentionPrediction follow_order(const ProfileContents& profile, AttentionOrder order, const Format& in,
                                 Basis basis) {
  const auto is_named = [&](const Instruction& row) { return row.name == order.instruction; };
  // A kernel that is carried over to another GPU takes the unit that it finds there.
  if (basis != Basis::recorded && (profile.architecture == nullptr ||
                                   std::ranges::none_of(profile.architecture->instructions, is_named))) {
    order.instruction.clear();
    order.schedule.three_products = false;
  }
  const auto [unit, row] = profile.unit_of(order, {.a = order.schedule.three_products ? tf32 : in});
  return {unit, row, order.kernel, order.schedule, order.note.empty() ? basis : Basis::assumed, order.note};
}

}  // namespace
}  // namespace detail

EnumNames enum_names(AttentionKernel /*unused*/) {
  static constexpr std::string_view names[] = {"cudnn", "flash", "efficient", "flash3"};
  return {"kernel", names};
}

AttentionCall attention_call(const AttentionOperands& operands, const Format& in, Index batch) {
  const Shape shape = attention_shape(operands);
  const Shape& keys = operands.k.shape;
  if (batch < 1 || keys.batches % batch != 0)
    detail::fail(detail::OptionName{"--batch"}, " is ", batch, "; it must divide the ", keys.batches,
                 " heads of K");
  return {batch,
          shape.batches / batch,
          keys.batches / batch,
          shape.rows,
          keys.rows,
          keys.columns,
          shape.columns,
          in,
          operands.causal,
          operands.mask.has_value(),
          operands.scale.value_or(1) <= 0};
}

void set_field(AttentionCall& call, std::string_view name, std::string_view value) {
  detail::set_by_table(detail::attention_call_table(), "a call of attention", call, name, value);
}

std::string to_string(const AttentionCall& call) {
  return detail::join(detail::words_of(detail::attention_call_table(), detail::spelled_out(call)), " ");
}

AttentionPrediction Profile::predict_attention(const AttentionCall& given) const {
  const AttentionCall call = detail::spelled_out(given);
  const auto& recorded = contents_->attention;
  const auto found = recorded.empty() ? recorded.end() : recorded.find(to_string(call));
  // A recorded guess that names no unit says only that no order was found.
  if (found != recorded.end() && !found->second.is_unfused &&
      (found->second.note.empty() || !found->second.instruction.empty()))
    return detail::follow_order(*contents_, found->second, call.in, Basis::recorded);

  const std::vector<AttentionKernel> kernels = detail::kernels_to_try(call, contents_->architecture);
  const auto taker = std::ranges::find_if(
      kernels, [&](AttentionKernel each) { return detail::refusal(each, call).empty(); });
  const AttentionKernel kernel = taker != kernels.end() ? *taker : kernels.back();
  const bool is_ampere = contents_->architecture != nullptr && contents_->architecture->name == "Ampere";
  const Index multiprocessors = provenance().multiprocessors > 0 ? provenance().multiprocessors
                                : is_ampere                      ? 108
                                                                 : 132;
  detail::AttentionOrder order = detail::order_of(kernel, call, multiprocessors);
  if (taker == kernels.end()) {
    order.note =
        detail::concat("PyTorch does not give the kernel ", kernel, " ", detail::refusal(kernel, call));
  } else if (!contents_->has_shipped_setting()) {
    order.note =
        detail::concat("attention is taken to follow the rules of an H100, with ", multiprocessors, " SMs");
  }
  const bool is_unfused = found != recorded.end() && found->second.is_unfused;
  if (found != recorded.end())
    order.note = is_unfused ? "the card gave the call to no fused kernel" : found->second.note;
  AttentionPrediction made = detail::follow_order(*contents_, order, call.in, Basis::inferred);
  made.is_fused = taker != kernels.end() && !is_unfused;
  return made;
}

AttentionPrediction Profile::follow_attention(std::string_view order, const AttentionCall& call) const {
  return detail::follow_order(*contents_, detail::AttentionOrder(order), detail::spelled_out(call).in,
                              Basis::recorded);
}

std::string AttentionPrediction::order() const {
  return detail::concat(
      "--kernel ", kernel, row != nullptr ? " --instruction " + row->name : " --baseline fma",
      schedule == AttentionSchedule{} ? "" : " ", detail::join(to_attention_options(schedule), " "));
}

std::string to_string(const AttentionPrediction& prediction) {
  return detail::concat(prediction.basis, ": ", prediction.order(),
                        prediction.note.empty() ? "" : "\n  because ", prediction.note);
}

}  // namespace tcnum
