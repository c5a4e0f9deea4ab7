// PTX's types and state spaces.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/text.hpp"
#include "tcnum/format.hpp"

namespace tcnum::ptx::detail {

using tcnum::detail::concat;
using tcnum::detail::fail;
using tcnum::detail::quoted;

/// With a question mark for each control character, so that a file's name is safe to show whole.
std::string printable(std::string_view text);

enum class Type : std::uint8_t {
  pred,
  b8,
  b16,
  b32,
  b64,
  b128,
  u8,
  u16,
  u32,
  u64,
  s8,
  s16,
  s32,
  s64,
  u16x2,
  s16x2,
  f16,
  f16x2,
  bf16,
  bf16x2,
  tf32,
  f32,
  f32x2,
  f64,
};

std::optional<Type> find_type(std::string_view name);
std::string to_string(Type type);
/// 1 for a predicate.
int bytes_of(Type type);
/// That of so many untyped bytes.
Type bits_type(int bytes);
/// Of one number of a type, which may be packed. Unset for a predicate, b128, and packed integers.
std::optional<Format> format_of(Type type);

constexpr bool is_signed(Type type) { return type >= Type::s8 && type <= Type::s64; }
constexpr bool is_float(Type type) { return type >= Type::f16; }

/// The addresses of constants and parameters are generic ones. A call's parameters lie in local memory.
enum class Space : std::uint8_t { generic, global, constant, parameter, local, shared, shared_cluster };

}  // namespace tcnum::ptx::detail
