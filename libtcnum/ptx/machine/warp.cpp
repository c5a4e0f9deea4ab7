// How a warp goes through its steps.
#include <algorithm>
#include <utility>

#include "format/random.hpp"
#include "ptx/machine/machine.hpp"

namespace tcnum::ptx::detail {
namespace {

/// How often a loop may go round before the other warps get a turn.
constexpr int turns_of_a_loop = 1024;

}  // namespace

Warp::Warp(Block& own_block, int own_index)
    : block(own_block),
      cluster(block.cluster),
      worker(cluster.worker),
      grid(cluster.grid),
      index(own_index),
      constants_(grid.program.constants.data()),
      registers_(grid.program.slots),
      local_(grid.program.local_bytes * warp_size) {}

void Warp::reset() {
  forget_parts();
  const std::uint64_t threads = grid.block.size() - std::uint64_t{warp_size} * index;
  live = threads >= warp_size ? all_lanes : (Mask{1} << threads) - 1;
  paths_ = {{0, live}};
  epoch = {cluster.new_agent()};
  clock = {};
  clock.learn(epoch);
  std::ranges::fill(registers_, Slot{});
  std::ranges::fill(local_, std::byte{0xFF});
  for (const auto& [operand, value_of] : grid.program.specials) {
    for (int lane = 0; lane < warp_size; ++lane) {
      const std::uint64_t value = value_of(*this, lane);
      std::memcpy(bytes_to_write(operand, lane), &value, std::size_t{4} * operand.slots);
    }
  }
}

bool Warp::run() {
  has_advanced_ = false;
  poller_.reset();
  turns_left_ = turns_of_a_loop;
  for (Path& path : paths_) path.is_stalled = false;
  while (true) {
    const auto next = std::ranges::find(paths_, false, &Path::is_stalled);
    if (next == paths_.end()) return has_advanced_;
    const Path path = *next;
    const auto ahead = paths_.erase(next);
    run_path(path, ahead == paths_.end() ? ~std::uint32_t{0} : ahead->step);
  }
}

/// Until its lanes part, or come to the step where others are.
void Warp::run_path(Path path, std::uint32_t meeting) {
  const Step* const steps = grid.program.steps.data();
  present_ = path.lanes;
  departed_ = 0;
  for (step_ = path.step; step_ < meeting && departed_ == 0; ++step_) {
    const Step& step = steps[step_];
    origin_ = step.origin;
    if (step.is_aligned && !gather(live)) break;
    active = step.guard ? guarded(step, present_) : present_;
    if (active == 0) continue;
    worker.ran[origin_] = 1;
    culprit = std::countr_zero(active);
    step.action(*this, step);
  }
  const Mask going_on = present_ & ~departed_;
  has_advanced_ |= going_on != 0 || step_ > path.step + 1;
  put_back({step_, going_on});
}

/// The paths are sorted by their steps, and those at one step are one.
void Warp::put_back(const Path& path) {
  if (path.lanes == 0) return;
  const auto place = std::ranges::lower_bound(paths_, path.step, {}, &Path::step);
  if (place == paths_.end() || place->step != path.step) return static_cast<void>(paths_.insert(place, path));
  *place = {path.step, place->lanes | path.lanes, place->is_stalled && path.is_stalled, path.reason,
            path.poller};
}

Mask Warp::guarded(const Step& step, Mask lanes) const {
  const Mask set = mask_of(*step.guard);
  return lanes & (step.guard_is_negated ? ~set : set);
}

Mask Warp::mask_of(const Operand& predicate) const {
  static constexpr Lanes<Mask> bits = [] {
    Lanes<Mask> each{};
    for (int lane = 0; lane < warp_size; ++lane) each[lane] = Mask{1} << lane;
    return each;
  }();
  const Lanes<std::uint32_t>& words = slots(predicate)->words;
  Mask mask = 0;
  for (int lane = 0; lane < warp_size; ++lane) mask |= (0 - words[lane]) & bits[lane];
  return mask;
}

void Warp::blend(const Operand& operand, const void* values, std::size_t lane_bytes) {
  const auto copy = [&](auto word) {
    for_each_lane(active, [&](int lane) {
      std::memcpy(bytes_to_write(operand, lane), static_cast<const std::byte*>(values) + lane * sizeof word,
                  sizeof word);
    });
  };
  if (lane_bytes == 4) return copy(std::uint32_t{});
  if (lane_bytes == 8) return copy(std::uint64_t{});
  copy(Uint128{});
}

void Warp::jump(Mask lanes, std::uint32_t step) {
  const bool gives_way = step <= step_ && (poller_ || --turns_left_ <= 0);
  departed_ |= lanes;
  has_advanced_ = true;
  put_back({step, lanes, gives_way, nullptr, gives_way ? std::exchange(poller_, {}) : std::nullopt});
}

void Warp::exit(Mask lanes) {
  departed_ |= lanes;
  live &= ~lanes;
  has_advanced_ = true;
  changed();
  if (live == 0) release(block.departed);
  if (block.at_end != nullptr && block.live_warps() == 0) block.at_end(block);
}

void Warp::wait(Mask lanes, const char* reason) {
  departed_ |= lanes;
  put_back({step_, lanes, true, reason});
}

bool Warp::gather(Mask members) {
  if ((members & live & ~present_) == 0) return true;
  wait(present_, "for other lanes of its warp");
  return false;
}

void Warp::remark(Remark::Kind kind, const char* text) {
  const Origin& origin = grid.program.origins[origin_];
  if (!worker.remarks.contains(origin_))
    worker.remarks[origin_] = {kind, origin.opcode, text, origin.location};
}

void Warp::release(Clock& to) {
  to.learn(clock);
  ++epoch.time;
  clock.learn(epoch);
}

std::uint64_t Warp::digest() const {
  std::uint64_t hash = live;
  for (const Path& path : paths_)
    hash = tcnum::detail::mix(hash, std::uint64_t{path.step} << 32 | path.lanes);
  for (const Slot& slot : registers_) {
    for (const std::uint32_t word : slot.words) hash = std::rotl(hash, 5) * 0x9E3779B97F4A7C15 + word;
  }
  return hash;
}

}  // namespace tcnum::ptx::detail
