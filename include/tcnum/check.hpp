// Is a kernel's result wrong, or is that rounding? Part of tcnum::analysis.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tcnum/attention.hpp"
#include "tcnum/convolution.hpp"
#include "tcnum/matmul.hpp"

namespace TCNUM_EXPORT tcnum {

/// From best to worst.
enum class Verdict : std::uint8_t {
  exact,     ///< Every bit is matmul()'s.
  rounding,  ///< Within the bound that holds for any order on this unit (docs/bounds.md).
  wrong,     ///< No order could give it.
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

struct CheckResult {
  Verdict verdict = Verdict::exact;
  Format format;  ///< Of the result.
  Shape shape;
  Index checked = 0;
  Index differing = 0;
  Index wrong = 0;
  /// Differing outputs that passed only a weak test: the bound there exceeds a typical output's magnitude.
  Index loosely_bounded = 0;
  std::uint64_t max_ulps = 0;
  double mean_ulps = 0;  ///< Over the differing outputs.
  /// The output that is furthest from the exact value, as a share of its bound.
  std::optional<Discrepancy> worst = {};
  /// Of the wrong outputs, or if there are none, of the differing ones. The largest few, largest first.
  std::vector<Cluster> clusters = {};

  friend bool operator==(const CheckResult&, const CheckResult&) = default;
};

/// The outputs to check.
struct Sample {
  Index size = 0;  ///< This many, spread over the result; 0 means all.
  std::uint64_t seed = 0;

  friend bool operator==(const Sample&, const Sample&) = default;
};

/// Judges `actual` against matmul(). Its format is the output's, unless `schedule.out` names another: then
/// `actual` must hold values of that format, as when a bf16 result was saved as f32.
CheckResult check(const MatrixView& actual, const Unit& unit, const Operands& operands,
                  const Schedule& schedule = {}, const Sample& sample = {}, const Execution& execution = {});

/// The same against convolve(). Positions are an image, a filter and a place.
CheckResult check_convolution(const MatrixView& actual, const Unit& unit, const ConvolutionOperands& operands,
                              const ConvolutionSchedule& schedule = {}, const Execution& execution = {});

/// The same against the `o` of attention(), in the format of `actual`. The bound holds for any tiles and
/// splits on this unit, with weights that are rounded to its operand format. Positions are a head, a query
/// and a column.
CheckResult check_attention(const MatrixView& actual, const Unit& unit, const AttentionOperands& operands,
                            const AttentionSchedule& schedule = {}, const Execution& execution = {});

std::string to_string(const Discrepancy& discrepancy);
std::string to_string(const Cluster& cluster);
std::string to_string(const Sample& sample);
/// A report of a few lines.
std::string to_string(const CheckResult& result);

}  // namespace tcnum
