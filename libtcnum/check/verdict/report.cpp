// A check's result as text.
#include <bit>
#include <cmath>

#include "support/float_environment.hpp"
#include "support/text.hpp"
#include "tcnum/check.hpp"

namespace tcnum {
namespace {

using detail::concat;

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
      return concat("rounding: the bits differ in ", result.differing, " of ", outputs,
                    ", but within the bound for any order on this unit");
    case Verdict::wrong:
      return concat("wrong: no order on this unit could give ", result.wrong, " of ", outputs,
                    result.differing > result.wrong ? concat("; the bits differ in ", result.differing) : "");
  }
  return {};
}

std::string worst_of(const Discrepancy& worst, const Format& format) {
  const auto shown = [&](Code code) {
    return concat(to_double(format, code), " (", to_hex(format, code), ")");
  };
  return concat(
      "D", worst.at, " is ", shown(worst.actual), ", not ", shown(worst.expected),
      worst.least < worst.most ? concat("; any order gives ", worst.least, " to ", worst.most) : "");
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

bool operator==(const Discrepancy& x, const Discrepancy& y) {
  const auto same = [](double p, double q) { return std::bit_cast<Code>(p) == std::bit_cast<Code>(q); };
  return x.at == y.at && x.expected == y.expected && x.actual == y.actual && x.ulps == y.ulps &&
         same(x.least, y.least) && same(x.most, y.most);
}

std::string to_string(const Discrepancy& discrepancy) {
  return concat(discrepancy.at, ": ",
                discrepancy.ulps ? concat(*discrepancy.ulps, " ulps") : "a NaN and a number",
                "; any order gives ", discrepancy.least, " to ", discrepancy.most);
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

std::string to_string(const Sample& sample) {
  return sample.size == 0 ? "every output" : concat(sample.size, " outputs drawn with seed ", sample.seed);
}

std::string to_string(const CheckResult& result) {
  const detail::FloatEnvironment environment;
  std::string text = headline_of(result);
  if (!result.worst) return text;
  text += concat("\n  ulps   at most ", result.max_ulps, " of ", result.format, ", and on average ",
                 std::round(result.mean_ulps * 10) / 10, " where the bits differ\n  worst  ",
                 worst_of(*result.worst, result.format));
  const char* label = "\n  where  ";
  for (const Cluster& cluster : result.clusters) {
    text +=
        concat(label, cluster, result.shape.batches > 1 ? concat(" of batch ", cluster.origin.batch) : "");
    label = "\n         ";
  }
  if (result.clusters.empty() && result.differing > 1)
    text += concat(label, "in no row, column or tile above others");
  if (result.loosely_bounded > 0) {
    text +=
        concat("\n  note   at ", result.loosely_bounded,
               " of the differing outputs the bound exceeds a typical output, so passing it proves little");
  }
  return text;
}

}  // namespace tcnum
