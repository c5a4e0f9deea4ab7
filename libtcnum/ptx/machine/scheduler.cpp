#include "ptx/machine/scheduler.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "format/random.hpp"

namespace tcnum::ptx::detail {
namespace {

using tcnum::detail::Meter;

std::string text_of(const Dim3& at) { return concat("(", at.x, ", ", at.y, ", ", at.z, ")"); }

std::string thread_of(const Warp& warp, int lane) {
  return concat("thread ", text_of(place_in(warp.grid.block, warp.index * warp_size + lane)), " of block ",
                text_of(warp.block.place));
}

void for_each_live_warp(auto& clusters, const auto& action) {
  for (auto& cluster : clusters) {
    for (auto& block : cluster.blocks) {
      for (auto& warp : block.warps) {
        if (warp.live != 0) action(warp);
      }
    }
  }
}

/// The most clusters that a card holds at once, by their threads and their shared memory.
std::uint64_t most_resident(const Grid& grid) {
  const Card& card = grid.card;
  const std::uint64_t threads = (grid.block.size() + warp_size - 1) / warp_size * warp_size;
  const std::uint64_t shared = grid.program.dynamic_shared_start + grid.dynamic_shared_bytes;
  const std::uint64_t each =
      std::min({static_cast<std::uint64_t>(card.blocks_per_multiprocessor),
                card.threads_per_multiprocessor / threads, card.shared_bytes_per_multiprocessor / shared});
  return std::max<std::uint64_t>(
      std::max<std::uint64_t>(each, 1) * card.multiprocessors / grid.cluster.size(), 1);
}

/// Tells when warps that change nothing have come back to a state that they were in, by Brent's method.
class CycleFinder {
 public:
  std::uint64_t idle_rounds() const { return rounds_; }

  bool repeats(const std::list<Cluster>& clusters) {
    if (++rounds_ % 16 != 0) return false;
    std::uint64_t digest = 0;
    for_each_live_warp(clusters,
                       [&](const Warp& warp) { digest = tcnum::detail::mix(digest, warp.digest()); });
    if (digest == saved_) return true;
    if (std::has_single_bit(rounds_)) saved_ = digest;
    return false;
  }

 private:
  std::uint64_t rounds_ = 0;
  std::optional<std::uint64_t> saved_;
};

/// One thread's clusters. It holds one at a time, and more only while those wait for others.
class Scheduler {
 public:
  Scheduler(const Grid& grid, const AddressSpace& space, Meter& meter, bool is_alone)
      : worker(grid, space, meter), grid_(grid), is_alone_(is_alone) {}

  /// Takes clusters by their numbers until there are no more.
  void run(std::atomic<std::uint64_t>& next) {
    CycleFinder cycles;
    while (!resident_.empty() || admit(next)) {
      const std::uint64_t changes = worker.changes;
      worker.has_polled_global_memory = false;
      const bool has_advanced = give_turns();
      retire();
      if (worker.changes != changes) {
        cycles = {};
        continue;
      }
      const bool is_stuck = !has_advanced || cycles.repeats(resident_);
      const bool awaits_others = cycles.idle_rounds() >= 2 && worker.has_polled_global_memory;
      if ((is_stuck || awaits_others) && !is_alone_) throw Conflict();
      if (awaits_others && resident_.size() < most_resident(grid_) && admit(next)) {
        cycles = {};
      } else if (is_stuck) {
        report_deadlock();
      }
    }
  }

  Worker worker;
  std::map<std::uint64_t, std::string> outputs;

 private:
  bool admit(std::atomic<std::uint64_t>& next) {
    const std::uint64_t number = next++;
    if (number >= grid_.clusters().size()) return false;
    if (spare_.empty()) spare_.emplace_back(grid_, worker);
    resident_.splice(resident_.end(), spare_, spare_.begin());
    resident_.back().reset(number);
    worker.memory.work_for(number);
    return true;
  }

  bool give_turns() {
    const std::uint64_t wakings = worker.wakings;
    bool has_advanced = false;
    for_each_live_warp(resident_, [&](Warp& warp) {
      worker.meter.add(0);
      try {
        has_advanced |= warp.run();
      } catch (const Fault& fault) {
        const Origin& origin = grid_.program.origins[warp.origin()];
        refuse(fault.kind, origin.location,
               concat(origin.spelling, " ", fault.what(), ", in ", thread_of(warp, warp.culprit)));
      }
    });
    return has_advanced || worker.wakings != wakings;
  }

