// Which accesses to shared memory are ordered, as vector clocks.
//
// An *agent* accesses memory in sequence: a warp, or a queue of asynchronous operations. Its time advances
// each time that it lets others know of what it has done so far.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tcnum::ptx::detail {

struct Epoch {
  std::uint32_t agent = 0;
  std::uint32_t time = 1;

  friend bool operator==(const Epoch&, const Epoch&) = default;
};

/// For each agent, the last time whose accesses are known to be done.
class Clock {
 public:
  bool knows(const Epoch& epoch) const {
    return epoch.agent < times_.size() && epoch.time <= times_[epoch.agent];
  }

  void learn(const Epoch& epoch) {
    if (epoch.agent >= times_.size()) times_.resize(epoch.agent + 1);
    times_[epoch.agent] = std::max(times_[epoch.agent], epoch.time);
  }

  void learn(const Clock& other) {
    if (other.times_.size() > times_.size()) times_.resize(other.times_.size());
    for (std::size_t agent = 0; agent < other.times_.size(); ++agent)
      times_[agent] = std::max(times_[agent], other.times_[agent]);
  }

  /// Leaves what both know.
  void keep_what_is_in(const Clock& other) {
    times_.resize(std::min(times_.size(), other.times_.size()));
    for (std::size_t agent = 0; agent < times_.size(); ++agent)
      times_[agent] = std::min(times_[agent], other.times_[agent]);
  }

 private:
  std::vector<std::uint32_t> times_;
};

/// Who makes an access. An asynchronous one knows what its warp knew, but is done only at an epoch of its
/// queue.
struct Accessor {
  const Clock& knows;
  Epoch epoch;
  std::uint32_t origin;    ///< Of the instruction.
  bool is_atomic = false;  ///< Or volatile. Two such accesses never race.
};

}  // namespace tcnum::ptx::detail
