// Is a kernel's result wrong, or is that rounding? Part of tcnum::analysis.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tcnum/attention.hpp"
#include "tcnum/convolution.hpp"
#include "tcnum/matmul.hpp"

namespace TCNUM_EXPORT tcnum {

/// From best to worst.
enum class Verdict : std::uint8_t {
  exact,     ///< Every bit is matmul()'s.
  rounding,  ///< Its errors are those of a right kernel that sums in another order.
  wrong,     ///< No order could give it, or its errors are far larger than a right kernel's.
};

EnumNames enum_names(Verdict);

/// One output that differs.
struct Discrepancy {
  Position at;
  Code expected = 0;
  Code actual = 0;
  /// The steps from one code to the other; unset if only one of them is a NaN.
  std::optional<std::uint64_t> ulps = {};
  /// Short of an overflow on the way, the results of every order lie from `least` to `most`.
  double least = 0;
  double most = 0;

  friend bool operator==(const Discrepancy& x, const Discrepancy& y);
};

/// A rectangle in which bad outputs gather.
struct Cluster {
  enum class Kind : std::uint8_t { everywhere, rows, columns, tile };

  Kind kind = Kind::tile;
  Position origin;
  Shape shape;
  Index count = 0;  ///< Of the bad outputs that were found in it.

  friend bool operator==(const Cluster&, const Cluster&) = default;
};

EnumNames enum_names(Cluster::Kind);

/// What explains a result that is not the schedule's.
struct Cause {
  enum class Kind : std::uint8_t {
    order,       ///< One that libraries use. It is no fault.
    conversion,  ///< Another rounding of the operands.
    truncating_store,
    narrow_store,  ///< The result went through a narrower format than it has.
    digits,        ///< It was printed with too few.
    unwritten,     ///< The outputs are zero.
    missing_k,
    repeated_k,
    missing_addend,  ///< The bias or C.
    missing_scale,   ///< A scale or alpha.
    missing_activation,
    scale_index,
    transposed_operand,
    transposed_tile,
    stale_accumulator,
    factor,
    narrow_sums,
    // Of a convolution.
    padding,
    flipped_filter,
    missing_channels,
    repeated_channels,
    // Of attention.
    missing_keys,
    repeated_keys,
    score_scale,  ///< Also a cap that is left out.
    mask,         ///< Also a window.
    missing_rescale,
    wrong_head,
    missing_sinks,
  };

  Kind kind = Kind::order;
  std::string text;  ///< Such as "k from 64 to 127 is missing".

  friend bool operator==(const Cause&, const Cause&) = default;
};

EnumNames enum_names(Cause::Kind);

struct CheckResult {
  Verdict verdict = Verdict::exact;
  Format format;  ///< Of the result.
  Shape shape;
  Index checked = 0;
  Index differing = 0;
  Index wrong = 0;  ///< Those beyond the bound, and those that stand out where the errors are too large.
  /// Differing outputs that passed only a weak test: the bound there exceeds a typical output's magnitude.
  Index loosely_bounded = 0;
  std::uint64_t max_ulps = 0;
  double mean_ulps = 0;  ///< Over the differing outputs.
  /// The output that is furthest from the exact value, as a share of its bound.
  std::optional<Discrepancy> worst = {};
  /// Of the wrong outputs, or if there are none, of the differing ones. The largest few, largest first.
  std::vector<Cluster> clusters = {};

  /// Those of `wrong` that no order could give. If there are none, `wrong` is statistical.
  Index proved = 0;
  /// The verdict is `rounding`, but the data could not have shown a fault of some size, or comes close to
  /// one.
  bool inconclusive = false;
  /// The RMS of the errors, each over what a right kernel's is at that output. 0 if they were not weighed.
  double error_ratio = 0;
  /// The same over its limit, in the row, column, tile or output where that is largest. Above 1 is wrong.
  double margin = 0;
  double max_absolute = 0;  ///< Of the finite differences from the expected result.
  double max_relative = 0;  ///< The same over the expected value, where that is not 0.
  std::optional<Cause> cause = {};
  std::vector<Index> wrong_outputs = {};  ///< Their places in row-major order, ascending.
  /// `error_ratio` for each of at most 64 x 64 parts of the result, whose batches lie below each other.
  std::vector<std::vector<double>> heat_map = {};
  /// Those of `differing` that differ only in the sign of a zero, or in the bits of a NaN.
  Index same_value = 0;
  /// The errors are too large for the stated kernel, and the verdict is `rounding` only because of `cause`.
  bool excused = false;
  std::string doubt = {};  ///< Why it is inconclusive, or why its cause is uncertain.

  friend bool operator==(const CheckResult&, const CheckResult&) = default;
};

/// The outputs to check.
struct Sample {
  Index size = 0;  ///< This many, spread over the result; 0 means all.
  std::uint64_t seed = 0;

  friend bool operator==(const Sample&, const Sample&) = default;
};

/// What a kernel applies to each output before it stores it. It replaces the values, which come in any number
/// and any order, and is called from the caller's thread.
using Activation = std::function<void(std::span<double> values)>;

/// One of relu, leaky-relu, relu2, gelu, gelu-tanh, silu, sigmoid and tanh.
Activation find_activation(std::string_view name);

/// Judges `actual` against matmul(), as docs/guides/checking.md describes. Its format is the output's, unless
/// `schedule.out` names another: then `actual` must hold values of that format, as when a bf16 result was
/// saved as f32.
CheckResult check(const MatrixView& actual, const Unit& unit, const Operands& operands,
                  const Schedule& schedule = {}, const Sample& sample = {}, const Execution& execution = {},
                  const Activation& activation = {});

/// The same against convolve(). Positions are an image, a filter and a place.
CheckResult check_convolution(const MatrixView& actual, const Unit& unit, const ConvolutionOperands& operands,
                              const ConvolutionSchedule& schedule = {}, const Execution& execution = {});

/// The same against the `o` of attention(), in the format of `actual`. Positions are a head, a query and a
/// column.
CheckResult check_attention(const MatrixView& actual, const Unit& unit, const AttentionOperands& operands,
                            const AttentionSchedule& schedule = {}, const Execution& execution = {});

/// What is known of a function of any kind. All have the result's shape, and any formats.
struct Yardstick {
  MatrixView exact;     ///< The function's values, far more precisely than the kernel's.
  MatrixView expected;  ///< A right kernel's result.
  /// Right kernels' errors on operands like these, and independent of each other. At least three.
  std::vector<MatrixView> errors;
  double allowance = 0;  ///< The RMS of any further error that a right kernel may have, over the value.
  /// The same for one long chain of sums, if the operands' values repeat. A result that needs it is
  /// inconclusive.
  double chain_allowance = 0;
  std::vector<MatrixView> chain_errors = {};  ///< If there are any, they then take the place of `errors`.
};

/// Judges `actual` by that alone, so no verdict is proved. The result's format is that of `actual`.
CheckResult check_against(const MatrixView& actual, const Yardstick& yardstick);

/// A line on one output of `actual`: its distance from matmul()'s and from the exact value, and its bound.
std::string compare_output(const MatrixView& actual, const Unit& unit, const Operands& operands,
                           const Position& at, const Schedule& schedule = {});

std::string to_string(const Cluster& cluster);
/// A report of a few lines.
std::string to_string(const CheckResult& result);
/// docs/guides/checking.md lists the keys.
std::string to_json(const CheckResult& result);
/// The heat map as at most 16 lines of characters, and their key.
std::string draw_heat_map(const CheckResult& result);

}  // namespace tcnum
