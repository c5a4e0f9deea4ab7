#include "tcnum/options.hpp"

#include <algorithm>

#include "io/input.hpp"
#include "io/numerals.hpp"
#include "io/plain_text.hpp"
#include "tcnum/presets.hpp"

namespace tcnum {
namespace {

using detail::fail;

template <class Target>
struct OptionRule {
  OptionSpec spec;
  void (*apply)(Target&, std::string_view);
};

template <class T>
void read_option(std::string_view text, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    if (!text.empty()) fail("it takes no value");
    value = true;
  } else if constexpr (std::is_integral_v<T>) {
    const auto number = detail::parse_integer<T>(text);
    if (!number)
      fail(detail::quoted(text), " is not a whole number", std::is_signed_v<T> ? "" : " of 0 or more");
    value = *number;
  } else {
    value = parse<T>(text);
  }
}

void read_option(std::string_view text, std::string& value) {
  if (text.empty()) fail("its value is empty");
  value = text;
}

void read_option(std::string_view text, std::vector<std::string>& values) { values.emplace_back(text); }
void read_option(std::string_view text, Format& value) { value = parse_format(text); }

void read_option(std::string_view text, double& value) {
  if (!detail::is_numeral(text) || text.find(',') != std::string::npos)
    fail(detail::quoted(text), " is not a number");
  value = detail::read_numeral(text, f64).matrix.value({});
}

template <class T>
void read_option(std::string_view text, std::optional<T>& value) {
  T fresh{};
  read_option(text, fresh);
  value = fresh;
}

template <auto field, class Target>
void into(Target& target, std::string_view text) {
  read_option(text, target.*field);
}

void read_operand_formats(Options& options, std::string_view text) {
  const std::size_t comma = text.find(',');
  options.a = parse_format(text.substr(0, comma));
  options.b = comma == std::string::npos ? std::nullopt : std::optional(parse_format(text.substr(comma + 1)));
}

constexpr OptionRule<Options> unit_rules[] = {
    {{"--gpu", "NAME", "A product, architecture or target, such as H100, Ampere or gfx942"},
     into<&Options::gpu>},
    {{"--instruction", "NAME", "A row of `tcnum list`; by default the one that the vendor's libraries use"},
     into<&Options::instruction>},
    {{"--model", "FILE.json", "A unit of your own, in place of --gpu"}, into<&Options::model>},
    {{"--baseline", "fma|exact",
      "In place of --gpu: IEEE fused multiply-adds, or the exact sum rounded once"},
     into<&Options::baseline>},
    {{"--in", "FORMAT[,FORMAT]", "The format of A and B, such as f16, bf16, tf32 or e4m3"},
     read_operand_formats},
    {{"--acc", "FORMAT", "The accumulator's format; f32 by default"}, into<&Options::accumulator>},
    {{"--sparse", "", "The sparse form; a dense A is checked for its pattern"}, into<&Options::sparse>},
    {{"--reading", "NAME", "One source's account of a disputed row"}, into<&Options::reading>},
    {{"--set", "FIELD=VALUE", "Change a field of the unit, such as alignment_bits=29; may be repeated"},
     into<&Options::settings>},
};

constexpr OptionSpec preset_spec{"--preset", "NAME",
                                 "Start from a library's schedule; see `tcnum list --presets`"};

constexpr OptionRule<Schedule> schedule_rules[] = {
    {{"--out", "FORMAT", "The result's format; the accumulator's by default"}, into<&Schedule::out>},
    {{"--out-rounding", "MODE", "How the result is rounded to it: rne, rna, rz, ru, rd, odd or stochastic"},
     into<&Schedule::out_rounding>},
    {{"--out-overflow", "RULE", "What a result that is too large becomes: ieee, infinity, saturate or wrap"},
     into<&Schedule::out_overflow>},
    {{"--convert", "MODE", "How operands are rounded: rne by default, but f32 into tf32 is truncated"},
     into<&Schedule::convert>},
    {{"--convert-overflow", "RULE", "What an operand that is too large becomes"},
     into<&Schedule::convert_overflow>},
    {{"--split-k-size", "S", "Sum each run of S k from zero"}, into<&Schedule::split_k_size>},
    {{"--split-k-count", "N", "Or: split K into N runs of whole tiles"}, into<&Schedule::split_k_count>},
    {{"--split-k-tile", "T", "The tile for --split-k-count; the instruction's k by default"},
     into<&Schedule::split_k_tile>},
    {{"--split-k-interleaved", "", "Deal the tiles to the splits in turn"},
     into<&Schedule::split_k_interleaved>},
    {{"--partial-format", "FORMAT", "Round each split's sum to this"}, into<&Schedule::partial_format>},
    {{"--reduction", "ORDER", "How the splits are added: in-order, reversed, tree or in-place"},
     into<&Schedule::reduction>},
    {{"--promote-every", "S", "Restart the chain after S k, and add the chains' sums outside the unit"},
     into<&Schedule::promote_every>},
    {{"--residue-first", "T", "Take first the products that are left over from tiles of T"},
     into<&Schedule::residue_first>},
    {{"--addend", "WHERE", "Where C enters: auto, chain or epilogue"}, into<&Schedule::addend>},
    {{"--alpha", "X", "The factor of A B"}, into<&Schedule::alpha>},
    {{"--beta", "X", "The factor of C"}, into<&Schedule::beta>},
    {{"--epilogue", "ORDER",
      "How alpha, beta and the bias meet the sum: fused-alpha, fused-beta, late-c or late-bias"},
     into<&Schedule::epilogue>},
    {{"--seed", "N", "Keys the stochastic roundings of operands and results"}, into<&Schedule::seed>},
};

template <class Target>
const OptionRule<Target>* find_rule(std::span<const OptionRule<Target>> rules, std::string_view name) {
  const auto found =
      std::find_if(rules.begin(), rules.end(), [&](const auto& rule) { return rule.spec.name == name; });
  return found == rules.end() ? nullptr : &*found;
}

const OptionSpec& find_option(std::string_view name) {
  std::vector<std::string_view> names;
  for (const auto specs : {unit_options(), schedule_options()}) {
    for (const OptionSpec& spec : specs) {
      if (spec.name == name) return spec;
      names.push_back(spec.name);
    }
  }
  fail("unknown option ", detail::quoted(name), "; use one of ", detail::join(names));
}

void apply_to_schedule(Schedule& schedule, std::string_view name, std::string_view value) {
  const auto* rule = find_rule<Schedule>(schedule_rules, name);
  if (rule == nullptr) fail(detail::quoted(name), " is not an option of a schedule");
  rule->apply(schedule, value);
}

std::vector<OptionSpec> specs_of(std::vector<OptionSpec> specs, const auto& rules) {
  for (const auto& rule : rules) specs.push_back(rule.spec);
  return specs;
}

}  // namespace

