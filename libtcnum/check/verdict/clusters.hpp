#pragma once

#include <span>
#include <vector>

#include "tcnum/check.hpp"

namespace tcnum::detail {

/// `bad` has the row-major numbers of bad outputs, ascending. `coverage` is the share of all that was
/// checked.
std::vector<Cluster> find_clusters(const Shape& shape, std::span<const Index> bad, double coverage);

}  // namespace tcnum::detail
