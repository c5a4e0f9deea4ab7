#pragma once

#include <algorithm>

#include "format/text.hpp"
#include "gemm/workers.hpp"
#include "tcnum/execution.hpp"

namespace tcnum::detail {

/// Has workers take the jobs from 0 to `count` in turn. `worker` runs once on each thread, and is given a
/// function that returns its next job, or a negative number when there are no more.
void share_jobs(Index count, const Execution& execution, const auto& worker) {
  if (execution.threads < 0)
    fail("threads is ", execution.threads, "; it must be positive, or 0 for every core");
  const Index threads = std::min<Index>(count, execution.threads > 0 ? execution.threads : available_cores());
  Meter meter;
  std::atomic<Index> taken = 0;
  const auto next_job = [&] {
    meter.add(1);
    const Index job = taken++;
    return job < count ? job : -1;
  };
  run_workers(
      static_cast<int>(std::max<Index>(threads, 1)), [&] { worker(next_job); }, meter, count,
      execution.progress);
}

}  // namespace tcnum::detail
