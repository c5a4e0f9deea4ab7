#include "profile_arguments.hpp"

#include <algorithm>

#include "tcnum/profile_file.hpp"

namespace tcnum::cli {
namespace {

/// Those options that describe the call. The others would contradict the profile.
void take_call_options(const Options& options, LibraryCall& call) {
  if (options != Options{.gpu = options.gpu, .a = options.a, .b = options.b, .schedule = options.schedule})
    throw Error(
        "--profile chooses the unit and the schedule; beside it, give only --gpu and --in of the unit, and "
        "no --preset");
  for (const auto& [name, value] : options.schedule) {
    if (std::ranges::count(library_call_options(), name, &OptionSpec::name) == 0)
      throw Error("--profile chooses the schedule; leave out " + name);
    set_field(call, name, value);
  }
}

}  // namespace

void ProfileArguments::declare(Arguments& arguments) {
  arguments.group("Profile (in place of the unit and the schedule)");
  arguments.option("--profile", "NAME|FILE", "Sum as the library does on this GPU, or in this recording",
                   profile_);
  arguments.flag("--fast-accumulation", "The library may keep FP8 sums in the unit, and f16 ones in f16",
                 fast_accumulation_);
  arguments.group();
}

std::optional<Prediction> ProfileArguments::predict(const Options& options, const OperandTraits& traits,
                                                    LibraryCall call, bool has_several_scales) const {
  if (profile_.empty() && fast_accumulation_) throw Error("--fast-accumulation needs --profile");
  if (profile_.empty()) return std::nullopt;
  take_call_options(options, call);
  if (!options.a && (!traits.a || !traits.b || traits.a->bytes() > 2))
    throw Error("give --in, such as bf16, f16, tf32 or f32, to say what the library multiplies");
  if (has_several_scales && call.a_scale_layout == ScaleLayout{} && call.b_scale_layout == ScaleLayout{})
    throw Error("the scales decide the kernel, so --profile needs --a-scale-layout and --b-scale-layout");
  call.in = options.a ? *options.a : *traits.a;
  call.b = options.a ? options.b : traits.b;
  call.fast_accumulation = fast_accumulation_;
  Prediction made = choose_profile(profile_, options.gpu).predict(call);
  note("the order is " + to_string(made.basis) + (made.note.empty() ? "" : ", because " + made.note));
  return made;
}

ChosenUnit unit_of(const Prediction& prediction) {
  return {prediction.unit, prediction.row,
          prediction.row != nullptr ? to_string(*prediction.row) : "fma baseline"};
}

void refuse_regions(const std::optional<Prediction>& prediction) {
  if (prediction && !prediction->regions.empty())
    throw Error(
        "this call's order depends on the output's tile; `tcnum predict` gives each region's schedule");
}

}  // namespace tcnum::cli
