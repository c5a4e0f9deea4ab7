// Work on several threads, which are kept between calls.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "support/progress.hpp"

namespace tcnum::detail {

/// Counts the work done, and tells the workers when to stop.
class Meter {
 public:
  /// Throws Cancelled once stop() has been called.
  void add(std::int64_t amount) {
    if (is_stopped()) throw Cancelled();
    checkpoint(amount);
    done_.fetch_add(amount, std::memory_order_relaxed);
  }
  std::int64_t done() const { return done_.load(std::memory_order_relaxed); }
  bool is_stopped() const { return stopped_.load(std::memory_order_relaxed); }
  void stop() { stopped_ = true; }

 private:
  std::atomic<std::int64_t> done_ = 0;
  std::atomic<bool> stopped_ = false;
};

/// `wanted`, or for 0 the number of cores that this process may run on. Throws if it is negative.
int thread_count(int wanted);

/// Calls `work` on up to `threads` threads at once, each in the default FloatEnvironment, and waits for all.
/// Any one call must finish whatever the others have not begun. The first exception stops the meter and is
/// thrown on. Calls may nest, come from several threads, and follow a fork().
///
/// With a `progress` callback the caller's thread only watches, so that the callback runs promptly and in the
/// caller's own environment. It is given the meter's reading over `total`.
void run_workers(int threads, const std::function<void()>& work, Meter& meter, std::int64_t total,
                 const std::function<bool(double)>& progress);

/// Has workers take the jobs from 0 to `count` in turn, as an Execution says. `worker` runs once on each
/// thread, and is given a function that returns its next job, or a negative number when there are no more.
/// Work that is not `worth_watching` reports no progress, and so needs no second thread for that.
void share_jobs(std::int64_t count, const auto& execution, const auto& worker, bool worth_watching = true) {
  const int most = thread_count(execution.threads);
  Meter meter;
  std::atomic<std::int64_t> taken = 0;
  const auto next_job = [&] {
    meter.add(1);
    const std::int64_t job = taken++;
    return job < count ? job : -1;
  };
  if (count > 0)
    run_workers(
        count < most ? static_cast<int>(count) : most, [&] { worker(next_job); }, meter, count,
        worth_watching ? progress_or_scope(execution.progress) : nullptr);
}

}  // namespace tcnum::detail
