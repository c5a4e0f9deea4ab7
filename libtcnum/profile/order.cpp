#include "profile/order.hpp"

#include "support/integers.hpp"

namespace tcnum {
namespace detail {
namespace {

/// Whether it is a field that every order has.
bool set_unit(Order& order, std::string_view name, const FieldValue& value) {
  const std::string keyword = keyword_of(name);
  if (keyword == "instruction") {
    assign(value, order.instruction);
  } else if (keyword == "note") {
    assign(value, order.note);
  } else if (keyword == "baseline") {
    if (value != FieldValue("fma")) fail("--baseline must be fma");
    order.on_cores = true;
  } else {
    return false;
  }
  if (order.on_cores && !order.instruction.empty()) fail("give --baseline or --instruction, not both");
  return true;
}

void set_step(OrderSteps& steps, std::string_view name, const FieldValue& value) {
  if (keyword_of(name) == "whole_tile") return assign(value, steps.whole_tile);
  if (keyword_of(name) == "even_runs") return assign(value, steps.even_runs);
  if (keyword_of(name) == "short_splits") return assign(value, steps.short_splits);
  if (keyword_of(name) == "drops_rest") return assign(value, steps.drops_rest);
  steps.changes.set(name, value);
}

void check_steps(const OrderSteps& steps) {
  if (steps.short_splits && steps.drops_rest) fail("give --short-splits or --drops-rest, not both");
  Schedule trial = steps.changes.over({});
  validate(trial);
  if (steps.whole_tile != 0) trial.split_k_tile = steps.whole_tile;
  validate(trial);
}

/// The first place and the length, from "FIRST:END".
std::pair<Index, Index> parse_range(std::string_view name, std::string_view text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  const Index first = parse_integer<Index>(text.substr(0, colon)).value_or(-1);
  const Index end = colon < text.size() ? parse_integer<Index>(text.substr(colon + 1)).value_or(-1) : -1;
  if (first < 0 || end <= first)
    fail("a region needs ", name, " FIRST:END, such as 0:128, and not ", quoted(text));
  return {first, end - first};
}

/// Reads the note, and the options before any region. Returns the regions.
std::string_view read_head(std::string_view line, auto& order) {
  check_printable(line);
  if (const std::size_t mark = line.find('#'); mark != std::string_view::npos) {
    order.note = trimmed(line.substr(mark + 1));
    if (order.note.empty()) fail("# must be followed by a note");
    line = line.substr(0, mark);
  }
  const std::size_t end = std::min(line.find(';'), line.size());
  for (const auto& [name, value] : split_options(line.substr(0, end))) set_field(order, name, value);
  return line.substr(end);
}

void read_regions(std::string_view regions, ProductOrder& order) {
  check_steps(order.steps);
  for (const std::string_view text : split_words(regions, ";")) {
    std::string row_range, column_range;
    OrderSteps steps;
    for (const auto& [name, value] : split_options(text)) {
      if (name == "--rows") {
        row_range = value;
      } else if (name == "--columns") {
        column_range = value;
      } else {
        set_step(steps, name, value);
      }
    }
    const auto [row, rows] = parse_range("--rows", row_range);
    const auto [column, columns] = parse_range("--columns", column_range);
    check_steps(steps);
    order.regions.push_back({{0, row, column}, {1, rows, columns}, steps});
  }
}

/// The parts that are not empty, between spaces.
std::string spaced(std::initializer_list<std::string> parts) {
  std::vector<std::string> kept(parts);
  std::erase(kept, "");
  return join(kept, " ");
}

std::string unit_text(const Order& order) {
  if (order.on_cores) return "--baseline fma";
  return order.instruction.empty() ? "" : "--instruction " + order.instruction;
}

std::string note_text(const Order& order) { return order.note.empty() ? "" : "# " + order.note; }

std::string steps_text(const OrderSteps& steps) {
  return spaced({join(steps.changes.options(), " "),
                 steps.whole_tile != 0 ? concat("--whole-tile ", steps.whole_tile) : "",
                 steps.even_runs ? "--even-runs" : "", steps.short_splits ? "--short-splits" : "",
                 steps.drops_rest ? "--drops-rest" : ""});
}

std::string product_text(const ProductOrder& order, const std::string& layout) {
  std::string text = spaced({unit_text(order), layout, steps_text(order.steps)});
  for (const auto& [origin, shape, steps] : order.regions) {
    text += spaced({concat("; --rows ", origin.row, ":", origin.row + shape.rows, " --columns ",
                           origin.column, ":", origin.column + shape.columns),
                    steps_text(steps)});
  }
  return spaced({text, note_text(order)});
}

}  // namespace

void read(std::string_view line, ProductOrder& order) { read_regions(read_head(line, order), order); }

void read(std::string_view line, ConvolutionOrder& order) { read_regions(read_head(line, order), order); }

void read(std::string_view line, AttentionOrder& order) {
  if (!read_head(line, order).empty()) fail("an order of attention has no regions");
  validate(order.schedule);
}

Schedule apply_steps(const OrderSteps& steps, const Schedule& habits, Index k) {
  Schedule schedule = steps.changes.over(habits);
  if (steps.whole_tile > 0 && k % steps.whole_tile == 0) schedule.split_k_tile = steps.whole_tile;
  if (const Index count = schedule.split_k_count; (steps.short_splits || steps.drops_rest) && count > 1) {
    const Index size = round_up(std::max<Index>(k / count, 1), std::max<Index>(schedule.split_k_tile, 1));
    const Index rest = std::max<Index>(k - size * count, 0);
    if (steps.drops_rest) {
      schedule.drop_last = rest;
    } else if (rest > 0) {
      schedule.split_k_size = size;
      schedule.split_k_count = schedule.split_k_tile = 0;
    }
  }
  if (steps.even_runs) {
    const Index split = divide_up(k, std::max<Index>(schedule.split_k_count, 1));
    schedule.lane_run = std::min(schedule.lane_run, divide_up(split, std::max<Index>(schedule.lanes, 1)));
  }
  return schedule;
}

}  // namespace detail

void set_field(ProductOrder& order, std::string_view name, const FieldValue& value) {
  if (!detail::set_unit(order, name, value)) detail::set_step(order.steps, name, value);
}

void set_field(AttentionOrder& order, std::string_view name, const FieldValue& value) {
  if (detail::keyword_of(name) == "kernel") return detail::assign(value, order.kernel);
  if (detail::keyword_of(name) == "unfused") return detail::assign(value, order.is_unfused);
  if (!detail::set_unit(order, name, value)) set_field(order.schedule, name, value);
}

void set_field(ConvolutionOrder& order, std::string_view name, const FieldValue& value) {
  if (detail::keyword_of(name) == "finite_only") return detail::assign(value, order.is_finite_only);
  if (table_of<ConvolutionSchedule>().find(name)) return set_field(order.layout, name, value);
  set_field(static_cast<ProductOrder&>(order), name, value);
}

std::string to_string(const ProductOrder& order) { return detail::product_text(order, ""); }

std::string to_string(const ConvolutionOrder& order) {
  return detail::product_text(order, detail::spaced({detail::join(to_options(order.layout), " "),
                                                     order.is_finite_only ? "--finite-only" : ""}));
}

std::string to_string(const AttentionOrder& order) {
  return detail::spaced({order.is_unfused ? "--unfused" : detail::concat("--kernel ", order.kernel),
                         detail::unit_text(order), detail::join(to_options(order.schedule), " "),
                         detail::note_text(order)});
}

}  // namespace tcnum
