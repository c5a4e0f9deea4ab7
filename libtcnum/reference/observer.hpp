#pragma once

#include "support/portable.hpp"
#include "tcnum/trace.hpp"

namespace tcnum::detail {

/// Sees each step of the reference as it happens.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// Inside a block the computation goes on from `event.after`, so changing it injects a fault. The new value
  /// must fit the step's register: a finite one stays finite, on its grid and within the adder's width.
  virtual void observe(Event& event) = 0;
};

/// Shows a step to the observer, if there is one, and returns the value to go on with.
TCNUM_PORTABLE Number report(Observer* observer, Step step, Index k, const Number& before,
                             const Number& after, int exponent = 0) {
#ifdef __CUDA_ARCH__
  return after;
#else
  if (observer == nullptr) return after;
  Event event{step, k, before, after, exponent};
  observer->observe(event);
  return event.after;
#endif
}

}  // namespace tcnum::detail
