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
  /// The path of a library that was loaded. It ends with a zero.
  using File = char[512];

  std::uint64_t version = 3;
  std::uint64_t processes = 0;  ///< That loaded this library.
  std::uint64_t calls = 0;      ///< Of level 3, with valid arguments. Each product of a batch is one.
  std::uint64_t emulated_calls = 0;
  std::uint64_t small_calls = 0;  ///< Those that were passed on for their size, and not for their precision.
  std::uint64_t foreign_calls = 0;  ///< Those that were passed on for their packed or 16-bit operands.
  std::uint64_t operations = 0;
  std::uint64_t emulated_operations = 0;
  std::uint64_t operands = 0;             ///< The real numbers of A and B in the emulated calls.
  std::uint64_t overflowed_operands = 0;  ///< Finite, but beyond the largest that the unit takes.
  std::uint64_t flushed_operands = 0;     ///< Not zero, but zero to the unit.
  File closed_lapack = {};                ///< A LAPACK that is known to multiply without calling the BLAS.
  File closed_kernels = {};               ///< Any other library that is known to.
  File blas = {};
  std::uint64_t wrapped_outputs = 0;  ///< Too large for the moduli of `ozaki2`.
  std::uint64_t coarse_outputs = 0;   ///< Of a row or a column that loses 10 bits or more under `ozaki2`.
  // These count the products under `cublas-fp64`, of which a routine may make several.
  std::uint64_t fixed_point_products = 0;
  std::uint64_t fp64_products = 0;         ///< Those for which cuBLAS gives up its emulation.
  std::uint64_t assumed_products = 0;      ///< Those whose order was not measured.
  std::uint64_t fewest_mantissa_bits = 0;  ///< Of all that have a count, emulated or not; 0 if none has.
  std::uint64_t most_mantissa_bits = 0;
};

}  // namespace tcnum

/// Why the library would refuse these options, or null if it takes them. Valid until this thread's next call.
extern "C" TCNUM_EXPORT const char* tcnum_blas_check(const char* options);
