// A check's result as text.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "support/float_environment.hpp"
#include "support/text.hpp"
#include "tcnum/check.hpp"

namespace tcnum {
namespace {

using detail::concat;

/// To three digits.
std::string brief(double x) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), x, std::chars_format::general, 3).ptr};
}

std::string stretch_of(const char* noun, Index first, Index count) {
  return count == 1 ? concat(noun, " ", first) : concat(noun, "s ", first, " to ", first + count - 1);
}

std::string headline_of(const CheckResult& result) {
  const std::string outputs =
      concat(result.checked, result.checked < result.shape.size()
                                 ? concat(" sampled outputs (of ", result.shape.size(), ")")
                             : result.checked == 1 ? " output"
                                                   : " outputs");
  switch (result.verdict) {
    case Verdict::exact: return concat("exact: no bit differs in ", outputs);
    case Verdict::rounding:
      return concat(result.inconclusive ? "rounding, but inconclusive" : "rounding", ": the bits differ in ",
                    result.differing, " of ", outputs,
                    result.excused ? ", by more than the stated kernel's may" : ", as a right kernel's may");
    case Verdict::wrong:
      return concat(result.proved > 0
                        ? concat("wrong, proved: no order on this unit could give ", result.proved)
                        : concat("wrong, statistically: the errors are ", brief(result.margin),
                                 " times the limit, and stand out in ", result.wrong),
                    " of ", outputs,
                    result.differing > result.wrong ? concat("; the bits differ in ", result.differing) : "");
  }
  return {};
}

std::string worst_of(const Discrepancy& worst, const Format& format, bool with_range) {
  const auto shown = [&](Code code) {
    return concat(to_double(format, code), " (", to_hex(format, code), ")");
  };
  return concat("D", worst.at, " is ", shown(worst.actual), ", not ", shown(worst.expected),
                !with_range                                               ? ""
                : worst.least == worst.most && std::isfinite(worst.least) ? ", which every order gives"
                : std::isfinite(worst.most - worst.least)
                    ? concat("; any order gives ", worst.least, " to ", worst.most)
                    : "");
}

}  // namespace

EnumNames enum_names(Verdict /*unused*/) {
  static constexpr std::string_view names[] = {"exact", "rounding", "wrong"};
  return {"verdict", names};
}

EnumNames enum_names(Cluster::Kind /*unused*/) {
  static constexpr std::string_view names[] = {"everywhere", "rows", "columns", "tile"};
  return {"kind of cluster", names};
}

EnumNames enum_names(Cause::Kind /*unused*/) {
  static constexpr std::string_view names[] = {"order",
                                               "conversion",
                                               "truncating-store",
                                               "narrow-store",
                                               "digits",
                                               "unwritten",
                                               "missing-k",
                                               "repeated-k",
                                               "missing-addend",
                                               "missing-scale",
                                               "missing-activation",
                                               "scale-index",
                                               "transposed-operand",
                                               "transposed-tile",
                                               "stale-accumulator",
                                               "factor",
                                               "narrow-sums",
                                               "padding",
                                               "flipped-filter",
                                               "missing-channels",
                                               "repeated-channels",
                                               "missing-keys",
                                               "repeated-keys",
                                               "score-scale",
                                               "mask",
                                               "missing-rescale",
                                               "wrong-head",
                                               "missing-sinks"};
  return {"cause", names};
}

bool operator==(const Discrepancy& x, const Discrepancy& y) {
  const auto same = [](double p, double q) { return std::bit_cast<Code>(p) == std::bit_cast<Code>(q); };
  return x.at == y.at && x.expected == y.expected && x.actual == y.actual && x.ulps == y.ulps &&
         same(x.least, y.least) && same(x.most, y.most);
}

std::string to_string(const Cluster& cluster) {
  const std::string rows = stretch_of("row", cluster.origin.row, cluster.shape.rows);
  const std::string columns = stretch_of("column", cluster.origin.column, cluster.shape.columns);
  const std::string where = cluster.kind == Cluster::Kind::everywhere ? "all over the matrix"
                            : cluster.kind == Cluster::Kind::rows     ? "in " + rows
                            : cluster.kind == Cluster::Kind::columns
                                ? "in " + columns
                                : concat("in the tile of ", rows, ", ", columns);
  return concat(cluster.count, " ", where);
}

std::string to_string(const CheckResult& result) {
  const detail::FloatEnvironment environment;
  std::string text = headline_of(result);
  if (!result.worst) return text;
  if (result.cause) text += "\n  cause  " + result.cause->text;
  if (result.same_value > 0)
    text += concat("\n  alike  ", result.same_value, " of the ", result.differing,
                   " differ only in the sign of a zero or the bits of a NaN");
  // The weighing and the range are those of the stated design, and not of the kernel that the cause names.
  if (result.error_ratio > 0 && !result.excused)
    text += concat("\n  errors ", brief(result.error_ratio), " times a right kernel's in RMS, and ",
                   brief(result.margin), " of the limit where they are worst");
  text += concat("\n  off by at most ", brief(result.max_absolute), ", and by at most ",
                 brief(result.max_relative), " of the value");
  text += concat("\n  ulps   at most ", result.max_ulps, " of ", result.format, ", and on average ",
                 std::round(result.mean_ulps * 10) / 10, " where the bits differ\n  worst  ",
                 worst_of(*result.worst, result.format, !result.excused));
  const char* label = "\n  where  ";
  for (const Cluster& cluster : result.clusters) {
    text +=
        concat(label, cluster, result.shape.batches > 1 ? concat(" of batch ", cluster.origin.batch) : "");
    label = "\n         ";
  }
  if (result.clusters.empty() && result.differing > 1 && !(result.cause && result.wrong == 0))
    text += concat(label, "in no row, column or tile above others");
  return result.doubt.empty() ? text : text + "\n  note   " + result.doubt;
}

std::string draw_heat_map(const CheckResult& result) {
  const auto& map = result.heat_map;
  if (map.empty()) return "";
  static constexpr std::array limits{2.0, 4.0, 16.0, 256.0};
  const std::size_t step = (map.size() + 15) / 16;
  std::string text;
  for (std::size_t first = 0; first < map.size(); first += step) {
    text += "  |";
    for (std::size_t column = 0; column < map[first].size(); ++column) {
      double most = 0;
      for (std::size_t row = first; row < std::min(first + step, map.size()); ++row)
        most = std::max(most, map[row][column]);
      text += ".:+*#"[std::ranges::upper_bound(limits, most) - limits.begin()];
    }
    text += "|\n";
  }
  return text + "  errors over a right kernel's:  . under 2   : under 4   + under 16   * under 256   # more";
}

}  // namespace tcnum
