#pragma once

#include <cstdint>

namespace tcnum::detail {

constexpr std::int64_t divide_up(std::int64_t x, std::int64_t y) { return x / y + (x % y > 0 ? 1 : 0); }
constexpr std::int64_t round_up(std::int64_t x, std::int64_t y) { return divide_up(x, y) * y; }

}  // namespace tcnum::detail
