// What ptxas computes itself, where all operands are constants.
#pragma once

#include <bit>

#include "ptx/fuse/opcodes.hpp"

namespace tcnum::ptx::detail::fusion {

/// Unset if ptxas leaves it to the GPU, or if that is not known.
std::optional<std::uint64_t> evaluate(const Operation& operation, const Form& form,
                                      std::span<const std::uint64_t> operands);

/// An operation of the special unit in f32, whose constant results ptxas rounds correctly.
bool is_approximation(const Operation& operation);

/// An integer comparison of setp. Unset for any other.
std::optional<bool> compare(const Operation& operation, bool is_less, bool is_equal);

constexpr std::uint64_t low_bits(std::uint64_t bits, int width) {
  return width < 64 ? bits & ((std::uint64_t{1} << width) - 1) : bits;
}

constexpr bool is_packed(Type type) {
  return type == Type::f16x2 || type == Type::bf16x2 || type == Type::f32x2;
}

inline int width_of(Type type) { return type == Type::pred ? 1 : 8 * bytes_of(type); }
inline float as_f32(std::uint64_t bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }

/// Of a floating-point type.
std::uint64_t in_each_lane(double value, Type type);
inline std::uint64_t sign_bits(Type type) { return in_each_lane(-0.0, type); }
inline std::uint64_t bits_of_one(Type type) { return in_each_lane(1, type); }

}  // namespace tcnum::ptx::detail::fusion
