#include "catalog/choose_unit.hpp"

#include <algorithm>

#include "model/schemes.hpp"
#include "support/integers.hpp"

namespace tcnum::detail {
namespace {

/// A format that was hardly chosen for anything but a matrix unit.
bool is_narrow(const std::optional<Format>& format) {
  return format && (format->is_integer() ? format->bits() <= 8 : format->bytes() <= 2 || *format == tf32);
}

/// The formats of --in, or else the files' own.
std::pair<Format, Format> operand_formats(const Options& options, const OperandTraits& operands) {
  if (options.a) return {*options.a, options.b.value_or(*options.a)};
  if (is_narrow(operands.a) && is_narrow(operands.b)) return {*operands.a, *operands.b};
  const bool blame_a = !is_narrow(operands.a);
  const std::optional<Format>& wide = blame_a ? operands.a : operands.b;
  fail(
      "give ", OptionName{"--in"}, ", such as f16, bf16, tf32 or e4m3, to say what the unit multiplies",
      wide ? concat(": ", blame_a ? "A" : "B", " is in ", *wide, ", which could be rounded to several") : "");
}

void ask_for_scales(Query& query, const OperandTraits& operands, const Architecture& architecture) {
  // No integer instruction takes scales, so those of MXINT8 are the kernel's own.
  if (const auto& a = query.a ? query.a : operands.a; a && a->is_integer() && a->is_signed) return;
  // A sparse form's scale serves as many stored elements, and so twice the k.
  const int stretch = query.sparse ? 2 : 1;
  const auto fits = [&](Index block) {
    return divide_up(operands.k, block * stretch) == operands.scale_columns;
  };
  const bool only_16_fits = fits(16) && !fits(32);
  // Powers of two for longer blocks are the kernel's own, unless the GPU can repeat them over its blocks.
  const auto is_scaled = [](const Instruction& row) { return row.model.scaling.has_value(); };
  if (operands.scale == ue8m0 && !fits(32) && !fits(16) &&
      std::ranges::none_of(architecture.instructions, is_scaled))
    return;
  if (operands.scale == ue4m3 || operands.scale == e4m3 || (operands.scale == u8 && only_16_fits)) {
    query.scale = ue4m3;
  } else if (operands.scale == ue8m0 || operands.scale == u8) {
    query.scale = ue8m0;
    if (only_16_fits) query.scale_block = 16 * stretch;
  }
}

const Instruction& find_row(const Options& options, const OperandTraits& operands) {
  const Architecture& architecture =
      find_architecture(options.gpu);  // A wrong name is the first thing to say.
  Query query{options.instruction, options.a, options.b, options.accumulator,
              options.sparse || operands.has_index};
  ask_for_scales(query, operands, architecture);
  if (!query.a && !query.name.empty()) {
    try {
      return find_instruction(options.gpu, query);
    } catch (const Error&) {
      // Perhaps the name leaves the formats open, and the files settle them.
      if (!is_narrow(operands.a) || !is_narrow(operands.b)) throw;
    }
  }
  if (!query.a) std::tie(query.a, query.b) = operand_formats(options, operands);
  return find_instruction(options.gpu, query);
}

ChosenUnit catalog_unit(const Options& options, const OperandTraits& operands) {
  const Instruction& row = find_row(options, operands);
  if (options.reading.empty()) return {row, &row, to_string(row)};
  return {row.reading(options.reading), &row, concat(row, " as read by ", quoted(options.reading))};
}

ChosenUnit with_formats(ChosenUnit chosen, const Options& options) {
  Model& model = chosen.unit.model;
  if (options.a) std::tie(model.a, model.b) = operand_formats(options, {});
  if (options.accumulator) model.accumulation.format = *options.accumulator;
  return chosen;
}

ChosenUnit baseline_unit(const Options& options, const OperandTraits& operands) {
  static constexpr std::string_view names[] = {"fma", "exact"};
  const std::size_t kind = EnumNames{"baseline", names}.find(options.baseline);
  const auto [a, b] = operand_formats(options, operands);
  Unit unit = fma_baseline(a, b, options.accumulator);
  const Accumulation fused = unit.model.accumulation;
  const Format accumulator = fused.format;
  if (kind == 1) {
    // Without operands, as long as the commonest instruction.
    unit = correctly_rounded(a, operands.k > 0 ? operands.k : 16, accumulator);
    unit.model.b = b;
    unit.model.accumulation.overflow = fused.overflow;
  }
  return {unit, nullptr, concat(names[kind], " baseline, ", a, " x ", b, " + ", accumulator)};
}

void apply_settings(ChosenUnit& chosen, const std::vector<std::string>& settings) {
  std::vector<std::string> shown;
  for (const std::string_view setting : settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos)
      fail(OptionName{"--set"}, " takes FIELD=VALUE, such as alignment_bits=29, and not ", quoted(setting));
    set_field(chosen.unit, trimmed(setting.substr(0, equals)), trimmed(setting.substr(equals + 1)));
    shown.push_back(quoted(setting));
  }
  if (!shown.empty()) chosen.name += " with " + join(shown);
}

/// A published multiword scheme names its format, unless the user has named one.
Options with_scheme_format(Options options) {
  if (options.a || !options.instruction.empty() || !options.model.empty()) return options;
  Schedule schedule;
  for (const auto& [name, value] : options.schedule) set_field(schedule, name, value);
  if (schedule.multiword) options.a = usual_format(*schedule.multiword);
  return options;
}

void read_operand_formats(Options& options, std::string_view text) {
  const std::size_t comma = text.find(',');
  options.a = parse_format(text.substr(0, comma));
  options.b = comma == std::string::npos ? std::nullopt : std::optional(parse_format(text.substr(comma + 1)));
}

}  // namespace

