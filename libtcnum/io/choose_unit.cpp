#include "io/input.hpp"
#include "io/plain_text.hpp"
#include "tcnum/model_file.hpp"
#include "tcnum/options.hpp"

namespace tcnum {
namespace {

using detail::concat;
using detail::fail;

/// A format that was hardly chosen for anything but a matrix unit.
bool is_narrow(const std::optional<Format>& format) {
  return format && (format->is_integer() ? format->bits() == 8 : format->bytes() <= 2 || *format == tf32);
}

/// The formats of --in, or else the files' own.
std::pair<Format, Format> operand_formats(const Options& options, const OperandTraits& operands) {
  if (options.a) return {*options.a, options.b.value_or(*options.a)};
  if (is_narrow(operands.a) && is_narrow(operands.b)) return {*operands.a, *operands.b};
  const bool blame_a = !is_narrow(operands.a);
  const std::optional<Format>& wide = blame_a ? operands.a : operands.b;
  fail(
      "give --in FORMAT, such as f16, bf16, tf32 or e4m3, to say what the unit multiplies",
      wide ? concat(": ", blame_a ? "A" : "B", " is in ", *wide, ", which could be rounded to several") : "");
}

void ask_for_scales(Query& query, const OperandTraits& operands) {
  const auto fits = [&](Index block) { return (operands.k + block - 1) / block == operands.scale_columns; };
  const bool only_16_fits = fits(16) && !fits(32);
  if (operands.scale == ue4m3 || operands.scale == e4m3 || (operands.scale == u8 && only_16_fits)) {
    query.scale = ue4m3;
  } else if (operands.scale == ue8m0 || operands.scale == u8) {
    query.scale = ue8m0;
    if (only_16_fits) query.scale_block = 16;
  }
}

const Instruction& find_row(const Options& options, const OperandTraits& operands) {
  find_architecture(options.gpu);  // A wrong name is the first thing to say.
  Query query{options.instruction, options.a, options.b, options.accumulator,
              options.sparse || operands.has_index};
  ask_for_scales(query, operands);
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
  return {row.reading(options.reading), &row, concat(row, " as read by ", detail::quoted(options.reading))};
}

ChosenUnit file_unit(const Options& options) {
  Unit unit = read_model_file(options.model);
  if (options.a) std::tie(unit.model.a, unit.model.b) = operand_formats(options, {});
  if (options.accumulator) unit.model.accumulation.format = *options.accumulator;
  return {unit, nullptr, "model " + detail::quoted_path(options.model)};
}

ChosenUnit baseline_unit(const Options& options, const OperandTraits& operands) {
  static constexpr std::string_view names[] = {"fma", "exact"};
  const std::size_t kind = EnumNames{"baseline", names}.find(options.baseline);
  const auto [a, b] = operand_formats(options, operands);
  const Format accumulator = options.accumulator.value_or(a.is_integer()         ? s32
                                                          : a == f64 || b == f64 ? f64
                                                                                 : f32);
  // Without operands, as long as the commonest instruction.
  const Index k = operands.k > 0 ? operands.k : 16;
  Unit unit = kind == 0 ? fma_chain(a, accumulator) : correctly_rounded(a, k, accumulator);
  unit.model.b = b;
  if (accumulator.is_integer()) unit.model.accumulation.overflow = Overflow::wrap;
  return {unit, nullptr, concat(names[kind], " baseline, ", a, " x ", b, " + ", accumulator)};
}

void apply_settings(ChosenUnit& chosen, const std::vector<std::string>& settings) {
  std::vector<std::string> shown;
  for (const std::string_view setting : settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos)
      fail("--set takes FIELD=VALUE, such as alignment_bits=29, and not ", detail::quoted(setting));
    set_field(chosen.unit, detail::trimmed(setting.substr(0, equals)),
              detail::trimmed(setting.substr(equals + 1)));
    shown.push_back(detail::quoted(setting));
  }
  if (!shown.empty()) chosen.name += " with " + detail::join(shown);
}

}  // namespace

ChosenUnit choose_unit(const Options& options, const OperandTraits& operands) {
  const int sources =
      int{!options.gpu.empty()} + int{!options.model.empty()} + int{!options.baseline.empty()};
  if (sources != 1) {
    fail(sources == 0 ? "name a unit with" : "give only one of",
         " --gpu NAME (such as H100), --model FILE.json or --baseline fma|exact");
  }
  if (options.gpu.empty() && !(options.instruction.empty() && options.reading.empty()))
    fail("--instruction and --reading choose from the catalog, and so need --gpu");

  ChosenUnit chosen = !options.gpu.empty()     ? catalog_unit(options, operands)
                      : !options.model.empty() ? file_unit(options)
                                               : baseline_unit(options, operands);
  apply_settings(chosen, options.settings);
  if (options.sparse && !chosen.unit.is_sparse()) fail("--sparse was given, but ", chosen.name, " is dense");
  validate(chosen.unit);
  return chosen;
}

}  // namespace tcnum
