// How a copy that reduces joins its elements with those in memory.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

struct CopyReduction {
  enum class Operator : std::uint8_t { add, min, max, inc, dec, bit_and, bit_or, bit_xor };

  Operator op = Operator::add;
  Format format = Format::integer(32, false);
  bool flushes = false;  ///< Subnormal operands and results.

  static Operator take_operator(Decoder& d);
  /// The operator and the type.
  static CopyReduction take(Decoder& d);

  bool is_defined() const;
  /// Reports a sum of floats, whose order a card does not fix.
  void apply(Warp& warp, std::byte* memory, std::span<const std::byte> operands) const;
  /// The same on shared memory, as an atomic access.
  void apply(Warp& warp, SharedMemory& shared, std::uint32_t address, std::span<const std::byte> operands,
             Accessor by) const;
};

}  // namespace tcnum::ptx::detail
