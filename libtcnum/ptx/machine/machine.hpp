// The state that instructions act on: a warp, in a block, in a cluster, in a launch.
#pragma once

#include <bit>
#include <cstring>
#include <deque>

#include "ptx/machine/fault.hpp"
#include "ptx/machine/global_memory.hpp"
#include "ptx/machine/shared_memory.hpp"
#include "support/workers.hpp"

namespace tcnum::ptx::detail {

/// Calls `action(lane)` for each, in ascending order.
void for_each_lane(Mask lanes, const auto& action) {
  for (; lanes != 0; lanes &= lanes - 1) action(std::countr_zero(lanes));
}

/// The state that one family of instructions keeps for a warp, a block or a cluster. It is made on first use.
class Parts {
 public:
  template <class T>
  T& part() {
    static constexpr char tag = 0;
    for (const auto& [own, state] : parts_) {
      if (own == &tag) return *static_cast<T*>(state.get());
    }
    return *static_cast<T*>(parts_.emplace_back(&tag, std::make_shared<T>()).second.get());
  }

 protected:
  void forget_parts() { parts_.clear(); }

 private:
  std::vector<std::pair<const void*, std::shared_ptr<void>>> parts_;
};

/// What all the clusters of a launch have in common.
struct Grid {
  const Program& program;
  const Card& card;
  Dim3 blocks;
  Dim3 block;    ///< In threads.
  Dim3 cluster;  ///< In blocks.
  bool has_explicit_cluster;
  std::uint32_t dynamic_shared_bytes;
  std::vector<std::byte> parameters;
  bool detects_races;

  Dim3 clusters() const { return {blocks.x / cluster.x, blocks.y / cluster.y, blocks.z / cluster.z}; }
};

/// The place of the n-th, where x runs fastest.
Dim3 place_in(const Dim3& size, std::uint64_t n);

/// What one of the host's threads has.
struct Worker : Parts {
  Worker(const Grid& grid, const AddressSpace& space, tcnum::detail::Meter& own_meter)
      : memory(space), meter(own_meter), ran(grid.program.origins.size()) {}

  GlobalMemory memory;
  tcnum::detail::Meter& meter;
  std::vector<std::uint8_t> ran;  ///< By origin.
  /// Those that depend on the data, with their origins.
  std::map<std::uint32_t, Remark> remarks;
  /// Counts whatever could end another warp's wait.
  std::uint64_t changes = 0;
  std::uint64_t wakings = 0;
  bool has_polled_global_memory = false;
};

class Block;
class Cluster;

/// Its lanes run together, but for those that have branched apart. They then go by the lowest step first,
/// which brings them together again.
class Warp : public Parts {
 public:
  Warp(Block& own_block, int own_index);
  /// For a new block.
  void reset();
  /// Until every lane has ended, waits or spins, or for a while. Returns whether any step was done.
  bool run();

  Block& block;
  Cluster& cluster;
  Worker& worker;
  const Grid& grid;
  const int index;  ///< Within the block.

  Mask live = 0;    ///< The lanes that have not ended.
  Mask active = 0;  ///< Those that run the current step, and whose guard holds.

  // Registers.

  /// T is bool, or any type of at most the operand's size. All lanes are read.
  template <class T>
  Lanes<T> read(const Operand& operand) const;
  /// Only the active lanes are written. A narrow integer is extended to its word.
  template <class T>
  void write(const Operand& operand, const Lanes<T>& values);
  /// The lanes in which a predicate is true.
  Mask mask_of(const Operand& predicate) const;
  /// The value of the lowest active lane.
  template <class T>
  T first(const Operand& operand) const {
    return read<T>(operand)[std::countr_zero(active)];
  }
  const Slot* slots(const Operand& operand) const {
    return (operand.is_constant ? constants_ : registers_.data()) + operand.slot;
  }
  Slot* slots_to_write(const Operand& operand) { return registers_.data() + operand.slot; }

  /// One lane's value, lowest byte first.
  const std::byte* bytes(const Operand& operand, int lane) const {
    return reinterpret_cast<const std::byte*>(slots(operand)) + std::size_t{4} * operand.slots * lane;
  }
  std::byte* bytes_to_write(const Operand& operand, int lane) {
    return reinterpret_cast<std::byte*>(slots_to_write(operand)) + std::size_t{4} * operand.slots * lane;
  }

  // Control. An action that waits is called again on later turns, with the same operands.

  void jump(Mask lanes, std::uint32_t step);
  void exit(Mask lanes);
  /// These lanes stay at the step. `reason` is a literal that follows "waits", for the report of a deadlock.
  void wait(Mask lanes, const char* reason);
  /// Whether all of `members` that still run have come to this step. If not, all at it wait.
  bool gather(Mask members);
  /// The step looked for something that another warp may bring, so a loop around it should give way.
  void poll() { poller_ = origin_; }
  /// The step has done something that may end another's wait.
  void changed() { ++worker.changes; }
  /// Another warp has ended this one's wait at a barrier. Unlike a change, that may happen in an endless
  /// loop.
  void wake() { ++worker.wakings; }
  /// Reports the current instruction, for a reason that only its data shows.
  void remark(Remark::Kind kind, const char* text);
  /// The lane that the next fault names.
  int culprit = 0;

