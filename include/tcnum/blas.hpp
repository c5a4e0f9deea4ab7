// What libtcnum_blas shares with a program that starts others on it, as `tcnum run` does. docs/guides/blas.md
// describes the library, whose routines are declared by any BLAS's own headers.
#pragma once

#include <cstdint>

#include "tcnum/export.h"

namespace TCNUM_EXPORT tcnum {

/// The environment variable with the library's options: those of tcnum_create_from_options(), --min-size and
/// --precision.
inline constexpr const char* blas_options_variable = "TCNUM_BLAS";

/// The environment variable that may name a file with the bytes of a BlasCounts. Every process maps that
/// file, and adds to it as it goes.
inline constexpr const char* blas_counts_variable = "TCNUM_BLAS_COUNTS";

/// An operation is a real multiply-add, of which a complex one is four.
struct BlasCounts {
  std::uint64_t version = 1;
  std::uint64_t calls = 0;  ///< Of level 3, with valid arguments.
  std::uint64_t emulated_calls = 0;
  std::uint64_t small_calls = 0;  ///< Those that were passed on for their size, and not for their precision.
  std::uint64_t operations = 0;
  std::uint64_t emulated_operations = 0;
  /// The file of a LAPACK that was loaded, and is known to multiply without calling the BLAS. It ends with a
  /// zero.
  char closed_lapack[512] = {};
};

}  // namespace tcnum

/// Why the library would refuse these options, or null if it takes them. Valid until this thread's next call.
extern "C" TCNUM_EXPORT const char* tcnum_blas_check(const char* options);
