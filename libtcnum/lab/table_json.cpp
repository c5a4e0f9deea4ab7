#include "io/json.hpp"
#include "tcnum/study.hpp"

namespace tcnum {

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
  return detail::dump({{"title", table.title}, {"columns", columns}, {"rows", rows}});
}

}  // namespace tcnum
