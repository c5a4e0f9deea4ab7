// How an atomic operation, or a copy that reduces, joins an operand with the element in memory.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

struct Reducer {
  enum class Operator : std::uint8_t { add, min, max, inc, dec, bit_and, bit_or, bit_xor };

  Operator op = Operator::add;
  Format format = Format::integer(32, false);
  bool flushes = false;  ///< Subnormal operands and results.

  static Operator take_operator(Decoder& d);
  /// For one element of a packed type. Refuses the instruction if the type has no such operator.
  static Reducer of(const Decoder& d, Operator op, Type type);

  bool is_defined() const;
  /// Whether the order of several shows in the result.
  bool rounds() const { return op == Operator::add && !format.is_integer(); }

  /// Element by element.
  void reduce(std::byte* memory, std::span<const std::byte> operands) const;
};

}  // namespace tcnum::ptx::detail
