#include "tcnum/options.hpp"

#include <array>

#include "io/input.hpp"
#include "io/numerals.hpp"
#include "tcnum/presets.hpp"

namespace tcnum {
namespace {

using detail::fail;

struct UnitOption {
  OptionSpec spec;
  void (*record)(Options&, std::string_view);
};

template <std::string Options::*field>
void into(Options& options, std::string_view text) {
  options.*field = text;
}

void read_operand_formats(Options& options, std::string_view text) {
  const std::size_t comma = text.find(',');
  options.a = parse_format(text.substr(0, comma));
  options.b = comma == std::string::npos ? std::nullopt : std::optional(parse_format(text.substr(comma + 1)));
}

constexpr UnitOption unit_option_table[] = {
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
    {{"--acc", "FORMAT", "The accumulator's format; f32 by default"},
     [](Options& options, std::string_view text) { options.accumulator = parse_format(text); }},
    {{"--sparse", "", "The sparse form; a dense A is checked for its pattern"},
     [](Options& options, std::string_view /*unused*/) { options.sparse = true; }},
    {{"--reading", "NAME", "One source's account of a disputed row"}, into<&Options::reading>},
    {{"--set", "FIELD=VALUE", "Change a field of the unit, such as alignment_bits=29; may be repeated"},
     [](Options& options, std::string_view text) { options.settings.emplace_back(text); }},
};

constexpr OptionSpec schedule_option_table[] = {
    {"--preset", "NAME", "Start from a library's schedule; see `tcnum list --presets`"},
    {"--out", "FORMAT", "The result's format; the accumulator's by default"},
    {"--out-rounding", "MODE", "How the result is rounded to it: rne, rna, rz, ru, rd, odd or stochastic"},
    {"--out-overflow", "RULE", "What a result that is too large becomes: ieee, infinity, saturate or wrap"},
    {"--convert", "MODE", "How operands are rounded: rne by default, but f32 into tf32 is truncated"},
    {"--convert-overflow", "RULE", "What an operand that is too large becomes"},
    {"--split-k-size", "S", "Sum each run of S k from zero"},
    {"--split-k-count", "N", "Or: split K into N runs of whole tiles"},
    {"--split-k-tile", "T", "The tile for --split-k-count; the instruction's k by default"},
    {"--split-k-interleaved", "", "Deal the tiles to the splits in turn"},
    {"--partial-format", "FORMAT", "Round each split's sum to this"},
    {"--reduction", "ORDER", "How the splits are added: in-order, reversed, tree or in-place"},
    {"--promote-every", "S", "Restart the chain after S k, and add the chains' sums outside the unit"},
    {"--residue-first", "T", "Take first the products that are left over from tiles of T"},
    {"--addend", "WHERE", "Where C enters: auto, chain or epilogue"},
    {"--alpha", "X", "The factor of A B"},
    {"--beta", "X", "The factor of C"},
    {"--epilogue", "ORDER",
     "How alpha, beta and the bias meet the sum: fused-alpha, fused-beta, late-c or late-bias"},
    {"--seed", "N", "Keys the stochastic roundings of operands and results"},
};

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

/// The value as set_field() takes it. A factor may be any number that text may hold, such as a hex float.
std::string schedule_value(const OptionSpec& spec, std::string_view text) {
  if (spec.placeholder.empty()) return "true";
  const bool is_factor = spec.name == "--alpha" || spec.name == "--beta";
  if (!is_factor || !detail::is_numeral(text) || text.find(',') != std::string::npos)
    return std::string(text);
  return detail::shortest(detail::read_numeral(text, f64).matrix.value({}));
}

}  // namespace

std::span<const OptionSpec> unit_options() {
  static constexpr auto specs = [] {
    std::array<OptionSpec, std::size(unit_option_table)> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = unit_option_table[i].spec;
    return all;
  }();
  return specs;
}

std::span<const OptionSpec> schedule_options() { return schedule_option_table; }

void set_option(Options& options, std::string_view name, std::string_view value) {
  const OptionSpec& spec = find_option(name);
  if (spec.placeholder.empty() && !value.empty()) fail(name, " takes no value");
  if (!spec.placeholder.empty() && value.empty()) fail(name, " needs a value: ", name, " ", spec.placeholder);
  const std::string context(name);
  for (const UnitOption& option : unit_option_table) {
    if (option.spec.name == name) return detail::in_context(context, [&] { option.record(options, value); });
  }
  if (name == "--preset") {
    options.preset = detail::in_context(context, [&] { return find_preset(value).name; });
    return;
  }
  const std::string text = detail::in_context(context, [&] { return schedule_value(spec, value); });
  Schedule trial;
  set_field(trial, name, text);
  options.schedule.emplace_back(name, text);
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
      set_option(options, spec.name, ++i < words.size() ? words[i] : "");
    }
  }
  return options;
}

Schedule choose_schedule(const Options& options) {
  Schedule schedule = options.preset.empty() ? Schedule{} : find_preset(options.preset).schedule;
  for (const auto& [name, value] : options.schedule) set_field(schedule, name, value);
  validate(schedule);
  return schedule;
}

}  // namespace tcnum
