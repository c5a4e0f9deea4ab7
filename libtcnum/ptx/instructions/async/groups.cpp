#include "ptx/instructions/async/groups.hpp"

namespace tcnum::ptx::detail {

const Epoch& CopyGroups::open(Warp& warp) {
  if (!open_) open_ = Epoch{warp.cluster.new_agent()};
  return *open_;
}

void CopyGroups::commit(Warp& warp) {
  // Some kernels never wait. The second group then stands for the first too.
  constexpr std::size_t most_groups = 256;
  if (groups_.size() == most_groups) {
    groups_[1].lanes |= groups_[0].lanes;
    groups_.pop_front();
  }
  groups_.push_back({warp.active, close(warp)});
}

void CopyGroups::wait(Warp& warp, std::uint32_t may_be_pending) {
  Lanes<std::uint32_t> newer{};
  for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
    Mask done = 0;
    for_each_lane(group->lanes & warp.active, [&](int lane) {
      if (newer[lane]++ >= may_be_pending) done |= Mask{1} << lane;
    });
    if (done != 0) warp.clock.learn(group->epoch);
    group->lanes &= ~done;
  }
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
}

}  // namespace tcnum::ptx::detail
