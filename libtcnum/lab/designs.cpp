// From a study's options to the designs that it compares.
#include <algorithm>
#include <set>

#include "check/exact/statistics.hpp"
#include "lab/setup.hpp"
#include "plan/multiword.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/request.hpp"

namespace tcnum::detail::lab {
namespace {

/// A list's items; or, if it has none, one that is unset.
template <class T>
std::vector<std::optional<T>> or_unset(const std::vector<T>& items) {
  return items.empty() ? std::vector<std::optional<T>>(1)
                       : std::vector<std::optional<T>>(items.begin(), items.end());
}

/// Those of a study's default formats that the GPU takes; or, if it takes none, f16, as every GPU does.
std::vector<Format> usable_defaults(const std::string& gpu, std::vector<Format> formats) {
  if (folded(gpu) == "fma") return formats;
  const std::vector<Instruction>& rows = find_architecture(gpu).instructions;
  std::erase_if(formats, [&](const Format& format) {
    return std::none_of(rows.begin(), rows.end(),
                        [&](const Instruction& row) { return row.model.a == format; });
  });
  return formats.empty() ? std::vector{f16} : formats;
}

Design find_design(const std::string& gpu, Request query, const StudyInput& input,
                   std::vector<const Instruction*>& rows) {
  (folded(gpu) == "fma" ? query.baseline : query.gpu) = gpu;
  const ChosenUnit chosen = choose_unit(query);
  if (chosen.row != nullptr && std::count(rows.begin(), rows.end(), chosen.row) == 0)
    rows.push_back(chosen.row);
  Design design{chosen.unit, input.schedule, {}, query.gpu};
  if (input.converts_as_library && chosen.row != nullptr)
    design.schedule.convert = library_conversion(*chosen.row);
  const Model& model = design.unit.model;
  design.name = concat(gpu, " ", query.instruction.empty() ? to_string(model.a) : query.instruction);
  if (model.b != model.a && query.instruction.empty()) design.name += concat("*", model.b);
  if (query.accumulator) design.name += concat(" acc=", *query.accumulator);
  return design;
}

/// Replaces each design by a copy for each of these values of a parameter, where 0 is the parameter's
/// absence.
void vary(std::vector<Design>& designs, std::string_view parameter, const std::vector<Index>& values) {
  if (values.empty()) return;
  std::vector<Design> varied;
  for (const Design& design : designs) {
    for (const Index value : values) {
      Design& copy = varied.emplace_back(design);
      set_parameter(copy, parameter, concat(value));
      if (value != 0) copy.name += concat(" ", parameter, "=", value);
    }
  }
  designs = std::move(varied);
}

void make_names_unique(std::vector<Design>& designs) {
  std::set<std::string> taken;
  for (Design& design : designs) {
    const std::string plain = design.name;
    for (int copy = 2; !taken.insert(design.name).second; ++copy)
      design.name = concat(plain, " (", copy, ")");
  }
}

/// Both have a seed, and that name means the model's.
bool is_schedule_parameter(std::string_view name) {
  return folded(name) != "seed" &&
         std::ranges::any_of(table_of<Schedule>().options,
                             [&](const OptionSpec& field) { return folded(field.name) == folded(name); });
}

/// That of the unit which the schedule's scheme is published for.
std::optional<Format> format_of_scheme(const Schedule& schedule) {
  return schedule.multiword ? facts_of(*schedule.multiword).format : std::nullopt;
}

}  // namespace

void set_parameter(Design& design, std::string_view name, std::string_view value) {
  if (is_schedule_parameter(name)) return set_field(design.schedule, name, std::string(value));
  Unit& unit = design.unit;
  set_field(unit, name, value);
  const bool sized = unit.model.block_size > 0 && unit.model.block_size <= max_block_size && unit.k > 0;
  if (folded(name) == "blocksize" && sized && unit.k % unit.block_span() != 0) unit.k = unit.block_span();
}

void check_words(const Design& design) {
  const Schedule& schedule = design.schedule;
  if (schedule.words == 0 && schedule.word_products == 0) return;
  if (!schedule.multiword)
    fail(design.name, " has no words, as it has no multiword scheme; name one, such as ozaki2-accurate");
  if (schedule.words > 0 && plan_multiword(design.unit, schedule)->words != schedule.words)
    fail("the number of words of ", *schedule.multiword, " cannot be chosen");
}

std::vector<Design> Setup::designs() const {
  const std::optional<Format> usual = format_of_scheme(input_.schedule);
  if (usual && !is_given("in") && !is_given("instruction")) return designs({*usual});
  if (is_given("in") || (!is_given("instruction") && !input_.operands))
    return designs(each("in", parse_format));
  const bool narrow = input_.operands && input_.operands->a.format.bits() <= 16;
  return designs(narrow && !is_given("instruction") ? std::vector{input_.operands->a.format}
                                                    : std::vector<Format>{});
}

std::vector<Design> Setup::designs(const std::vector<Format>& formats) const {
  std::vector<Design> all;
  const std::vector<std::string> gpus =
      input_.designs.empty() || is_given("gpu") ? list("gpu") : std::vector<std::string>{};
  const bool are_defaults = !text("in").empty() && !is_given("in") && !is_given("instruction") &&
                            !input_.operands && !format_of_scheme(input_.schedule);
  for (const std::string& item : gpus) {
    const std::size_t colon = item.find(':');
    const std::vector<Format> own = colon != std::string::npos
                                        ? std::vector{parse_format(item.substr(colon + 1))}
                                    : are_defaults ? usable_defaults(item, formats)
                                                   : formats;
    if (own.empty() && !is_given("instruction"))
      fail("the operands are wider than a matrix unit's; name its format with the option in, such as bf16");
    for (const auto& format : or_unset(own)) {
      for (const auto& instruction : or_unset(list("instruction"))) {
        for (const auto& accumulator : or_unset(each("acc", parse_format))) {
          Request query{.instruction = instruction.value_or(""), .a = format, .accumulator = accumulator};
          if (input_.operands) {
            const Operands& operands = *input_.operands;
            query.sparse = operands.a_index.has_value();
            if (!is_given("in") && format == operands.a.format && operands.b.format.bits() == format->bits())
              query.b = operands.b.format;
          }
          all.push_back(find_design(item.substr(0, colon), query, input_, instructions_));
        }
      }
    }
  }
  for (const char* name : {"in", "instruction", "acc"}) {
    if (gpus.empty() && is_given(name))
      fail("option ", name, " chooses among a GPU's units, but no gpu is named");
  }
  for (const Design& design : input_.designs) {
    all.push_back(design);
    if (design.name.empty()) all.back().name = concat("design ", all.size());
  }

  for (const std::string& setting : list("set")) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) fail("option set: ", detail::quoted(setting), " is not FIELD=VALUE");
    for (Design& design : all) {
      set_parameter(design, setting.substr(0, equals), setting.substr(equals + 1));
      design.name += " " + setting;
    }
  }
  for (const char* parameter : {"split_k_size", "promote_every"})
    vary(all, parameter, integers(parameter, 0));
  for (Design& design : all) {
    design.schedule.seed += static_cast<std::uint64_t>(trial_);
    validate(design.unit);
    validate(design.schedule);
  }
  make_names_unique(all);
  for (const Instruction* row : instructions_) notes_.add({}, notes_on(row));
  return all;
}

