// The GPU that `tcnum emulate` gives this process, and the account of what ran on it.
#pragma once

#include <string_view>

#include "support/text.hpp"
#include "tcnum/emulate.hpp"
#include "tcnum/profile.hpp"
#include "tcnum/ptx.hpp"

/// Defines a function of one of NVIDIA's libraries.
#define TCNUM_ENTRY extern "C" TCNUM_EXPORT

namespace tcnum::detail::stand_in {

using Section = Ledger::Section;

struct EmulatedGpu {
  std::string name;  ///< As the user gave it.
  ptx::Card card;
  Profile profile;
};

/// Throws an Error unless the program runs under `tcnum emulate`.
const EmulatedGpu& emulated_gpu();

void count(Section section, std::string_view text, std::uint64_t times = 1);

// Under --strict, these two throw an Error in place of counting.
void assume(std::string_view what);
void note_may_differ(std::string_view name, std::string_view why);

/// Says so on standard error, the first time, and makes `tcnum emulate` fail.
void report_failure(std::string_view text);

/// The same for a function that tcnum does not have.
void report_lack(std::string_view function);

/// Other threads and the program's own destructors may still use it while the process ends.
template <class T>
T& immortal() {
  static T* const one = new T();
  return *one;
}

}  // namespace tcnum::detail::stand_in
