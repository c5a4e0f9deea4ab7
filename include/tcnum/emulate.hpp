// What the stand-in for CUDA shares with `tcnum emulate`, which starts programs on it. docs/guides/emulate.md
// describes both. The stand-in's other functions are declared by CUDA's own headers.
#pragma once

#include <cstdint>

#include "tcnum/export.h"

namespace TCNUM_EXPORT tcnum {

// The environment variables through which every process of the program learns what to emulate.
inline constexpr const char* emulated_gpu_variable = "TCNUM_EMULATE_GPU";
inline constexpr const char* emulated_profile_variable = "TCNUM_EMULATE_PROFILE";  ///< A file, if it is set.
inline constexpr const char* strict_variable = "TCNUM_EMULATE_STRICT";             ///< Set, or not.
inline constexpr const char* ledger_variable = "TCNUM_EMULATE_LEDGER";  ///< A file with a Ledger's bytes.

/// What ran, and how often. Every process maps it and adds to it as it goes, so a crash loses nothing.
struct Ledger {
  enum class Section : std::uint8_t {
    emulated,       ///< A kernel, a routine or an operator.
    native,         ///< An operator that the host computed.
    may_differ,     ///< One of those, or an instruction, whose bits may not be the card's.
    reason,         ///< Why one of those may differ.
    order,          ///< The basis of a library's order.
    mantissa_bits,  ///< Of cuBLAS's emulation of FP64.
    assumption,
    failure,  ///< It makes the command fail, whatever the program does about it.
  };

  /// Two entries may have the same text. One whose count is 0 is unfinished.
  struct Entry {
    std::uint64_t count = 0;
    Section section = Section::emulated;
    char text[503] = {};  ///< It ends with a zero.
  };

  static constexpr std::uint64_t capacity = 8192;

  std::uint64_t processes = 0;  ///< That asked for a GPU.
  std::uint64_t failures = 0;   ///< Those for which there was no room included.
  std::uint64_t wanted = 0;     ///< The number of entries, which may exceed the capacity.
  Entry entries[capacity] = {};
};

}  // namespace tcnum

/// Adds to the count of an entry, for the Python package. `section` is a Ledger::Section.
extern "C" TCNUM_EXPORT void tcnum_emulate_count(int section, const char* text, std::uint64_t count);