std::span<const OptionSpec> unit_options() {
  static const auto specs = specs_of({}, unit_rules);
  return specs;
}

std::span<const OptionSpec> schedule_options() {
  static const auto specs = specs_of({preset_spec}, schedule_rules);
  return specs;
}

void set_option(Options& options, std::string_view name, std::string_view value) {
  detail::in_context(std::string(find_option(name).name), [&] {
    if (const auto* rule = find_rule<Options>(unit_rules, name)) {
      rule->apply(options, value);
    } else if (name == preset_spec.name) {
      options.preset = find_preset(value).name;
    } else {
      Schedule trial;
      apply_to_schedule(trial, name, value);
      options.schedule.emplace_back(name, value);
    }
  });
}

Options parse_options(std::span<const std::string> words) {
  Options options;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::size_t equals = word.find('=');
    const OptionSpec& spec = find_option(word.substr(0, equals));
    if (equals != std::string::npos) {
      set_option(options, spec.name, word.substr(equals + 1));
    } else if (spec.placeholder.empty()) {
      set_option(options, spec.name);
    } else {
      if (++i == words.size()) fail(spec.name, " needs a value: ", spec.name, " ", spec.placeholder);
      set_option(options, spec.name, words[i]);
    }
  }
  return options;
}

Schedule choose_schedule(const Options& options) {
  Schedule schedule = options.preset.empty() ? Schedule{} : find_preset(options.preset).schedule;
  for (const auto& [name, value] : options.schedule) apply_to_schedule(schedule, name, value);
  validate(schedule);
  return schedule;
}

}  // namespace tcnum
