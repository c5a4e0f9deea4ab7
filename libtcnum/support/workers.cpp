// OpenMP's, oneTBB's and Highway's pools do not survive fork(), which Python's multiprocessing relies on.
#include "support/workers.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "support/float_environment.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;

/// Sleeping and waking take as long as a small product does, so a thread first polls for a moment.
void poll_briefly(const auto& is_ready) {
  const auto end = std::chrono::steady_clock::now() + 100us;
  while (!is_ready() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

struct Task {
  const std::function<void()>& run;  ///< Does not throw.
  std::atomic<int> unfinished = 0;   ///< Its copies that are queued or running.
  std::condition_variable finished = {};
};

/// Has a thread for every task in hand, so that no caller waits for another's work.
class Pool {
 public:
  /// It is never destroyed. A child process has none of its threads, and starts a new one.
  static Pool& instance() {
    static Pool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
      return new Pool;
    }();
    return *pool;
  }

  void submit(Task& task) {
    std::unique_lock lock(mutex_);
    if (idle_ <= queued_) {
      std::thread([this] { serve(); }).detach();
      ++idle_;
    }
    queue_.push_back(&task);
    ++task.unfinished;
    ++queued_;
    lock.unlock();
    submitted_.notify_one();
  }

  /// Takes back the copies that no thread has begun.
  void withdraw(Task& task) {
    const std::lock_guard lock(mutex_);
    const auto count = static_cast<int>(std::erase(queue_, &task));
    task.unfinished -= count;
    queued_ -= count;
  }

  bool finishes_soon(Task& task) {
    const auto is_finished = [&] { return task.unfinished == 0; };
    poll_briefly(is_finished);
    std::unique_lock lock(mutex_);
    return task.finished.wait_for(lock, 50ms, is_finished);
  }

 private:
  void serve() {
    const auto has_work = [this] { return queued_ > 0; };
    while (true) {
      poll_briefly(has_work);
      std::unique_lock lock(mutex_);
      const bool is_needed = submitted_.wait_for(lock, 5000ms, has_work);
      --idle_;
      if (!is_needed) return;
      Task& task = *queue_.front();
      queue_.pop_front();
      --queued_;
      lock.unlock();
      task.run();
      lock.lock();
      ++idle_;
      if (--task.unfinished == 0) task.finished.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable submitted_;
  std::deque<Task*> queue_;
  std::atomic<int> queued_ = 0;
  int idle_ = 0;
};

/// Exact, so that it raises no flag in the caller's floating-point environment.
double fraction_done(std::int64_t done, std::int64_t total) {
  const auto parts = __int128_t{std::min(done, total)} * 65536 / std::max<std::int64_t>(total, 1);
  return static_cast<int>(parts) * 0x1p-16;
}

}  // namespace

int thread_count(int wanted) {
  if (wanted < 0) fail(OptionName{"threads"}, " is ", wanted, "; it must be positive, or 0 for every core");
  if (wanted > 0) return wanted;
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return std::max(1, CPU_COUNT(&allowed));
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

void run_workers(int threads, const std::function<void()>& work, Meter& meter, std::int64_t total,
                 const std::function<bool(double)>& progress) {
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto guarded = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
      meter.stop();
    }
  };
  const std::function<void()> worker = [&] {
    const FloatEnvironment environment;
    guarded(work);
  };

  if (threads == 1 && !progress) {
    worker();
  } else {
    Pool& pool = Pool::instance();
    const std::function<void()> in_pool = [&] {
      const ProgressScope scope([&](double /*fraction*/) { return !meter.is_stopped(); });
      worker();
    };
    Task task{in_pool};
    guarded([&] {
      for (int i = progress ? 0 : 1; i < threads; ++i) pool.submit(task);
      if (!progress) return worker();
      while (!pool.finishes_soon(task)) {
        if (!progress(fraction_done(meter.done(), total))) throw Cancelled();
      }
    });
    pool.withdraw(task);
    while (!pool.finishes_soon(task)) continue;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tcnum::detail
