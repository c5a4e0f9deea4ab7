#include "profile/kernel_order.hpp"

#include "support/integers.hpp"

namespace tcnum::detail {
namespace {

KernelOrder::Steps steps_of(Settings settings) {
  KernelOrder::Steps steps;
  if (const auto tile = take_setting(settings, "--whole-tile")) read(*tile, steps.whole_tile);
  if (const auto flag = take_setting(settings, "--even-runs")) read(*flag, steps.even_runs);
  steps.settings = std::move(settings);
  Schedule trial;
  for (const auto& [name, value] : steps.settings) set_field(trial, name, value);
  validate(trial);
  if (steps.whole_tile != 0) trial.split_k_tile = steps.whole_tile;
  validate(trial);
  return steps;
}

/// The first place and the length, from "FIRST:END".
std::pair<Index, Index> take_range(Settings& settings, std::string_view name) {
  const std::string text = take_setting(settings, name).value_or("");
  const std::size_t colon = std::min(text.find(':'), text.size());
  const Index first = parse_integer<Index>(text.substr(0, colon)).value_or(-1);
  const Index end = colon < text.size() ? parse_integer<Index>(text.substr(colon + 1)).value_or(-1) : -1;
  if (first < 0 || end <= first)
    fail("a region needs ", name, " FIRST:END, such as 0:128, and not ", quoted(text));
  return {first, end - first};
}

}  // namespace

std::optional<std::string> take_setting(Settings& settings, std::string_view name) {
  const auto found = std::ranges::find(settings, name, &Settings::value_type::first);
  if (found == settings.end()) return std::nullopt;
  std::string value = std::move(found->second);
  settings.erase(found);
  return value;
}

void KernelOrder::Steps::apply(Schedule& schedule, Index k) const {
  for (const auto& [name, value] : settings) set_field(schedule, name, value);
  if (whole_tile > 0 && k % whole_tile == 0) schedule.split_k_tile = whole_tile;
  if (even_runs) {
    const Index split = divide_up(k, std::max<Index>(schedule.split_k_count, 1));
    schedule.lane_run = std::min(schedule.lane_run, divide_up(split, std::max<Index>(schedule.lanes, 1)));
  }
}

OrderHead::OrderHead(std::string_view& line, Settings& settings) {
  check_printable(line);
  if (const std::size_t mark = line.find('#'); mark != std::string_view::npos) {
    note = trimmed(line.substr(mark + 1));
    if (note.empty()) fail("# must be followed by a note");
    line = line.substr(0, mark);
  }
  const std::size_t first_end = std::min(line.find(';'), line.size());
  settings = split_options(line.substr(0, first_end));
  line.remove_prefix(first_end);
  instruction = take_setting(settings, "--instruction").value_or("");
  if (const auto baseline = take_setting(settings, "--baseline")) {
    if (*baseline != "fma" || !instruction.empty()) fail("--baseline must be fma, without --instruction");
    on_cores = true;
  }
}

KernelOrder::KernelOrder(std::string_view line, const std::function<void(Settings&)>& take_own) : text(line) {
  Settings settings;
  OrderHead::operator=({line, settings});
  if (take_own) take_own(settings);
  steps = steps_of(std::move(settings));
  for (const std::string_view region : split_words(line, ";")) {
    Settings own = split_options(region);
    const auto [row, rows] = take_range(own, "--rows");
    const auto [column, columns] = take_range(own, "--columns");
    parts.push_back({{0, row, column}, {1, rows, columns}, steps_of(std::move(own))});
  }
}

AttentionOrder::AttentionOrder(std::string_view line) {
  Settings settings;
  OrderHead::operator=({line, settings});
  if (!line.empty()) fail("an order of attention has no regions");
  if (const auto name = take_setting(settings, "--kernel")) read(*name, kernel);
  if (const auto flag = take_setting(settings, "--unfused")) read(*flag, is_unfused);
  for (const auto& [name, value] : settings) set_field(schedule, name, value);
  validate_attention(schedule);
}

ConvolutionOrder::ConvolutionOrder(std::string_view line)
    : product(line, [this](Settings& settings) {
        if (const auto flag = take_setting(settings, "--finite-only")) read(*flag, is_finite_only);
        for (const OptionSpec& spec : convolution_options()) {
          if (const auto value = take_setting(settings, spec.name)) set_field(layout, spec.name, *value);
        }
      }) {}

}  // namespace tcnum::detail
