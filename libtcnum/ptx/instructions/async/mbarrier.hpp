// Barriers in shared memory, which count arrivals and bytes.
#pragma once

#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {

/// A place in the shared memory of the cluster.
struct SharedPlace {
  Block& block;
  std::uint32_t address;  ///< Without the rank.

  /// The same place in another block. Throws a Fault if there is none of that rank, or it has ended.
  SharedPlace in_block(int rank) const;
};

/// Throws a Fault unless it is a multiple of `alignment`.
void require_multiple(std::uint64_t address, std::uint32_t alignment, const char* what);

/// Throws a Fault unless the address is one of shared memory, and a multiple of `alignment`.
SharedPlace shared_place(const Warp& warp, Space space, std::uint64_t address, std::uint32_t alignment);

/// Its state is kept beside the block's memory, where a mark shows whether it has been overwritten. Each
/// method that takes a warp throws a Fault at misuse, and orders what the warp has done before the end of the
/// phase.
class Mbarrier {
 public:
  static constexpr std::uint32_t bytes = 8;

  static void initialise(Warp& warp, const SharedPlace& place, std::uint32_t count);
  static void invalidate(Warp& warp, const SharedPlace& place);
  /// Throws a Fault unless it is initialised.
  static Mbarrier& at(Warp& warp, const SharedPlace& place);
  static Mbarrier& at(Warp& warp, Space space, std::uint64_t address) {
    return at(warp, shared_place(warp, space, address, bytes));
  }

  /// Whoever sees the current phase end also knows this epoch. An asynchronous operation that arrives when it
  /// is done calls this, and then arrive().
  void carry(const Epoch& epoch) { arrived_.learn(epoch); }
  void arrive(Warp& warp, std::uint32_t count = 1);
  /// Later phases expect fewer arrivals.
  void drop(std::uint32_t count);

  /// Negative for bytes that have come.
  void expect_bytes(Warp& warp, std::int64_t count);
  /// For the accesses of a copy that reports its bytes here. They are done when the current phase ends.
  Accessor copier(Warp& warp);

  std::uint32_t phase() const { return phase_; }
  std::uint32_t pending() const { return pending_; }
  /// Whether the last phase of this parity has ended.
  bool has_ended(std::uint32_t parity) const { return phase_ % 2 != parity % 2; }
  /// The warp learns what came before the end of the last phase.
  void acquire(Warp& warp) const { warp.clock.learn(completed_); }

 private:
  void advance(Warp& warp);

  bool is_valid_ = false;
  std::uint32_t phase_ = 0;
  std::uint32_t expected_ = 0;
  std::uint32_t pending_ = 0;
  std::int64_t pending_bytes_ = 0;
  std::optional<Epoch> copies_;  ///< Those of the current phase.
  Clock arrived_;
  Clock completed_;
};

}  // namespace tcnum::ptx::detail
