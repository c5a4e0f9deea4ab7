// The kernels, as PTX. A module is one header and any number of kernels.
#pragma once

#include <string>
#include <string_view>

#include "hardware/form.hpp"

namespace tcnum::detail {

/// What a module declares. It is the least that will do, so that older drivers take it.
struct PtxHeader {
  int version = 65;  ///< 84 for PTX 8.4.
  std::string target = "sm_75";

  friend auto operator<=>(const PtxHeader&, const PtxHeader&) = default;
};

PtxHeader header_of(const Form& form);
std::string to_string(const PtxHeader& header);

/// Each block runs the instruction on one tile of a Staging. The parameters are a pointer for each
/// Role, then the numbers of rows and of columns of tiles, as 32 bits.
std::string run_kernel(const Form& form, std::string_view name);

// In one step of a timing kernel, each warp issues `in_flight` instructions, each of which needs the result
// of its like in the step before. The parameters are `timing_bytes` of zeros, two 64-bit clock readings for
// each thread (before and after), and the number of rounds, as 32 bits.
inline constexpr int steps_per_round = 8;
inline constexpr int max_block_threads = 1024;
inline constexpr int max_thread_registers = 255;
inline constexpr int timing_stride = 8 * max_block_threads;  ///< From a thread's word to its next.
inline constexpr int timing_bytes = 2 * max_thread_registers * timing_stride;

/// `n` is wgmma's.
std::string timing_kernel(const Form& form, std::string_view name, int in_flight, int n);
std::string ldmatrix_kernel(int matrices, std::string_view name, int in_flight);

}  // namespace tcnum::detail
