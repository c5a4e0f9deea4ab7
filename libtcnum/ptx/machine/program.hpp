// A kernel, decoded once for all its launches.
#pragma once

#include <array>
#include <functional>

#include "ptx/link/code.hpp"

namespace tcnum::ptx::detail {

inline constexpr int warp_size = 32;

/// A bit for each lane of a warp.
using Mask = std::uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

template <class T>
using Lanes = std::array<T, warp_size>;

/// Registers are kept in slots of 32 words, one for each lane. A wider one takes neighbouring slots, which
/// hold its lanes in turn. A narrower one lies low in its word, under bits of any value. A predicate is 0
/// or 1.
struct alignas(64) Slot {
  Lanes<std::uint32_t> words;
};

inline std::uint8_t slots_of(Type type) { return static_cast<std::uint8_t>((bytes_of(type) + 3) / 4); }

/// A register or a constant.
struct Operand {
  std::uint32_t slot = 0;  ///< Until registers are allocated, the register's number.
  std::uint8_t slots = 1;
  bool is_constant = false;
  bool is_read = true;
  bool is_written = false;
};

class Warp;
struct Step;

/// What an instruction does on a warp's active lanes. It may run on several threads at once.
using Action = std::function<void(Warp&, const Step&)>;

struct Step {
  Action action;
  std::vector<Operand> operands = {};  ///< Every register that it touches.
  std::optional<Operand> guard = {};
  bool guard_is_negated = false;
  bool is_aligned = false;  ///< It waits until all the lanes that still run have come to it.
  /// Where it may jump: labels while it is decoded, and then steps.
  std::vector<std::uint32_t> targets = {};
  bool ends_path = false;  ///< Unless it has a guard, no lane goes on to the next step.
  std::uint32_t origin = 0;

  const Operand& operator[](std::size_t index) const { return operands[index]; }
};

/// The instruction that some steps come from.
struct Origin {
  std::string opcode;
  std::string spelling;
  Location location;
  std::vector<Remark> remarks = {};
};

/// A register that the machine sets before a warp starts.
struct SpecialRegister {
  Operand operand;
  std::function<std::uint64_t(const Warp&, int lane)> value;
};

struct Program : Frame {
  std::vector<Step> steps;
  std::vector<Origin> origins;
  std::vector<Slot> constants;
  std::vector<SpecialRegister> specials;
  std::uint32_t slots = 0;
};

}  // namespace tcnum::ptx::detail
