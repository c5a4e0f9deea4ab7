#include "lab/table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "check/exact/statistics.hpp"
#include "io/documents/json.hpp"
#include "support/text.hpp"

namespace tcnum::detail::lab {
namespace {

template <class Values>
const Values& column_values(const Table& table, std::string_view name, const char* kind) {
  std::vector<std::string> choices;
  for (const Column& column : table.columns) {
    const auto* values = std::get_if<Values>(&column.values);
    if (values == nullptr) continue;
    if (column.name == name) return *values;
    choices.push_back(column.name);
  }
  fail("the table has no column of ", kind, " named ", detail::quoted(name), "; it has ",
       choices.empty() ? "none" : join(choices));
}

/// A column's name, then its cells, filled out to `rows`.
std::vector<std::string> column_texts(const Column& column, Index rows, std::string (*show_real)(double)) {
  std::vector<std::string> texts{column.name};
  const auto show_all = [&](const auto& values) {
    for (const auto& value : values) {
      if constexpr (std::is_same_v<decltype(value), const double&>) {
        texts.push_back(show_real(value));
      } else {
        texts.push_back(concat(value));
      }
    }
  };
  std::visit(show_all, column.values);
  texts.resize(static_cast<std::size_t>(rows) + 1);
  return texts;
}

Index column_length(const Column& column) {
  return std::visit([](const auto& values) -> Index { return std::ssize(values); }, column.values);
}

/// A table of trials with a row for each statistic, in place of a column, which makes it narrow enough to
/// read.
Table stack_statistics(const Table& table) {
  const std::size_t count = table.statistics.size();
  Table stacked{table.title, {}};
  bool has_labels = false;
  // Each group is a column that has no statistics, or a measure's columns.
  for (std::size_t first = 0; first < table.columns.size();) {
    const Column& column = table.columns[first];
    const bool is_measure = first + count <= table.columns.size() &&
                            table.columns[first + 1].name == column.name + "." + table.statistics[1];
    const std::vector<std::string> texts = column_texts(column, table.rows(), brief);
    const bool needs_labels = is_measure && !std::exchange(has_labels, true);
    for (Index row = 0; row < table.rows(); ++row) {
      for (std::size_t n = 0; n < count; ++n) {
        if (needs_labels) append(stacked, {{"statistic", table.statistics[n]}});
        if (is_measure) {
          append(stacked, {{column.name, table.reals(table.columns[first + n].name).at(row)}});
        } else {
          append(stacked, {{column.name, n > 0 ? "" : texts[row + 1]}});
        }
      }
    }
    first += is_measure ? count : 1;
  }
  return stacked;
}

std::string csv_field(std::string text, bool is_text) {
  // A spreadsheet would take it for a formula.
  if (is_text && text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string field = "\"";
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

}  // namespace

void append(Table& table, std::initializer_list<std::pair<std::string_view, Cell>> cells) {
  for (const auto& cell : cells) {
    const auto store = [&]<class T>(const T& value) {
      auto column = std::find_if(table.columns.begin(), table.columns.end(),
                                 [&](const Column& each) { return each.name == cell.first; });
      if (column == table.columns.end())
        column = table.columns.insert(column, {std::string(cell.first), std::vector<T>{}});
      std::get<std::vector<T>>(column->values).push_back(value);
    };
    std::visit(store, cell.second);
  }
}

}  // namespace tcnum::detail::lab

namespace tcnum {

bool operator==(const Column& x, const Column& y) {
  const auto* left = std::get_if<Column::Reals>(&x.values);
  const auto* right = std::get_if<Column::Reals>(&y.values);
  if (x.name != y.name) return false;
  if (left == nullptr || right == nullptr) return x.values == y.values;
  return std::equal(left->begin(), left->end(), right->begin(), right->end(),
                    [](double p, double q) { return std::bit_cast<Code>(p) == std::bit_cast<Code>(q); });
}

Index Table::rows() const { return columns.empty() ? 0 : detail::lab::column_length(columns.front()); }

const Column::Integers& Table::integers(std::string_view name) const {
  return detail::lab::column_values<Column::Integers>(*this, name, "integers");
}

const Column::Reals& Table::reals(std::string_view name) const {
  return detail::lab::column_values<Column::Reals>(*this, name, "reals");
}

const Column::Texts& Table::texts(std::string_view name) const {
  return detail::lab::column_values<Column::Texts>(*this, name, "texts");
}

std::string to_string(const Table& table) {
  if (table.statistics.size() > 1) return to_string(detail::lab::stack_statistics(table));
  std::vector<std::vector<std::string>> lines(static_cast<std::size_t>(table.rows()) + 1);
  std::string sides;
  for (const Column& column : table.columns) {
    const std::vector<std::string> texts = detail::lab::column_texts(column, table.rows(), detail::brief);
    for (std::size_t i = 0; i < lines.size(); ++i) lines[i].push_back(texts[i]);
    sides += std::holds_alternative<Column::Texts>(column.values) ? '<' : '>';
  }
  return (table.title.empty() ? "" : table.title + "\n\n") + detail::lay_out_columns(lines, sides);
}

std::string to_csv(const Table& table) {
  const auto in_full = [](double value) { return std::isnan(value) ? "" : detail::shortest(value); };
  std::vector<std::string> lines(static_cast<std::size_t>(table.rows()) + 1);
  for (const Column& column : table.columns) {
    const std::vector<std::string> texts = detail::lab::column_texts(column, table.rows(), in_full);
    const char* end = &column == &table.columns.back() ? "\n" : ",";
    const bool holds_text = std::holds_alternative<Column::Texts>(column.values);
    for (std::size_t i = 0; i < lines.size(); ++i)
      lines[i] += detail::lab::csv_field(texts[i], holds_text || i == 0) + end;
  }
  return detail::join(lines, "");
}

std::string to_json(const Table& table) {
  using detail::Json;
  constexpr const char* type_names[] = {"integer", "real", "text"};
  Json columns = Json::array();
  std::vector<Json> rows(static_cast<std::size_t>(table.rows()), Json::object());
  for (const Column& column : table.columns) {
    columns.push_back({{"name", column.name}, {"type", type_names[column.values.index()]}});
    const auto fill = [&](const auto& values) {
      for (std::size_t i = 0; i < std::min(rows.size(), values.size()); ++i) rows[i][column.name] = values[i];
    };
    std::visit(fill, column.values);
  }
  return detail::dump({{"title", table.title}, {"columns", columns}, {"rows", rows}, {"notes", table.notes}});
}

}  // namespace tcnum
