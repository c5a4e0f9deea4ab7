#include <algorithm>
#include <tuple>

#include "catalog/spelling.hpp"
#include "support/text.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum {
namespace {

using detail::concat;
using detail::fail;
using Rows = std::vector<const Instruction*>;

/// Keeps the rows that pass. If none would, says what `wanted` is missing and what each row has in its place.
void narrow(Rows& rows, const std::string& owner, const std::string& wanted, auto passes, auto describe) {
  if (std::any_of(rows.begin(), rows.end(), [&](const Instruction* row) { return passes(*row); })) {
    std::erase_if(rows, [&](const Instruction* row) { return !passes(*row); });
    return;
  }
  std::vector<std::string> choices;
  for (const Instruction* row : rows) {
    const std::string choice = describe(*row);
    if (std::count(choices.begin(), choices.end(), choice) == 0) choices.push_back(choice);
  }
  constexpr std::size_t most = 12;
  const std::string rest =
      choices.size() > most ? concat(" and ", choices.size() - most, " more (see `tcnum list`)") : "";
  choices.resize(std::min(choices.size(), most));
  fail(owner, " has no ", wanted, "; it has ", detail::join(choices), rest);
}

void narrow_by_kind(Rows& rows, const std::string& owner, const Query& query) {
  narrow(
      rows, owner, "product of these operands; name the instruction to count the bits that differ",
      [](const Instruction& row) { return !row.model.multiplication.exclusive_or; },
      [](const Instruction& row) { return row.name; });
  narrow(
      rows, owner, query.sparse ? "sparse form for these operands" : "dense form for these operands",
      [&](const Instruction& row) { return row.is_sparse() == query.sparse; },
      [](const Instruction& row) { return concat(row.sparsity, " forms"); });
}

void narrow_by_scales(Rows& rows, const std::string& owner, const Query& query) {
  const auto scales = [](const Instruction& row) {
    return row.model.scaling
               ? concat(row.model.scaling->format, " scales for every ", row.model.scaling->block)
               : "unscaled forms";
  };
  narrow(
      rows, owner,
      query.scale
          ? concat(*query.scale, " scales",
                   query.scale_block ? concat(" for every ", *query.scale_block) : "", " for these operands")
          : "unscaled form for these operands",
      [&](const Instruction& row) {
        const auto& scaling = row.model.scaling;
        if (!query.scale || !scaling) return query.scale.has_value() == scaling.has_value();
        return scaling->format == *query.scale &&
               query.scale_block.value_or(scaling->block) == scaling->block;
      },
      scales);
}

/// Larger is likelier to be what a library uses. Among equals, the catalog's order decides.
auto preference(const Instruction& row) {
  const Accumulation& accumulation = row.model.accumulation;
  return std::tuple(accumulation.format == f32, accumulation.overflow != Overflow::saturate,
                    detail::ptx_family(row) != detail::PtxFamily::wmma, row.k, row.m);
}

}  // namespace

EnumNames enum_names(Evidence /*unused*/) {
  static constexpr std::string_view names[] = {"measured", "vectors", "reported", "disputed", "assumed"};
  return {"kind of evidence", names};
}

Unit Instruction::reading(std::string_view source) const {
  std::vector<std::string> choices;
  for (const Reading& each : readings) {
    if (detail::folded(each.name) == detail::folded(source)) return {each.model, k, sparsity};
    choices.push_back(each.name);
  }
  fail(name, " has no reading ", detail::quoted(source),
       choices.empty() ? "; it is not disputed" : "; it has ", detail::join(choices));
}

const Instruction& find_instruction(std::string_view gpu, const Query& query) {
  const Architecture& architecture = find_architecture(gpu);
  Rows rows;
  for (const Instruction& row : architecture.instructions) rows.push_back(&row);

  std::string owner = architecture.name;
  if (!query.name.empty()) {
    const Rows spelled = detail::rows_spelled(architecture, query.name);
    narrow(
        rows, owner, concat("instruction ", detail::quoted(query.name)),
        [&](const Instruction& row) { return std::ranges::count(spelled, &row) > 0; },
        [](const Instruction& row) { return row.name; });
    owner = rows.back()->name == rows.front()->name ? rows.front()->name : detail::quoted(query.name);
  }
  const auto narrow_by_format = [&](const char* role, const Format& wanted, auto format_of) {
    narrow(
        rows, owner, concat(role, " in ", wanted),
        [&](const Instruction& row) { return format_of(row.model) == wanted; },
        [&](const Instruction& row) { return to_string(format_of(row.model)); });
  };
  const bool formats_open = std::ranges::any_of(rows, [&](const Instruction* row) {
    return row->model.a != rows.front()->model.a || row->model.b != rows.front()->model.b;
  });
  if (!query.a && formats_open)
    fail(owner, " leaves the operands' format open; name one, such as ", rows.front()->model.a);
  if (query.a) narrow_by_format("operand A", *query.a, [](const Model& model) { return model.a; });
  if (query.name.empty()) owner = concat(owner, ", with A in ", *query.a, ",");
  if (query.b || formats_open)
    narrow_by_format("operand B", query.b ? *query.b : *query.a, [](const Model& model) { return model.b; });
  if (query.accumulator)
    narrow_by_format("accumulator", *query.accumulator,
                     [](const Model& model) { return model.accumulation.format; });
  if (query.name.empty()) narrow_by_kind(rows, architecture.name, query);
  if (query.name.empty() || (query.scale && rows.size() > 1 && rows.front()->model.scaling))
    narrow_by_scales(rows, architecture.name, query);

  return **std::max_element(rows.begin(), rows.end(), [](const Instruction* x, const Instruction* y) {
    return preference(*x) < preference(*y);
  });
}

const Instruction& find_instruction(std::string_view gpu, const Format& operands) {
  return find_instruction(gpu, Query{.a = operands});
}

std::string to_string(const Instruction& instruction) {
  return concat(instruction.architecture, " ", instruction.name);
}

}  // namespace tcnum
