#include "ptx/fuse/constants.hpp"

#include <algorithm>
#include <cmath>

#include "tcnum/convert.hpp"

namespace tcnum::ptx::detail::fusion {
namespace {

using Bits = std::uint64_t;

/// Extended from its type to 64 bits.
Bits extended(Bits bits, Type type) {
  const int width = width_of(type);
  if (!is_signed(type)) return low_bits(bits, width);
  return static_cast<Bits>(static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width));
}

std::optional<Bits> evaluate_integer(const Operation& operation, const Form& form, std::span<const Bits> x) {
  const std::string& opcode = operation.opcode;
  const Type type = *form.source;
  const Bits a = extended(x[0], type);
  if (opcode == "cvt") return x.size() == 1 ? std::optional(extended(a, *form.type)) : std::nullopt;
  if (opcode == "not") return ~a;
  if (opcode == "neg") return -a;
  if (x.size() < 2) return {};

  const Bits b = extended(x[1], type);
  const Bits shift = low_bits(x[1], 32);
  const auto signed_a = static_cast<std::int64_t>(a);
  const bool is_less = is_signed(type) ? signed_a < static_cast<std::int64_t>(b) : a < b;
  const bool keeps_low_bits = operation.has("lo") || operation.has("wide");
  if (opcode == "add") return a + b;
  if (opcode == "sub") return a - b;
  if (opcode == "and") return a & b;
  if (opcode == "or") return a | b;
  if (opcode == "xor") return a ^ b;
  if (opcode == "min") return is_less ? a : b;
  if (opcode == "max") return is_less ? b : a;
  if (opcode == "mul" && keeps_low_bits) return a * b;
  if (opcode == "mad" && keeps_low_bits && x.size() == 3) return a * b + x[2];
  if (opcode == "shl") return shift < 64 ? a << shift : 0;
  if (opcode == "shr" && is_signed(type)) return static_cast<Bits>(signed_a >> std::min<Bits>(shift, 63));
  if (opcode == "shr") return shift < 64 ? a >> shift : 0;
  if (opcode == "setp" && x.size() == 2) return compare(operation, is_less, a == b);
  return {};
}

std::optional<double> real_value(Bits bits, const Form& form) {
  const Type type = *form.source;
  if (type == Type::f32) return form.flushes ? flushed(as_f32(bits)) : as_f32(bits);
  if (type != Type::f64 && type != Type::bf16 && type != Type::f16 && type != Type::s32 && type != Type::u32)
    return {};
  const double value = to_double(*format_of(type), low_bits(bits, width_of(type)));
  return type == Type::f16 && !std::isfinite(value) ? std::nullopt : std::optional(value);
}

std::optional<double> approximated(std::string_view function, double x) {
  if (function == "ex2") return std::exp2(x);
  if (function == "lg2") return std::log2(x);
  if (function == "sin") return std::sin(double{flushed(static_cast<float>(x))});
  if (function == "cos") return std::cos(x);
  if (function == "sqrt") return std::sqrt(x);
  if (function == "rsqrt") return 1 / std::sqrt(x);
  if (function == "rcp") return 1 / x;
  return {};
}

/// Rounding twice does no harm: f64 has more than twice the digits of f32.
std::optional<double> evaluate_real(const Operation& operation, const Form& form, std::span<const Bits> x) {
  const std::string& opcode = operation.opcode;
  const std::optional<double> a = real_value(x[0], form);
  if (!a) return {};
  if (opcode == "cvt") return a;
  if (!form.is_real()) return {};
  if (opcode == "neg") return -*a;
  if (opcode == "abs") return std::abs(*a);
  if (is_approximation(operation)) return approximated(opcode, *a);
  if (x.size() != 2) return {};

  const double b = real_value(x[1], form).value_or(0);
  if (opcode == "add") return *a + b;
  if (opcode == "sub") return *a - b;
  if (opcode == "mul") return *a * b;
  if (const std::optional<Division> division = division_of(operation)) {
    const auto divisor = static_cast<float>(b);
    const float dividend = static_cast<float>(*a) * division->scale_for(divisor);
    return double{form.flushes ? flushed(dividend) : dividend} * division->reciprocal_of(divisor);
  }
  return {};
}

}  // namespace

std::optional<Bits> evaluate(const Operation& operation, const Form& form, std::span<const Bits> operands) {
  if (!form.type || !form.source || operands.empty() || form.saturates || has_effect(operation)) return {};
  if (*form.type < Type::u16x2 && *form.source < Type::u16x2) {
    if (form.type == Type::b128 || form.source == Type::b128) return {};
    return evaluate_integer(operation, form, operands);
  }
  if (!is_one_of(form.rounding, {"", "rn"}) || (form.type != Type::f32 && form.type != Type::f64)) return {};
  const std::optional<double> result = evaluate_real(operation, form, operands);
  if (!result || std::isnan(*result)) return {};
  if (form.type == Type::f64) return std::bit_cast<Bits>(*result);
  const auto narrow = static_cast<float>(*result);
  return std::bit_cast<std::uint32_t>(form.flushes ? flushed(narrow) : narrow);
}

bool is_approximation(const Operation& operation) {
  return is_one_of(operation.opcode, {"ex2", "lg2", "sin", "cos", "sqrt", "rsqrt", "rcp"}) &&
         operation.has("approx") && operation.has("f32");
}

std::optional<bool> compare(const Operation& operation, bool is_less, bool is_equal) {
  for (const std::string& test : operation.modifiers) {
    if (is_one_of(test, {"eq", "ne"})) return is_equal == (test == "eq");
    if (is_one_of(test, {"lt", "lo"})) return is_less;
    if (is_one_of(test, {"le", "ls"})) return is_less || is_equal;
    if (is_one_of(test, {"gt", "hi"})) return !is_less && !is_equal;
    if (is_one_of(test, {"ge", "hs"})) return !is_less;
  }
  return {};
}

Bits in_each_lane(double value, Type type) {
  const Bits code = from_double(*format_of(type), value);
  return is_packed(type) ? code << width_of(type) / 2 | code : code;
}

}  // namespace tcnum::ptx::detail::fusion
