// One product, whichever function of cuBLAS or cublasLt it came by.
#pragma once

#include "stand_in/cublas/arithmetic.hpp"
#include "stand_in/cublas/finish.hpp"

namespace tcnum::detail::cublas {

/// In one column for each run of k, and one row for each line or block of lines.
struct Scales {
  std::optional<Matrix> values = {};
  ScaleLayout layout = {};
};

/// D = alpha A B + beta C + bias, in cuBLAS's own terms.
struct Product {
  Stored a, b, c, d;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  std::optional<Stored> bias = {};  ///< One column.
  Scales a_scales = {};
  Scales b_scales = {};
  Finish finish = {};
  Index alignment = 256;  ///< The most that the kernel may count on.

  /// Refuses sizes as cuBLAS does.
  void validate() const;
  /// Throws an Error unless the GPU can reach all that it reads and writes.
  void check_reach() const;
};

/// Adds what a handle's settings leave in doubt.
void doubt_settings(const Handle& handle, Arithmetic& arithmetic);

/// The same for a workspace, where the profile was recorded with one of `measured` bytes.
void doubt_workspace(std::size_t bytes, std::size_t measured, Doubts& doubts);

/// The workspace that PyTorch gives cuBLAS on the card that was measured, and cuBLAS's own there.
inline constexpr std::size_t usual_workspace = 32 << 20;

/// Computes it as the profile says, and accounts for its order.
void multiply(Product product, Arithmetic arithmetic);

/// Accounts for a result whose order is tcnum's own.
void assume_steps_of(std::string_view symbol);

}  // namespace tcnum::detail::cublas
