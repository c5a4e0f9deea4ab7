// The largest relative errors that cuBLAS's SGEMM gave in tf32 on four cards, from the tables of
// UCHINO-Yuki/GEMMul8_numerical_results (results_01, phi = 0, M = N = 1024). The worst output cancels almost
// wholly, so the seven digits of its error depend on every rounding in its sum.
#pragma once

#include <span>
#include <string>

#include "tcnum/catalog.hpp"

namespace tcnum::test {

struct PublishedError {
  const char* gpu;
  Index k;
  const char* error;
  Index split_k_size = 0;  ///< The tables do not give it: this one fits.

  /// Every tf32 kernel of cuBLAS uses the GPU's first instruction for that format, which has k = 8.
  const Instruction& row() const { return find_instruction(gpu, tf32); }
  /// The error of that output on any unit, printed as the tables have it.
  std::string error_on(const Unit& unit) const;
};

std::span<const PublishedError> published_errors();

}  // namespace tcnum::test
