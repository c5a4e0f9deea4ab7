// What an instruction costs on one multiprocessor, by the method of Sun et al., "Dissecting Tensor Cores via
// Microbenchmarks". Part of tcnum::hardware.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tcnum/device.hpp"

namespace TCNUM_EXPORT tcnum {

/// Every pair of `warps` and `in_flight` is tried, but for those that need more registers than there are, or
/// that give wgmma a part of a warpgroup.
struct TimingOptions {
  std::vector<int> warps = {1, 4, 8, 16};
  std::vector<int> in_flight = {1, 2, 3};  ///< Independent instructions that each warp issues in a step.
  int wgmma_n = 128;

  friend bool operator==(const TimingOptions&, const TimingOptions&) = default;
};

struct Rate {
  int warps = 1;
  int in_flight = 1;
  double cycles = 0;  ///< For one step.
  /// For each cycle and multiprocessor: multiply-adds, a sparse A's zeros included; for ldmatrix, bytes.
  double throughput = 0;

  friend bool operator==(const Rate&, const Rate&) = default;
};

struct Timing {
  std::string instruction;
  double latency = 0;  ///< In cycles, from one instruction to the next that needs its result.
  std::vector<Rate> rates = {};

  friend bool operator==(const Timing&, const Timing&) = default;
};

/// Throws an Error that names the first field out of range.
void validate(const TimingOptions& options);

Timing time_instruction(const Gpu& gpu, const Instruction& instruction, const TimingOptions& options = {});

/// ldmatrix of 1, 2 or 4 matrices, free of bank conflicts. It needs sm_75 or later.
Timing time_ldmatrix(const Gpu& gpu, int matrices, const TimingOptions& options = {});

/// A line for each instruction, and a column of throughput for each pair of warps and instructions in flight.
std::string to_table(std::span<const Timing> timings);

std::string to_string(const Rate& rate);
std::string to_string(const Timing& timing);
std::string to_json(const Card& card, std::span<const Timing> timings);

}  // namespace tcnum