const FieldTable<Options>& unit_option_table() {
  static const FieldTable<Options> table = {
      {"--gpu", "NAME", "A product, architecture or target, such as H100, Ampere or gfx942", &Options::gpu},
      {"--instruction", "NAME", "A row of `tcnum list`; by default the one that the vendor's libraries use",
       &Options::instruction},
      {"--model", "FILE.json", "A unit of your own, in place of --gpu", &Options::model},
      {"--baseline", "fma|exact",
       "In place of --gpu: IEEE fused multiply-adds, or the exact sum rounded once", &Options::baseline},
      {"--in", "FORMAT[,FORMAT]", "The format of A and B, such as f16, bf16, tf32 or e4m3",
       read_operand_formats},
      {"--acc", "FORMAT", "The accumulator's format; f32 by default", &Options::accumulator},
      {"--sparse", "", "The sparse form; a dense A is checked for its pattern", &Options::sparse},
      {"--reading", "NAME", "One source's account of a disputed row", &Options::reading},
      {"--set", "FIELD=VALUE", "Change a field of the unit, such as alignment_bits=29; may be repeated",
       [](Options& options, std::string_view text) { options.settings.emplace_back(text); }},
  };
  return table;
}

Unit fma_baseline(const Format& a, const Format& b, const std::optional<Format>& accumulator) {
  Unit unit = fma_chain(a, accumulator.value_or(a.is_integer() ? s32 : a == f64 || b == f64 ? f64 : f32));
  unit.model.b = b;
  if (unit.model.accumulation.format.is_integer()) unit.model.accumulation.overflow = Overflow::wrap;
  return unit;
}

std::vector<std::string> product_options(std::vector<std::string> unit, const Model& model,
                                         const Schedule& schedule) {
  unit.insert(unit.end(), {"--in", model.a == model.b ? to_string(model.a) : concat(model.a, ",", model.b)});
  for (std::string& word : to_options(schedule)) unit.push_back(std::move(word));
  return unit;
}

ChosenUnit choose_unit(const Options& given, const OperandTraits& operands,
                       const std::function<ChosenUnit()>& from_file) {
  const Options options = with_scheme_format(given);
  const int sources =
      int{!options.gpu.empty()} + int{!options.model.empty()} + int{!options.baseline.empty()};
  if (sources != 1) {
    fail(sources == 0 ? "name a unit with " : "give only one of ", OptionName{"--gpu"}, " (such as H100), ",
         OptionName{"--model"}, " or ", OptionName{"--baseline"});
  }
  if (options.gpu.empty() && !(options.instruction.empty() && options.reading.empty())) {
    fail(OptionName{options.instruction.empty() ? "--reading" : "--instruction"},
         " chooses from the catalog, and so needs ", OptionName{"--gpu"});
  }
  ChosenUnit chosen = !options.gpu.empty()     ? catalog_unit(options, operands)
                      : !options.model.empty() ? with_formats(from_file(), options)
                                               : baseline_unit(options, operands);
  apply_settings(chosen, options.settings);
  if (options.sparse && !chosen.unit.is_sparse())
    fail(OptionName{"--sparse"}, " was given, but ", chosen.name, " is dense");
  validate(chosen.unit);
  return chosen;
}

}  // namespace tcnum::detail
