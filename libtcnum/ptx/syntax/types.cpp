#include "ptx/syntax/types.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "ptx/syntax/syntax.hpp"

namespace tcnum::ptx::detail {
namespace {

/// In the order of the enumeration, each with its bytes.
constexpr std::array<std::pair<std::string_view, int>, 24> type_rows{{
    {"pred", 1}, {"b8", 1},     {"b16", 2},   {"b32", 4},   {"b64", 8},   {"b128", 16},
    {"u8", 1},   {"u16", 2},    {"u32", 4},   {"u64", 8},   {"s8", 1},    {"s16", 2},
    {"s32", 4},  {"s64", 8},    {"u16x2", 4}, {"s16x2", 4}, {"f16", 2},   {"f16x2", 4},
    {"bf16", 2}, {"bf16x2", 4}, {"tf32", 4},  {"f32", 4},   {"f32x2", 8}, {"f64", 8},
}};

}  // namespace

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return shown;
}

std::optional<Type> find_type(std::string_view name) {
  const auto* const found = std::ranges::find(type_rows, name, [](const auto& row) { return row.first; });
  return found == type_rows.end() ? std::nullopt
                                  : std::optional(static_cast<Type>(found - type_rows.begin()));
}

std::string to_string(Type type) { return std::string(type_rows[static_cast<std::size_t>(type)].first); }

int bytes_of(Type type) { return type_rows[static_cast<std::size_t>(type)].second; }

Type bits_type(int bytes) {
  return static_cast<Type>(static_cast<int>(Type::b8) + std::countr_zero(static_cast<unsigned>(bytes)));
}

std::optional<Format> format_of(Type type) {
  switch (type) {
    case Type::pred:
    case Type::b128:
    case Type::u16x2:
    case Type::s16x2: return std::nullopt;
    case Type::f16:
    case Type::f16x2: return f16;
    case Type::bf16:
    case Type::bf16x2: return bf16;
    case Type::tf32: return tf32;
    case Type::f32:
    case Type::f32x2: return f32;
    case Type::f64: return f64;
    default: return Format::integer(8 * bytes_of(type), is_signed(type));
  }
}

bool Statement::has(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

std::string Statement::spelling() const {
  return modifiers.empty() ? opcode : concat(opcode, ".", tcnum::detail::join(modifiers, "."));
}

}  // namespace tcnum::ptx::detail
