// Launches with seeded inputs, which both a card and the executor can run.
#pragma once

#include <string>
#include <vector>

#include "helpers/random.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::test {

using Bytes = std::vector<std::byte>;

/// The kernel's parameters are the inputs, an output of zeros, and then the numbers.
struct MatrixTrial {
  std::string name;
  std::string ptx;
  std::string kernel = "run";
  ptx::Dim3 grid = {};
  ptx::Dim3 block = {32};
  unsigned shared_bytes = 0;
  std::vector<Bytes> inputs = {};
  std::size_t output_bytes = 0;
  std::vector<int> numbers = {};
};

/// Hopper's forms of mma, wmma, wgmma, ldmatrix, stmatrix and movmatrix, on hostile operands.
std::vector<MatrixTrial> instruction_trials();

/// The kernels of kernels.cu, given its PTX.
std::vector<MatrixTrial> kernel_trials(const std::string& ptx);
/// One of its GEMMs, such as "gemm_mma". m and n are multiples of 128, and k of 64.
MatrixTrial gemm_trial(const std::string& ptx, const std::string& kernel, int m, int n, int k);

/// One dense, sparse or block-scaled mma on the registers of each of some blocks, in the order A, B, C,
/// metadata and scales. `selectors` follow C in its text.
MatrixTrial mma_trial(const Instruction& row, int selector, const std::string& scale_selectors = "");

enum class Hostility : std::uint8_t { moderate, tiny, huge, special, any_bits };
inline constexpr int hostilities = 5;

/// Codes that fill so many bytes.
Bytes hostile_codes(Random& random, const Format& format, std::size_t bytes, Hostility hostility);

/// Runs it on the executor, and returns the output.
Bytes run_trial(const MatrixTrial& trial, const ptx::Target& target = {},
                ptx::LaunchReport* report = nullptr);

/// FNV-1a, in hexadecimal.
std::string hash_of(const Bytes& bytes);

}  // namespace tcnum::test
