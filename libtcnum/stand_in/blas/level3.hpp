#pragma once

#include "ops/multiword/shifts.hpp"
#include "stand_in/blas/call.hpp"
#include "stand_in/blas/options.hpp"

namespace tcnum::detail::blas {

/// What `cublas-fp64` chose for one product.
struct FixedPointProduct {
  int mantissa_bits = 0;  ///< Negative if there is no count.
  bool is_in_fp64 = false;
  bool is_assumed = false;
};

/// What became of an emulated product.
struct Tally {
  std::uint64_t ordinary_operations = 0;  ///< Those that were left to ordinary arithmetic.
  std::uint64_t operands = 0;
  std::uint64_t overflowed = 0;
  std::uint64_t flushed = 0;
  SpoiltSums spoilt = {};
  std::vector<FixedPointProduct> fixed_point = {};
};

/// Computes one valid product on the unit.
Tally emulate(const Call& call, const BlasOptions& options);

}  // namespace tcnum::detail::blas
