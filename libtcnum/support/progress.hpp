// What long loops call, so that the thread's ProgressScope can watch and stop them.
#pragma once

#include <cstdint>

#include "tcnum/progress.hpp"

namespace tcnum::detail {

/// Counts work, in products or the like, and reports now and then. Throws Cancelled if told to stop.
void checkpoint(std::int64_t work);

/// `own`, or if that is empty, a callback that reports to this thread's scope. Empty if there is neither.
std::function<bool(double)> progress_or_scope(const std::function<bool(double)>& own);

/// A loop whose steps share out the progress. Loops within a step share out that step.
class Steps {
 public:
  explicit Steps(std::int64_t count);
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps();

  /// A checkpoint at the start of step `n`, counted from 0.
  void begin(std::int64_t n, std::int64_t work = 1 << 12);

 private:
  ProgressScope::State* scope_;
  std::int64_t count_;
  double start_ = 0;
  double width_ = 1;
};

}  // namespace tcnum::detail
