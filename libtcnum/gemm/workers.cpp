#include "gemm/workers.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#if defined(__linux__)
#include <sched.h>
#endif

#include "format/float_environment.hpp"

namespace tcnum::detail {
namespace {

/// Exact, so that it raises no flag in the caller's floating-point environment.
double fraction(Index done, Index total) {
  const auto parts = static_cast<Uint128>(std::min(done, total)) * 65536 / std::max<Index>(total, 1);
  return static_cast<int>(parts) * 0x1p-16;
}

}  // namespace

int available_cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return std::max(1, CPU_COUNT(&allowed));
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

void run_workers(int threads, const std::function<void()>& work, Meter& meter, Index total,
                 const std::function<bool(double)>& progress) {
  std::mutex mutex;
  std::condition_variable changed;
  int finished = 0;
  std::exception_ptr failure;

  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!failure) failure = std::current_exception();
      meter.stop();
    }
  };
  const auto worker = [&] {
    const FloatEnvironment environment;
    guarded(work);
    const std::lock_guard lock(mutex);
    ++finished;
    changed.notify_one();
  };
  const auto all_finished_soon = [&] {
    std::unique_lock lock(mutex);
    return changed.wait_for(lock, std::chrono::milliseconds(50), [&] { return finished == threads; });
  };

  std::vector<std::thread> started;
  guarded([&] {
    for (int i = progress ? 0 : 1; i < threads; ++i) started.emplace_back(worker);
    if (!progress) return worker();
    while (!all_finished_soon()) {
      if (!progress(fraction(meter.done(), total))) throw Cancelled();
    }
  });
  for (std::thread& thread : started) thread.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tcnum::detail
