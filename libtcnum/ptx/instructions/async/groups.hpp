// Copies that a thread commits in groups, and waits for in order.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

/// Those of one warp. Its lanes count their own groups but share an agent, so a lane that waits also vouches
/// for the copies that the others began earlier.
class CopyGroups {
 public:
  /// For a copy in the open group.
  Accessor copier(Warp& warp) { return {warp.clock, open(warp), warp.origin()}; }
  /// An epoch that covers all the copies so far, and no later one.
  Epoch close(Warp& warp) { return {open(warp).agent, open_->time++}; }

  /// These act for the active lanes.
  void commit(Warp& warp);
  void wait(Warp& warp, std::uint32_t may_be_pending);

 private:
  struct Group {
    Mask lanes;  ///< Those that have committed it, and not yet waited for it.
    Epoch epoch;
  };

  const Epoch& open(Warp& warp);

  std::optional<Epoch> open_;
  std::deque<Group> groups_;
};

/// Of cp.async, and of cp.async.bulk.
struct SmallCopies : CopyGroups {};
struct BulkCopies : CopyGroups {};

template <class Groups>
void commit_group(Decoder& d) {
  d.emit({}, [](Warp& warp, const Step&) { warp.part<Groups>().commit(warp); });
}

template <class Groups>
void wait_group(Decoder& d, std::int64_t may_be_pending) {
  if (may_be_pending < 0 || may_be_pending > UINT32_MAX) d.refuse("has a count that is out of range");
  d.emit({}, [=](Warp& warp, const Step&) {
    warp.part<Groups>().wait(warp, static_cast<std::uint32_t>(may_be_pending));
  });
}

}  // namespace tcnum::ptx::detail
