#include "ptx/decode/table.hpp"

#include <algorithm>
#include <unordered_map>

namespace tcnum::ptx::detail {
namespace {

/// By opcode, the longest names first.
std::unordered_map<std::string_view, Rows> make_table() {
  std::unordered_map<std::string_view, Rows> table;
  for (const Row& row : joined_rows({async_rows, atomic_rows, barrier_rows, control_rows, matrix_rows,
                                     memory_rows, move_rows, scalar_rows, warp_rows}))
    table[row.name.substr(0, row.name.find('.'))].push_back(row);
  for (auto& [opcode, rows] : table)
    std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row.name.size(); });
  return table;
}

}  // namespace

Rows joined_rows(std::initializer_list<Rows (*)()> families) {
  Rows rows;
  for (const auto family : families) std::ranges::copy(family(), std::back_inserter(rows));
  return rows;
}

const Row* find_row(const Operation& operation) {
  static const auto table = make_table();
  const auto found = table.find(operation.opcode);
  if (found == table.end()) return nullptr;
  const std::string spelling = operation.spelling() + ".";
  const auto row = std::ranges::find_if(found->second, [&](const Row& each) {
    return spelling.starts_with(each.name) && spelling[each.name.size()] == '.' &&
           (each.takes == nullptr || each.takes(operation));
  });
  return row == found->second.end() ? nullptr : &*row;
}

}  // namespace tcnum::ptx::detail
