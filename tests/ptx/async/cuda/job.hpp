// What each kernel of kernels.cu is given, beside a tensor map and its memory.
#pragma once

#include <cstdint>

namespace tcnum::test {

/// Results go to the first bytes of the memory, and a tensor or other input follows them.
inline constexpr std::uint32_t result_bytes = 16384;
inline constexpr std::uint32_t input_bytes = 49152;

enum class Copy : std::uint32_t { load, store, add, min, max, inc, dec, bit_and, bit_or, bit_xor };

/// A kernel makes this mistake on purpose.
enum class Mistake : std::uint32_t {
  none,
  no_wait,
  short_wait,
  no_barrier,
  early_release,
  no_wait_for_store,
  too_many_bytes,
  no_first_barrier,
  no_last_barrier,
};

struct Job {
  Copy copy = Copy::load;
  std::uint32_t form = 0;  ///< A tensor's rank, or the number of an instruction.
  std::int32_t start[5] = {};
  std::uint32_t offset = 0;  ///< Of the box in shared memory.
  std::uint32_t bytes = 0;
  Mistake mistake = Mistake::none;
};

}  // namespace tcnum::test
