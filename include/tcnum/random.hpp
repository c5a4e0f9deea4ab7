// CUDA's random numbers as PyTorch draws them: Philox4x32-10, shared among threads as its kernels share it,
// and cuRAND's transforms.
//
// Each view is one row, in the order in which the kernel numbers its elements. A call moves the stream on as
// the kernel does. Of an Execution, only `threads` and `progress` count.
#pragma once

#include "tcnum/execution.hpp"
#include "tcnum/matrix.hpp"

namespace TCNUM_EXPORT tcnum {

/// A generator on a card, which is an H100 SXM by default.
struct RandomStream {
  std::uint64_t seed = 0;
  std::uint64_t offset = 0;  ///< The words that each thread skips; a multiple of 4.
  int multiprocessors = 132;
  int threads_per_multiprocessor = 2048;
  /// Follow PyTorch 2.16 and not 2.11. They differ in dropout and in the exponential distribution.
  bool has_newer_rules = false;
};

/// Each with the meaning of its parameters.
enum class Distribution : std::uint8_t {
  uniform,      ///< From the first up to the second.
  normal,       ///< The mean and the standard deviation.
  log_normal,   ///< Those of the logarithm.
  cauchy,       ///< The median and the scale.
  exponential,  ///< The rate.
  geometric,    ///< The chance of success.
  bernoulli,    ///< The chance of 1.
};

/// `y` is of f16, bf16, f32, f64 or integers, as in all that follows.
void draw_into(const MutableMatrixView& y, RandomStream& stream, Distribution distribution, double first,
               double second = 0, const Execution& execution = {});

/// `least` plus the remainder of a random word by `count`.
struct RandomIntegers {
  std::int64_t least = 0;
  std::uint64_t count = 0;  ///< 0 stands for 2^64.
  /// Whether the word has 64 bits and not 32. PyTorch takes that for a range of 2^28 or more.
  bool is_wide = count == 0 || count >= 1U << 28;
};

void draw_integers_into(const MutableMatrixView& y, RandomStream& stream, const RandomIntegers& integers,
                        const Execution& execution = {});

/// 1 with each element's own chance, and otherwise 0.
void draw_bernoulli_into(const MutableMatrixView& y, RandomStream& stream, const MatrixView& chances,
                         const Execution& execution = {});

struct Dropout {
  double keep = 0.5;  ///< The chance that an element is kept.
  int width = 1;      ///< The neighbours that a thread loads at once: 1, 2, 4 or 8.
};

/// `y` is x / keep where `mask` is 1, and x times 0 where it is 0.
void dropout_into(const MutableMatrixView& y, const MutableMatrixView& mask, RandomStream& stream,
                  const MatrixView& x, const Dropout& dropout, const Execution& execution = {});

/// The numbers from 0 in a random order, as torch.randperm gives them. `y` has at most 2^30 elements.
void draw_permutation_into(const MutableMatrixView& y, RandomStream& stream, const Execution& execution = {});

}  // namespace tcnum
