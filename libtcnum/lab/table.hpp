#pragma once

#include <initializer_list>
#include <utility>

#include "tcnum/study.hpp"

namespace tcnum::detail::lab {

using Cell = std::variant<std::int64_t, double, std::string>;

/// Adds each cell to the end of the column of its name. The first use of a name makes the column, of that
/// type.
void append(Table& table, std::initializer_list<std::pair<std::string_view, Cell>> cells);

}  // namespace tcnum::detail::lab
