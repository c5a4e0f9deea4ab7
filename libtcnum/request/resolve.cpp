// The policy: who chooses the unit and the schedule, the user or a profile.
#include <random>

#include "model/schemes.hpp"
#include "profile/call.hpp"
#include "profile/emulation.hpp"
#include "support/text.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/request.hpp"

namespace tcnum {
namespace {

using detail::concat;
using detail::fail;
using detail::OptionName;

/// Whether it says more of the unit than the GPU and the operands' formats.
bool names_a_unit(const Request& request) {
  return request.model || request.accumulator || request.sparse || !request.instruction.empty() ||
         !request.reading.empty() || !request.baseline.empty() || !request.settings.empty();
}

bool names_formats(const Request& request) {
  return request.a || request.model || !request.instruction.empty();
}

/// Beside a library's call, even a format makes the unit the user's own, since the call has formats already.
bool is_own_unit(const Request& request) {
  return names_a_unit(request) || (request.purpose == Purpose::library && request.a);
}

Schedule given_schedule(const Request& request) {
  return request.schedule.over(request.preset.value_or(Schedule{}));
}

/// The request's preset, as it is on this row's GPU.
Schedule preset_on(const Request& request, const Instruction* row) {
  Schedule preset = request.preset.value_or(Schedule{});
  if (row != nullptr && converts_as_library(request)) preset.convert = library_conversion(*row);
  return preset;
}

void refuse_own_choices(const Request& request, bool has_others) {
  if (has_others || names_a_unit(request) || request.preset || !request.convolution.empty())
    fail(OptionName{"--profile"}, " chooses the unit and the order; beside it, give only ",
         OptionName{"--gpu"}, " and ", OptionName{"--in"}, ", and no ", OptionName{"--preset"});
}

/// Whether a library's call in this format is one for the scheme.
bool serves(MultiwordScheme scheme, const Format& in, bool is_product) {
  if (!is_product && detail::reads_whole_operands(scheme)) return false;
  return scheme == MultiwordScheme::cublas_fp64 ? in == f64 : in.bytes() > 2;
}

/// The request as it applies to a library's call in this format.
Request for_operands_in(Request request, const Format& in, bool is_product = true) {
  const Schedule schedule = given_schedule(request);
  if (request.purpose != Purpose::library || !schedule.multiword) return request;
  if (serves(*schedule.multiword, in, is_product)) {
    if (!names_formats(request)) request.a = facts_of(*schedule.multiword).format;
    return request;
  }
  request.a = request.b = request.accumulator = std::nullopt;
  request.instruction.clear();
  Changes<Schedule> others;
  for (const auto& [name, value] : request.schedule.fields()) {
    if (name != "multiword" && name != "words" && name != "word_products" && name != "mantissa_bits")
      others.set(name, value);
  }
  request.schedule = others;
  if (request.preset) {
    request.preset->multiword.reset();
    request.preset->words = request.preset->word_products = request.preset->mantissa_bits = 0;
  }
  return request;
}

/// The user's unit, for operands in `in` unless it has formats of its own.
ChosenUnit own_unit(Request request, const OperandTraits& operands, const Format& in) {
  if (!names_formats(request) && in.bytes() > 2) request.a = in;
  return choose_unit(request, operands);
}

/// What a library multiplies. f32 could stand for itself or for tf32, so the user must say.
Format library_format(const Request& request, const std::optional<Format>& own) {
  if (!request.a && (!own || own->bytes() > 2))
    fail("give ", OptionName{"--in"}, ", such as bf16, f16, tf32 or f32, to say what the library multiplies");
  return request.a ? *request.a : *own;
}

template <class Predicted>
void use_unit(Resolved<Predicted>& made, const ChosenUnit& chosen) {
  made.unit = chosen.unit;
  made.row = chosen.row;
  made.name = chosen.name;
}

template <class Predicted>
void assume(Resolved<Predicted>& made, std::string why) {
  made.basis = Basis::assumed;
  made.note = std::move(why);
}

/// Adds what follows from the unit and the steps of its products. `subject` is what the basis is of.
template <class Predicted>
Resolved<Predicted> completed(Resolved<Predicted> made, const Schedule& steps, const Request& request,
                              const OperandTraits& operands, const std::string& subject = "the order") {
  const Model model = apparent_unit(made.unit, steps).model;
  made.a = model.a;
  made.b = model.b;
  made.accumulator = model.accumulation.format;
  made.out = steps.out.value_or(made.accumulator);
  if (made.name.empty()) made.name = made.row != nullptr ? to_string(*made.row) : "fma baseline";
  if (made.basis != Basis::given) made.base = steps;
  made.execution = request.execution;
  made.purpose = request.purpose;
  made.is_text = operands.is_text;

  made.notes = notes_on(made.row);
  if (made.basis == Basis::assumed)
    made.notes.push_back({{}, {}, concat(subject, " is assumed, because ", made.note)});
  if (made.basis != Basis::given && steps.drop_last > 0)
    made.notes.push_back({"drop_last", "--drop-last",
                          concat("is ", steps.drop_last,
                                 " here: in this order cuBLAS leaves out the last products by mistake, "
                                 "so its result is wrong")});
  const SchemeFacts scheme = steps.multiword ? facts_of(*steps.multiword) : SchemeFacts{};
  if (!scheme.measured && !scheme.source.empty()) {
    const char* const evidence =
        scheme.gives_published_errors
            ? ", and gives its published errors, but no result from a GPU tests its bits"
            : ", and no result from a GPU tests it";
    made.notes.push_back(
        {{}, {}, concat(*steps.multiword, " follows the steps of ", scheme.source, evidence)});
    if (request.purpose == Purpose::library) assume(made, made.notes.back().text);
  }
  return made;
}

template <class Predicted>
void draw_missing_seed(Resolved<Predicted>& made, Schedule& steps, const Request& request) {
  made.is_unseeded = steps.seed == 0 && !request.schedule.has("seed") && is_stochastic(made.unit, steps);
  if (made.is_unseeded) steps.seed = made.base.seed = fresh_seed();
}

void refuse_unseeded(bool is_unseeded) {
  if (is_unseeded)
    fail("the rounding is stochastic, so give the ", OptionName{"--seed"}, " that made the result");
}

Resolved<Prediction> by_profile(const Request& request, const OperandTraits& operands, LibraryCall call) {
  refuse_own_choices(request, false);
  for (const auto& [name, value] : request.schedule.fields()) {
    if (!table_of<LibraryCall>().find(name))
      fail(OptionName{"--profile"}, " chooses the schedule; leave out ",
           OptionName{table_of<Schedule>().option(name).name});
    set_field(call, name, value);
  }
  call.in = library_format(request, operands.b ? operands.a : std::nullopt);
  call.b = request.a ? request.b : operands.b;
  call.fast_accumulation = request.fast_accumulation;
  if (operands.has_several_scales && call.a_scale_layout == ScaleLayout{} &&
      call.b_scale_layout == ScaleLayout{})
    fail("the scales decide the kernel, so ", OptionName{"--profile"}, " needs ",
         OptionName{"--a-scale-layout"}, " and ", OptionName{"--b-scale-layout"});
  return {choose_profile(request).predict(call)};
}

/// What the user gave applies over the library's habits, in a kernel that does not split K.
Resolved<Prediction> as_library(const Request& request, const OperandTraits& operands, LibraryCall call) {
  const Profile profile = choose_profile(request);
  const bool has_own_steps = request.preset || !request.schedule.empty();
  if (!is_own_unit(request) && !has_own_steps) return {profile.predict(call)};
  Resolved<Prediction> made;
  if (is_own_unit(request)) {
    call.backward = false;
    use_unit(made, own_unit(request, operands, request.gpu.empty() && call.in == tf32 ? f32 : call.in));
    made.schedule = profile.habits_for(call, made.unit);
    assume(made, "the unit was chosen, so K is not split");
  } else {
    made = {profile.follow(call, {})};
  }
  if (!has_own_steps) return made;
  const Schedule habits = made.schedule;
  made.base = request.preset ? preset_on(request, made.row) : habits;
  if (habits.out->bytes() == 1) made.base.out_overflow = habits.out_overflow;
  made.schedule = request.schedule.over(made.base);
  // These are the call's, whatever the user's schedule says.
  for (Schedule* each : {&made.base, &made.schedule}) {
    each->alpha = habits.alpha;
    each->beta = habits.beta;
    each->alpha_imag = habits.alpha_imag;
    each->beta_imag = habits.beta_imag;
    each->out = habits.out;
  }
  validate(made.schedule);
  made.basis = Basis::given;
  made.note.clear();
  return made;
}

}  // namespace

std::uint64_t fresh_seed() {
  thread_local std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

void require_seed(const Resolved<Prediction>& resolved) { refuse_unseeded(resolved.is_unseeded); }

void require_seed(const Resolved<ConvolutionPrediction>& resolved) { refuse_unseeded(resolved.is_unseeded); }

Schedule choose_schedule(const Request& request) {
  const Schedule schedule = given_schedule(request);
  validate(schedule);
  return schedule;
}

bool converts_as_library(const Request& request) {
  return request.preset && request.preset->convert && !request.schedule.has("convert") &&
         !given_schedule(request).multiword &&
         std::ranges::count(presets(), *request.preset, &Preset::schedule) > 0;
}

Profile choose_profile(const Request& request) {
  if (!request.profile) return Profile(request.gpu);
  const std::string& own = request.profile->provenance().gpu;
  if (request.gpu != own && !request.gpu.empty() &&
      &find_architecture(request.gpu) != &find_architecture(own)) {
    fail(OptionName{"--gpu"}, " is ", detail::quoted(request.gpu), ", but the profile is of ",
         detail::quoted(own), "; leave it out");
  }
  return *request.profile;
}

Resolved<Prediction> as_blas_call(Resolved<Prediction> made, const Request& request, double alpha,
                                  double beta) {
  Schedule habits{.convert = Rounding::rne};
  if (made.row != nullptr) {
    const LibraryCall call{.in = made.a, .b = made.b, .has_c = true, .beta = beta};
    habits = Profile(Provenance{made.row->architecture}).habits_for(call, made.unit, {request.schedule});
  }
  const bool has_habits = !request.preset && !request.profile && !made.schedule.multiword;
  const auto adopt = [&](std::string_view name, auto field) {
    if (has_habits && !request.schedule.has(name)) made.schedule.*field = made.base.*field = habits.*field;
  };
  adopt("convert", &Schedule::convert);
  adopt("promote_every", &Schedule::promote_every);
  if (made.schedule.addend != Addend::chain) adopt("epilogue", &Schedule::epilogue);
  for (Schedule* each : {&made.schedule, &made.base}) {
    each->alpha = alpha;
    each->beta = beta;
    if (each->addend == Addend::automatic) each->addend = Addend::epilogue;
  }
  return made;
}

bool has_own_unit(const Request& request, const Format& in) {
  return is_own_unit(for_operands_in(request, in));
}

std::string library_obstacle(const Request& given, const LibraryCall& call) {
  const Request request = for_operands_in(given, call.in);
  if (names_formats(request))
    return call.in.is_integer() ? "the unit chosen is for floating-point tensors" : "";
  if (call.in.bytes() <= 2 || request.gpu.empty()) return "";
  const Profile profile = choose_profile(request);
  // With a K of 1 and nothing to add, every kernel rounds the same one product.
  const bool has_order = call.k != 1 || call.is_complex || call.bias || call != detail::without_factors(call);
  const bool is_unknown = is_own_unit(request) || (has_order && profile.provenance().card.empty());
  if (!is_unknown || profile.follow(call, {}).row != nullptr) return "";
  return concat("the ", request.gpu, " multiplies ", call.in == tf32 ? f32 : call.in,
                " on its ordinary cores");
}

bool depends_on_sizes(const Request& request) {
  return request.profile || detail::folded(request.baseline) == "exact";
}

Resolved<Prediction> resolve(const Request& given, const OperandTraits& operands, LibraryCall call) {
  Request request = for_operands_in(given, call.in);
  const bool is_cublas = given_schedule(request).multiword == MultiwordScheme::cublas_fp64;
  if (is_cublas && request.profile) request.gpu = choose_profile(request).provenance().gpu;
  Resolved<Prediction> made;
  if (request.purpose == Purpose::library) {
    made = as_library(request, operands, call);
  } else if (request.profile && !is_cublas) {
    made = by_profile(request, operands, call);
  } else {
    if (request.fast_accumulation)
      fail(OptionName{"--fast-accumulation"}, " needs ", OptionName{"--profile"});
    validate(given_schedule(request));
    // The exact baseline rounds once, so its one instruction takes the products of both parts.
    const bool is_one_sum = call.is_complex && detail::folded(request.baseline) == "exact";
    OperandTraits unfolded = operands;
    if (is_one_sum) unfolded.k = 2 * std::max<Index>(operands.k, 1);
    use_unit(made, choose_unit(request, unfolded));
    made.base = preset_on(request, made.row);
    if (is_one_sum) made.base.complex_terms = ComplexTerms::pairs;
    made.schedule = request.schedule.over(made.base);
    made.basis = Basis::given;
  }
  const Schedule base = made.base;
  if (is_cublas) detail::leave_to_card(made, choose_profile(request));
  made = completed(made, made.schedule, request, operands);
  // The card chooses only the order, so the user's fields may still be idle.
  if (is_cublas) made.base = base;
  // Even a cut that leaves K whole has the effect of replacing the card's.
  if (is_cublas && !request.gpu.empty() && made.schedule.split_k_count < 2)
    made.base = detail::with_cuts_of(made.schedule, base);
  draw_missing_seed(made, made.schedule, request);
  return made;
}

Resolved<AttentionPrediction> resolve(const Request& given, const OperandTraits& operands,
                                      AttentionCall call) {
  const Request request = for_operands_in(given, operands.a.value_or(f64), false);
  const bool is_library = request.purpose == Purpose::library;
  if (detail::folded(request.baseline) == "exact" && !is_library)
    fail("attention does not run on the exact baseline; use the baseline fma in f64");
  const bool names_a_card = request.profile || !request.gpu.empty();
  std::optional<ChosenUnit> own;
  // No kernel of PyTorch's multiplies in plain tf32, so that format asks for the unit itself.
  if (is_own_unit(request) || !names_a_card || request.a == tf32) own = choose_unit(request, operands);
  if (!own && !request.a && (!operands.a || operands.a->bytes() == 8))
    fail("give ", OptionName{"--in"}, ", such as bf16, to say what the kernel multiplies");
  call.in = own && !is_library         ? own->unit.model.a
            : request.a && !is_library ? *request.a
                                       : operands.a.value();
  if (!request.kernels.empty()) call.kernels = request.kernels;
  if (request.splits != 0) call.splits = request.splits;

  Resolved<AttentionPrediction> made{choose_profile(request).predict(call)};
  made.schedule = request.attention.over(made.schedule);
  validate(made.schedule);
  if (own) use_unit(made, *own);
  if (own && is_library) {
    assume(made, "the unit was chosen");
  } else if (!names_a_card) {
    made.basis = Basis::given;
  }
  made = completed(made, {}, request, operands, concat("the kernel, ", made.kernel, ","));
  if (made.schedule.three_products) made.a = made.b = f32;
  made.out = made.a == tf32 ? f32 : made.a;
  return made;
}

void add_variation(Resolved<AttentionPrediction>& resolved, const AttentionReport& report) {
  if (report.note().empty()) return;
  assume(resolved, report.note());
  resolved.notes.push_back({{}, {}, report.note()});
}

Resolved<ConvolutionPrediction> resolve(const Request& given, const OperandTraits& operands,
                                        ConvolutionCall call,
                                        const std::optional<ConvolutionOrder>& of_engine) {
  const Request request = for_operands_in(given, call.in, false);
  Resolved<ConvolutionPrediction> made;
  if (request.purpose == Purpose::library) {
    made = {choose_profile(request).predict_convolution(call, of_engine)};
    if (is_own_unit(request)) {
      use_unit(made, own_unit(request, operands, call.in));
      assume(made, "the unit was chosen");
      Schedule& steps = made.schedule.product;
      const Schedule words = given_schedule(request);
      steps.multiword = words.multiword;
      steps.words = words.words;
      steps.word_products = words.word_products;
      steps.convert = steps.convert.value_or(Rounding::rne);
      made.schedule.regions.clear();
    }
  } else if (request.profile) {
    refuse_own_choices(request, !request.schedule.empty());
    call.in = library_format(request, operands.b);
    call.channels_last |= request.channels_last;
    made = {choose_profile(request).predict_convolution(call, of_engine)};
  } else {
    if (request.channels_last) fail(OptionName{"--channels-last"}, " needs ", OptionName{"--profile"});
    OperandTraits unfolded = operands;
    unfolded.k = detail::terms_of_an_output(call);
    validate(given_schedule(request));
    use_unit(made, choose_unit(request, unfolded));
    made.base = preset_on(request, made.row);
    // Every kernel of the weight's gradient takes one image after another.
    const Index tile = call.pass == ConvolutionPass::weight_gradient ? 1 : 0;
    made.schedule =
        request.convolution.over({.channel_tile = tile, .product = request.schedule.over(made.base)});
    made.basis = Basis::given;
  }
  made = completed(made, made.schedule.product, request, operands);
  draw_missing_seed(made, made.schedule.product, request);
  if (made.is_finite_only)
    made.notes.push_back({{}, {}, "the order holds only for finite operands and results"});
  if (made.basis == Basis::given && !request.gpu.empty() && !request.convolution.has("channel_tile") &&
      call.filter.product() > 1 && detail::terms_of_an_output(call) > call.filter.product() &&
      call.pass != ConvolutionPass::weight_gradient)
    made.notes.push_back(
        {"channel_tile", "--channel-tile",
         "was not given, so all channels are one tile; cuDNN's kernels mostly take 32 or 64"});
  return made;
}

}  // namespace tcnum