  // Memory. Each access must be aligned to its size, if that is a power of two.

  void load(Space space, std::uint64_t address, int lane, std::span<std::byte> to, bool is_atomic = false);
  /// Returns whether a byte changed.
  bool store(Space space, std::uint64_t address, int lane, std::span<const std::byte> from,
             bool is_atomic = false);
  /// The space that a generic address lies in, and the address there. A shared one becomes one of the
  /// cluster.
  std::pair<Space, std::uint64_t> resolve(Space space, std::uint64_t address) const;

  // Order.

  Clock clock;
  Epoch epoch;
  Accessor accessor(bool is_atomic = false) const { return {clock, epoch, origin_, is_atomic}; }
  std::uint32_t origin() const { return origin_; }
  /// Whoever learns `to` later is ordered after all that this warp has done or learnt so far.
  void release(Clock& to);

  /// Where its lanes are, for the report of a deadlock.
  struct Path {
    std::uint32_t step = 0;
    Mask lanes = 0;
    bool is_stalled = false;  ///< For the rest of this turn.
    const char* reason = nullptr;
    std::optional<std::uint32_t> poller = {};  ///< The origin of the step that made its loop give way.
  };
  const std::vector<Path>& paths() const { return paths_; }
  /// Of all that decides what it does next.
  std::uint64_t digest() const;

 private:
  void run_path(Path path, std::uint32_t meeting);
  void put_back(const Path& path);
  Mask guarded(const Step& step, Mask lanes) const;
  void blend(const Operand& operand, const void* values, std::size_t lane_bytes);
  std::span<std::byte> local_bytes(std::uint64_t address, int lane, std::size_t size);

  const Slot* constants_;
  std::vector<Slot> registers_;
  std::vector<std::byte> local_;
  std::vector<Path> paths_;

  // Of the step that runs.
  std::uint32_t step_ = 0;
  std::uint32_t origin_ = 0;
  Mask present_ = 0;   ///< The lanes at it, whatever their guard.
  Mask departed_ = 0;  ///< Those of them that do not go on to the next.
  std::optional<std::uint32_t> poller_;
  bool has_advanced_ = false;
  int turns_left_ = 0;  ///< Of loops, before it gives way.
};

class Block : public Parts {
 public:
  Block(Cluster& own_cluster, int own_rank);
  void reset();

  Cluster& cluster;
  const int rank;  ///< Within the cluster.
  Dim3 place;      ///< In the grid.
  SharedMemory shared;
  std::deque<Warp> warps;

  Clock departed;  ///< What the warps that have ended had done.
  /// If set, it is called as the last warp ends, and may throw a Fault.
  void (*at_end)(Block&) = nullptr;

  int live_warps() const;
};

/// The blocks that run together. Without clusters, each block is one.
class Cluster : public Parts {
 public:
  Cluster(const Grid& own_grid, Worker& own_worker);
  /// Makes it the n-th of the grid.
  void reset(std::uint64_t n);

  const Grid& grid;
  Worker& worker;
  std::uint64_t number = 0;
  std::deque<Block> blocks;
  std::string output;  ///< Of printf.

  /// For a queue of asynchronous operations.
  std::uint32_t new_agent() { return agents_++; }
  /// The block that an address of Space::shared_cluster lies in, and the address there.
  std::pair<Block&, std::uint32_t> locate(std::uint64_t address);

 private:
  std::uint32_t agents_ = 0;
};

/// A lane's word, or words, for a value of this type.
template <class T>
using WordOf = std::conditional_t<sizeof(T) < 4, std::uint32_t, T>;

template <class T>
Lanes<T> Warp::read(const Operand& operand) const {
  Lanes<WordOf<T>> words;
  std::memcpy(&words, slots(operand), sizeof words);
  if constexpr (sizeof(T) >= 4) {
    return words;
  } else {
    Lanes<T> values;
    for (int lane = 0; lane < warp_size; ++lane) values[lane] = static_cast<T>(words[lane]);
    return values;
  }
}

template <class T>
void Warp::write(const Operand& operand, const Lanes<T>& values) {
  if constexpr (sizeof(T) < 4) {
    Lanes<std::uint32_t> words;
    for (int lane = 0; lane < warp_size; ++lane) words[lane] = static_cast<std::uint32_t>(values[lane]);
    write(operand, words);
  } else if (active == all_lanes) {
    std::memcpy(slots_to_write(operand), &values, sizeof values);
  } else {
    blend(operand, &values, sizeof(T));
  }
}

}  // namespace tcnum::ptx::detail
