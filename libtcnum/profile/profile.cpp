#include "profile/call.hpp"
#include "profile/contents.hpp"

namespace tcnum {
namespace detail {
namespace {

/// Other cards of its architecture have other numbers of SMs, or other kernels.
bool names_shipped_card(std::string_view gpu) {
  constexpr std::string_view names[] = {"h100", "h100sxm", "h100sxm5", "h100sxm580gb", "h10080gbhbm3"};
  const std::string name = folded(gpu);
  return std::ranges::count(names, name.substr(name.starts_with("nvidia") ? 6 : 0)) > 0;
}

const ProfileContents* shipped_for(const Architecture* architecture) {
  return architecture != nullptr && architecture->name == "Hopper" ? shipped_profile().get() : nullptr;
}

Prediction unit_for(const ProfileContents& profile, const KernelOrder& order, const LibraryCall& call) {
  const Format in = call.backward ? *profile.habits.f16_gradients : call.in;
  const std::optional<Format> accumulator =
      in == f16 && call.fast_accumulation ? std::optional(f16) : std::nullopt;
  const auto [unit, row] =
      profile.unit_of(order, {.a = in, .b = call.b, .accumulator = accumulator, .scale = call.unit_scale});
  return {unit, row};
}

/// The habits and the call's own arguments, and then the order's steps.
Schedule schedule_for(const Habits& habits, const KernelOrder::Steps& steps, const LibraryCall& call,
                      const Unit& unit) {
  Schedule schedule{.convert = Rounding::rne, .addend = Addend::epilogue};
  if (unit.model.a == tf32) schedule.convert = habits.tf32_conversion;
  if (call.backward) schedule.convert = Rounding::rz;
  if (call.in.bytes() == 1 && !call.in.is_integer() && !call.fast_accumulation)
    schedule.promote_every = habits.fp8_promotion;
  if (call.has_c) {
    Schedule trial;
    steps.apply(trial, call.k);
    if (trial.split_k_count > 1 && trial.reduction != Reduction::serial)
      schedule.epilogue = EpilogueOrder::fused_beta;
    else if (trial.split_k_count < 2 && call.beta == 1 && call.in.bytes() == 2 && unit.k > 1)
      schedule.epilogue = habits.c_epilogue;
  }
  steps.apply(schedule, call.k);
  schedule.alpha = call.alpha;
  schedule.beta = call.beta;
  schedule.out = output_format(call);
  if (schedule.out->bytes() == 1) schedule.out_overflow = Overflow::saturate;
  if (call.a_scale_layout != ScaleLayout{}) schedule.a_scale_layout = call.a_scale_layout;
  if (call.b_scale_layout != ScaleLayout{}) schedule.b_scale_layout = call.b_scale_layout;
  return schedule;
}

Prediction follow(const ProfileContents& profile, const KernelOrder& order, const LibraryCall& call,
                  Basis basis) {
  Prediction made = unit_for(profile, order, call);
  made.schedule = schedule_for(profile.habits, order.steps, call, made.unit);
  for (const KernelOrder::Part& part : order.parts)
    made.regions.push_back(
        {part.origin, part.shape, schedule_for(profile.habits, part.steps, call, made.unit)});
  made.note = order.note;
  made.basis = order.note.empty() ? basis : Basis::assumed;
  return made;
}

/// Kernels load at most 16 bytes at a time, so operands that allow that should all get the same ones.
LibraryCall fully_aligned(LibraryCall call) {
  const auto is_aligned = [&](Index elements) { return elements * call.in.bytes() % 16 == 0; };
  const auto [a_dense, b_dense] = dense_strides(call);
  if (is_aligned(call.a_stride) && is_aligned(a_dense)) call.a_stride = 0;
  if (is_aligned(call.b_stride) && is_aligned(b_dense)) call.b_stride = 0;
  if (call.alignment >= 16) call.alignment = LibraryCall{}.alignment;
  return call;
}

LibraryCall without_factors(LibraryCall call) {
  call.has_c = call.c_is_row = false;
  call.alpha = call.beta = 1;
  return call;
}

void demote(Prediction& prediction, const auto&... why) {
  if (prediction.basis != Basis::assumed) prediction.note = concat(why...);
  prediction.basis = Basis::assumed;
}

/// By the call itself, or else by the nearest that the profile has.
std::optional<Prediction> look_up(const ProfileContents& profile, const LibraryCall& call) {
  if (const auto [order, basis] = profile.find(call); order != nullptr)
    return follow(profile, *order, call, basis);
  const LibraryCall aligned = fully_aligned(call);
  if (const KernelOrder* order = profile.find(aligned).first)
    return follow(profile, *order, call, Basis::inferred);
  const KernelOrder* order = profile.find(without_factors(aligned)).first;
  if (order == nullptr) return std::nullopt;
  Prediction made = follow(profile, *order, call, Basis::inferred);
  demote(made, "the order was measured without C or alpha");
  return made;
}

}  // namespace
}  // namespace detail

EnumNames enum_names(Basis /*unused*/) {
  static constexpr std::string_view names[] = {"recorded", "inferred", "assumed"};
  return {"basis", names};
}

Profile::Profile(std::string_view gpu)
    : contents_(detail::names_shipped_card(gpu) ? detail::shipped_profile()
                                                : std::make_shared<const Profile::Contents>(gpu)) {}

const Provenance& Profile::provenance() const { return contents_->provenance; }

Prediction Profile::predict(const LibraryCall& given) const {
  const LibraryCall call = detail::normalised(given, contents_->habits);
  if (call.in.is_integer() || call.m == 0 || call.n == 0 || call.k == 0)
    return detail::follow(*contents_, {}, call, Basis::inferred);  // No order can change a bit.
  std::optional<Prediction> made = detail::look_up(*contents_, call);
  const detail::ProfileContents* shipped = made ? nullptr : detail::shipped_for(contents_->architecture);
  if (shipped != nullptr && shipped != contents_.get()) {
    made = detail::look_up(*shipped, call);
    if (made && !contents_->has_shipped_setting())
      detail::demote(*made, "the order is that of ", shipped->provenance);
  }
  if (made) return *std::move(made);
  Prediction guess = detail::follow(*contents_, {}, call, Basis::inferred);
  detail::demote(guess,
                 provenance().card.empty() && shipped == nullptr ? "no profile covers this GPU"
                                                                 : "the profile has no such call",
                 ", so K is taken not to be split");
  return guess;
}

std::string Profile::habits() const { return to_string(contents_->habits); }

std::vector<std::string> Profile::orders() const {
  std::vector<std::string> texts;
  for (const detail::KernelOrder& order : contents_->orders) texts.push_back(order.text);
  if (contents_ == detail::shipped_profile()) return texts;
  for (const detail::KernelOrder& order : detail::shipped_profile()->orders) texts.push_back(order.text);
  return texts;
}

std::string Profile::kind_of(const LibraryCall& call) const {
  return detail::options_of_call(detail::normalised(call, contents_->habits));
}

Prediction Profile::follow(std::string_view order, const LibraryCall& call) const {
  return detail::follow(*contents_, detail::KernelOrder(order), detail::normalised(call, contents_->habits),
                        Basis::recorded);
}

std::string to_string(const Provenance& provenance) {
  if (provenance.card.empty()) return provenance.gpu + ", of which nothing was measured";
  return detail::concat(provenance.library, " on the ", provenance.card, " with ", provenance.multiprocessors,
                        " SMs");
}

}  // namespace tcnum
