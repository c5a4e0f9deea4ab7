#pragma once

#include <functional>

#include "kernel/engine.hpp"

namespace tcnum::detail {

/// The cores that this process may run on.
int available_cores();

/// Calls `work` once on each of `threads` threads, each in the default FloatEnvironment, and waits for all.
/// The first exception stops the meter and is thrown on.
///
/// With a `progress` callback the caller's thread only watches, so that the callback runs promptly and in the
/// caller's own environment. It is given the meter's reading over `total`.
void run_workers(int threads, const std::function<void()>& work, Meter& meter, Index total,
                 const std::function<bool(double)>& progress);

}  // namespace tcnum::detail
