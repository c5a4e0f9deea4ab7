// What a module may be. docs/guides/ptx.md states these.
#pragma once

#include <cstdint>

namespace tcnum::ptx::detail {

inline constexpr std::uint64_t most_text_bytes = 64 << 20;
/// Of braces, brackets and operators, and of calls within calls.
inline constexpr int most_depth = 64;
/// Of one kernel, once its calls are inlined. The same holds for its registers.
inline constexpr std::uint64_t most_operations = 1 << 21;
/// Its operands, statements and scopes together.
inline constexpr std::uint64_t most_parts = 1 << 24;
inline constexpr std::uint64_t most_variable_bytes = 1 << 30;
inline constexpr std::uint64_t most_local_bytes = 512 << 10;
inline constexpr std::uint64_t most_parameter_bytes = 32764;

}  // namespace tcnum::ptx::detail