  void retire() {
    for (auto each = resident_.begin(); each != resident_.end();) {
      const auto cluster = each++;
      if (std::ranges::any_of(cluster->blocks, &Block::live_warps)) continue;
      if (!cluster->output.empty()) outputs[cluster->number] = std::move(cluster->output);
      spare_.splice(spare_.begin(), resident_, cluster);
      worker.meter.add(1);
    }
  }

  /// Names one thread for each place where some wait.
  [[noreturn]] void report_deadlock() {
    std::vector<std::uint32_t> origins;
    std::string text = "the kernel can never end";
    for_each_live_warp(resident_, [&](const Warp& warp) {
      for (const Warp::Path& path : warp.paths()) {
        const std::uint32_t number = path.poller.value_or(grid_.program.steps[path.step].origin);
        if (origins.size() == 8 || std::ranges::count(origins, number) > 0) continue;
        origins.push_back(number);
        const Origin& origin = grid_.program.origins[number];
        text += concat(
            "\n  ", thread_of(warp, std::countr_zero(path.lanes)),
            path.reason != nullptr ? concat(" waits ", path.reason, ", in ") : " spins in a loop, around ",
            origin.spelling, " at ", origin.location);
      }
    });
    refuse(FaultKind::deadlock, grid_.program.origins[origins[0]].location, text);
  }

  [[noreturn]] void refuse(FaultKind kind, const Location& location, const std::string& text) {
    if (!is_alone_) throw Conflict();
    for (const Cluster& cluster : resident_) outputs[cluster.number] = cluster.output;
    std::string printed;
    for (const auto& [number, output] : outputs) printed += output;
    throw KernelError(kind, concat(location, ", in the kernel ", grid_.program.signature.name, ": ", text),
                      location, printed);
  }

  const Grid& grid_;
  bool is_alone_;
  std::list<Cluster> resident_;
  std::list<Cluster> spare_;
};

LaunchReport report_of(const Program& program, std::list<Scheduler>& schedulers) {
  LaunchReport report;
  std::map<std::uint64_t, std::string> outputs;
  std::map<std::uint32_t, Remark> of_data;
  for (Scheduler& each : schedulers) {
    outputs.merge(each.outputs);
    of_data.merge(each.worker.remarks);
  }
  for (const auto& [number, output] : outputs) report.output += output;
  const auto add = [&](const Remark& remark) {
    const auto is_same = [&](const Remark& other) {
      return other.text == remark.text && other.instruction == remark.instruction;
    };
    if (std::ranges::none_of(report.remarks, is_same)) report.remarks.push_back(remark);
  };
  for (std::uint32_t n = 0; n < program.origins.size(); ++n) {
    if (std::ranges::none_of(schedulers, [&](const Scheduler& each) { return each.worker.ran[n] != 0; }))
      continue;
    if (program.origins[n].opcode != "-") ++report.instructions[program.origins[n].opcode];
    std::ranges::for_each(program.origins[n].remarks, add);
    if (const auto found = of_data.find(n); found != of_data.end()) add(found->second);
  }
  return report;
}

/// Throws a Conflict, with all undone, if there are several threads and the clusters must run in order.
LaunchReport run_on(int threads, const Grid& grid, AddressSpace& space, const Execution& execution) {
  space.watch_for_conflicts(threads > 1);
  Meter meter;
  std::atomic<std::uint64_t> next = 0;
  std::list<Scheduler> schedulers;
  std::mutex mutex;
  const auto work = [&] {
    std::unique_lock lock(mutex);
    Scheduler& own = schedulers.emplace_back(grid, space, meter, threads == 1);
    lock.unlock();
    own.run(next);
  };
  try {
    tcnum::detail::run_workers(threads, std::cref(work), meter,
                               static_cast<std::int64_t>(grid.clusters().size()),
                               tcnum::detail::progress_or_scope(execution.progress));
  } catch (const Conflict&) {
    for (Scheduler& each : schedulers) each.worker.memory.undo();
    throw;
  }
  return report_of(grid.program, schedulers);
}

}  // namespace

LaunchReport run_grid(const Grid& grid, AddressSpace& space, const Execution& execution) {
  const std::uint64_t count = grid.clusters().size();
  const auto threads =
      static_cast<int>(std::min<std::uint64_t>(tcnum::detail::thread_count(execution.threads), count));
  if (threads == 1 || count > GlobalMemory::most_claimants) return run_on(1, grid, space, execution);
  try {
    return run_on(threads, grid, space, execution);
  } catch (const Conflict&) {
    return run_on(1, grid, space, execution);
  }
}

}  // namespace tcnum::ptx::detail