Resolved<Prediction> Setup::resolve(const Design& design, const Execution& execution) const {
  Request request{.preset = design.schedule, .execution = execution};
  if (follows_cublas(design) && !design.gpu.empty()) {
    request.gpu = design.gpu;
    request.a = design.unit.model.a;
  } else {
    request.model = ChosenUnit{design.unit};
  }
  Resolved<Prediction> made = tcnum::resolve(request);
  made.unit = design.unit;
  // A study has seeds of its own, of which 0 is one.
  made.schedule.seed = made.base.seed = design.schedule.seed;
  notes_.add({}, std::exchange(made.notes, {}));
  return made;
}

Resolved<Prediction> Setup::settle(const Design& design, const Operands& operands, const std::string& label,
                                   const Execution& execution) const {
  Resolved<Prediction> made = tcnum::settle(resolve(design, execution), operands);
  notes_.add(label, find_notes(made, operands));
  return made;
}

std::array<std::pair<const char*, double>, 2> choices_of_cublas(const Prediction& made) {
  return {{{"mantissa_bits", made.mantissa_bits > 0 ? made.mantissa_bits : no_figure},
           {"in_fp64", made.mantissa_bits == 0   ? no_figure
                       : made.schedule.multiword ? 0
                                                 : 1}}};
}

StudyOptions design_options(std::string gpus, std::string formats) {
  StudyOptions options{{"gpu", std::move(gpus),
                        "GPUs, each as NAME or NAME:FORMAT; fma is a chain of IEEE fused multiply-adds"}};
  const auto add = [&](const char* name, const char* help) { options.push_back({name, "", help}); };
  if (!formats.empty()) {
    options.push_back({"in", std::move(formats), "The operands' formats"});
    add("instruction", "Instructions, in place of those that the vendor's libraries use");
  }
  add("acc", "The accumulators' formats");
  add("set", "Changes to every design, each as FIELD=VALUE");
  add("split_k_size", "Lengths of the splits of k; 0 for none");
  add("promote_every", "Intervals of promotion; 0 for none");
  return in_group("Designs", std::move(options));
}

}  // namespace tcnum::detail::lab
