#include "tcnum/options.hpp"

#include <algorithm>

#include "catalog/choose_unit.hpp"
#include "io/input.hpp"
#include "io/numerals.hpp"
#include "tcnum/model_file.hpp"
#include "tcnum/presets.hpp"

namespace tcnum {
namespace {

using detail::fail;
using detail::OptionName;

const OptionSpec& find_option(std::string_view name, bool or_keyword) {
  if (name == "--chip" || (or_keyword && name == "chip")) name = "--gpu";
  std::vector<std::string_view> names;
  for (const auto specs : {unit_options(), schedule_options()}) {
    for (const OptionSpec& spec : specs) {
      if (spec.name == name || (or_keyword && detail::keyword_of(spec.name) == name)) return spec;
      names.push_back(spec.name);
    }
  }
  fail("unknown option ", detail::quoted(name), "; use one of ", detail::join(names));
}

/// The value as set_field() takes it. A factor may be any number that text may hold, such as a hex float.
std::string option_value(const OptionSpec& spec, std::string_view text) {
  if (spec.placeholder.empty()) return "true";
  const bool is_factor = spec.name == "--alpha" || spec.name == "--beta";
  if (!is_factor || !detail::is_numeral(text) || text.find(',') != std::string::npos)
    return std::string(text);
  return detail::shortest(detail::read_numeral(text, f64).matrix.value({}));
}

}  // namespace

std::span<const OptionSpec> unit_options() {
  static const std::vector<OptionSpec> specs = detail::options_of(detail::unit_option_table());
  return specs;
}

std::span<const OptionSpec> schedule_options() {
  static const std::vector<OptionSpec> specs = [] {
    std::vector<OptionSpec> all{
        {"--preset", "NAME", "Start from a library's schedule; see `tcnum list --presets`"}};
    all.insert(all.end(), schedule_field_options().begin(), schedule_field_options().end());
    return all;
  }();
  return specs;
}

void set_option(Options& options, std::string_view name, std::string_view value) {
  const OptionSpec& spec = find_option(name, true);
  if (spec.placeholder.empty() && !value.empty()) fail(OptionName{name}, " takes no value");
  if (!spec.placeholder.empty() && value.empty())
    fail(OptionName{name}, " needs a value: ", name, " ", spec.placeholder);
  const std::string context(name);
  const std::string text = detail::in_context(context, [&] { return option_value(spec, value); });
  if (std::count(unit_options().begin(), unit_options().end(), spec) > 0) {
    detail::set_by_table(detail::unit_option_table(), "a choice of unit", options,
                         spec.name == "--gpu" ? spec.name : name, text);
  } else if (spec.name == "--preset") {
    options.preset = detail::in_context(context, [&] { return find_preset(value).name; });
  } else {
    Schedule trial;
    set_field(trial, name, text);
    options.schedule.emplace_back(spec.name, text);
  }
}

Options parse_options(std::span<const std::string> words) {
  Options options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::size_t equals = word.find('=');
    const OptionSpec& spec = find_option(word.substr(0, equals), false);
    if (equals != std::string::npos) {
      set_option(options, spec.name, word.substr(equals + 1));
    } else if (spec.placeholder.empty()) {
      set_option(options, spec.name);
    } else {
      set_option(options, spec.name, ++i < words.size() ? words[i] : "");
    }
  }
  return options;
}

ChosenUnit choose_unit(const Options& options, const OperandTraits& operands) {
  return detail::choose_unit(options, operands, [&] {
    return ChosenUnit{read_model_file(options.model), nullptr, "model " + detail::quoted_path(options.model)};
  });
}

Schedule choose_schedule(const Options& options) {
  Schedule schedule = options.preset.empty() ? Schedule{} : find_preset(options.preset).schedule;
  // An epilogue that is named, even the default one, is where C is meant to go.
  const auto names_default = [](const auto& each) {
    return each.first == "--epilogue" && parse<EpilogueOrder>(each.second) == EpilogueOrder::fused_alpha;
  };
  if (std::ranges::any_of(options.schedule, names_default)) schedule.addend = Addend::epilogue;
  for (const auto& [name, value] : options.schedule) set_field(schedule, name, value);
  validate(schedule);
  return schedule;
}

}  // namespace tcnum
