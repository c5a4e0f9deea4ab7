#include <algorithm>
#include <tuple>

#include "support/text.hpp"
#include "tcnum/catalog.hpp"

namespace tcnum {
namespace {

using detail::concat;
using detail::fail;
using Rows = std::vector<const Instruction*>;

/// The words that decide a result, with the qualifiers (which PTX takes in several orders) sorted to the end.
std::vector<std::string> significant_words(std::string_view name) {
  constexpr std::string_view idle[] = {"sync", "aligned", "row", "col", "mmaasync", ""};
  std::vector<std::string> words;
  std::vector<std::string> qualifiers;
  while (!name.empty()) {
    const std::size_t end = std::min(name.find('.'), name.size());
    std::string word = detail::folded(name.substr(0, end));
    name.remove_prefix(std::min(end + 1, name.size()));
    if (std::count(std::begin(idle), std::end(idle), word) > 0) continue;
    if (word == "sporderedmetadata") word = "sp";
    // wgmma takes many an n, all with the same arithmetic.
    if (word.starts_with("m64n") && word.find('k') != std::string::npos)
      word.replace(4, word.find('k') - 4, "8");
    const bool qualifier = word == "satfinite" || word == "blockscale" || word.starts_with("kind") ||
                           word.starts_with("scalevec");
    (qualifier ? qualifiers : words).push_back(word);
  }
  // These two kinds have a default number of scales.
  const auto has = [&](std::string_view word) {
    return std::count(qualifiers.begin(), qualifiers.end(), word) > 0;
  };
  if (has("kindmxf8f6f4")) std::erase(qualifiers, "scalevec1x");
  if (has("kindmxf4")) std::erase(qualifiers, "scalevec2x");
  std::erase(words, "rn");
  std::sort(qualifiers.begin(), qualifiers.end());
  words.insert(words.end(), qualifiers.begin(), qualifiers.end());
  return words;
}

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
  const auto scales = [](const Instruction& row) {
    return row.model.scaling
               ? concat(row.model.scaling->format, " scales for every ", row.model.scaling->block)
               : "unscaled forms";
  };
  narrow(
      rows, owner, query.sparse ? "sparse form for these operands" : "dense form for these operands",
      [&](const Instruction& row) { return row.is_sparse() == query.sparse; },
      [](const Instruction& row) { return concat(row.sparsity, " forms"); });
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
                    !row.name.starts_with("wmma"), row.k, row.m);
}

}  // namespace

EnumNames enum_names(Evidence /*unused*/) {
  static constexpr std::string_view names[] = {"measured", "vectors", "reported", "disputed"};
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
    const std::vector<std::string> words = significant_words(query.name);
    const bool verbatim = std::any_of(rows.begin(), rows.end(),
                                      [&](const Instruction* row) { return row->name == query.name; });
    narrow(
        rows, owner, concat("instruction ", detail::quoted(query.name)),
        [&](const Instruction& row) {
          return verbatim ? row.name == query.name : significant_words(row.name) == words;
        },
        [](const Instruction& row) { return row.name; });
    owner = rows.front()->name;
  }
  const auto narrow_by_format = [&](const char* role, const Format& wanted, auto format_of) {
    narrow(
        rows, owner, concat(role, " in ", wanted),
        [&](const Instruction& row) { return format_of(row.model) == wanted; },
        [&](const Instruction& row) { return to_string(format_of(row.model)); });
  };
  const bool formats_open = rows.size() > 1;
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
