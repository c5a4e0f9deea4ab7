#pragma once

#include <cfenv>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tcnum::detail {

/// For its lifetime, this thread's hardware arithmetic rounds as asked, keeps subnormals and traps on
/// nothing. Then the earlier modes and flags come back.
///
/// A compiler may move arithmetic across a change of mode, so keep the guarded work in a call that it cannot
/// inline.
class FloatEnvironment {
 public:
  /// `rounding` is FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD or FE_UPWARD.
  explicit FloatEnvironment(int rounding = FE_TONEAREST) {
#if defined(__x86_64__)
    // Far cheaper than <cfenv>, which also saves the x87 unit.
    const unsigned direction = rounding == FE_TOWARDZERO ? _MM_ROUND_TOWARD_ZERO
                               : rounding == FE_DOWNWARD ? _MM_ROUND_DOWN
                               : rounding == FE_UPWARD   ? _MM_ROUND_UP
                                                         : _MM_ROUND_NEAREST;
    _mm_setcsr(_MM_MASK_MASK | direction | (saved_ & _MM_EXCEPT_MASK));
#else
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
    std::fesetround(rounding);
#endif
  }

  FloatEnvironment(const FloatEnvironment&) = delete;
  FloatEnvironment& operator=(const FloatEnvironment&) = delete;

  ~FloatEnvironment() {
#if defined(__x86_64__)
    _mm_setcsr(saved_);
#else
    std::fesetenv(&saved_);
#endif
  }

 private:
#if defined(__x86_64__)
  unsigned saved_ = _mm_getcsr();
#else
  std::fenv_t saved_{};
#endif
};

}  // namespace tcnum::detail
