#include "output/blas_summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>

#include "output/console.hpp"
#include "output/json.hpp"

namespace tcnum::cli {
namespace {

std::string path_in(const BlasCounts::File& file) {
  const std::string_view text(file, sizeof file);
  return printable(text.substr(0, text.find('\0')));
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

/// Why nothing was emulated; empty if something was.
std::string cause_of_nothing(const BlasCounts& counts, Index min_size) {
  if (counts.emulated_operations > 0) return "";
  if (counts.calls > 0) {
    const std::pair<std::uint64_t, std::string> kinds[] = {
        {counts.small_calls, fmt::format("had a side below --min-size {}", min_size)},
        {counts.calls - counts.small_calls - counts.foreign_calls - counts.emulated_calls,
         "had another precision"},
        {counts.foreign_calls, "had packed or 16-bit operands"},
        {counts.emulated_calls, "had no product for the unit, as in a short trsm"}};
    std::vector<std::string> parts;
    for (const auto& [count, what] : kinds) {
      if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
    }
    return fmt::format("of {} level-3 calls, {}", counts.calls, fmt::join(parts, ", and "));
  }
  if (counts.processes == 0) return "the program loads no library, as when it is linked statically";
  if (counts.blas[0] != 0)
    return "the program loaded " + path_in(counts.blas) + ", but made no level-3 call of it";
  if (counts.closed_kernels[0] != 0) return "the program made no level-3 call";
  return "the program was not seen to load a BLAS; one that is linked into it statically cannot be replaced";
}

void print_mantissa_bits(const BlasCounts& counts) {
  if (counts.fixed_point_products == 0) return;
  const auto [fewest, most] = std::pair(counts.fewest_mantissa_bits, counts.most_mantissa_bits);
  const std::string range = fewest == most ? std::to_string(most) : fmt::format("{} to {}", fewest, most);
  note(fmt::format("cublas-fp64 {} for {} products, of which {} ran in FP64",
                   most == 0 ? "found no count of mantissa bits" : "took " + range + " mantissa bits",
                   counts.fixed_point_products, counts.fp64_products));
  if (counts.assumed_products > 0)
    note(fmt::format("the order of {} products is assumed", counts.assumed_products));
}

}  // namespace

void BlasSummary::print() const {
  if (const std::string cause = cause_of_nothing(counts, min_size); !cause.empty()) {
    note("nothing was emulated: " + cause);
    if (counts.calls == 0) note("a program that was written for a GPU needs `tcnum emulate`");
  } else {
    // Rounded down, so that 100% means all.
    const auto thousandths = static_cast<int>(counts.emulated_operations == counts.operations
                                                  ? 1000
                                                  : 1000.0L * counts.emulated_operations / counts.operations);
    note(fmt::format("{} of the {} level-3 calls seen, with {}.{}% of their operations, ran on {}",
                     counts.emulated_calls, counts.calls, thousandths / 10, thousandths % 10, unit));
  }
  print_mantissa_bits(counts);
  if (counts.wrapped_outputs > 0) {
    note(fmt::format(
        "warning: {} sums were too large for the moduli of ozaki2, and wrapped; ozaki2-accurate does not",
        counts.wrapped_outputs));
  }
  if (counts.coarse_outputs > 0) {
    note(
        fmt::format("warning: {} sums lost 10 bits or more under ozaki2, as their operands were far from 1; "
                    "ozaki2-accurate keeps them",
                    counts.coarse_outputs));
  }
  if (counts.overflowed_operands + counts.flushed_operands > 0) {
    note(fmt::format("warning: of {} operands, {} were beyond the unit's range and {} became zero",
                     counts.operands, counts.overflowed_operands, counts.flushed_operands));
  }
  if (const std::string lapack = path_in(counts.closed_lapack); !lapack.empty()) {
    note("warning: the LAPACK in " + lapack +
         " goes around the BLAS, so any factorisation in it was neither emulated nor counted; " +
         (lapack.find(".libs/") == std::string::npos
              ? "give --lapack the reference LAPACK"
              : "use a NumPy and SciPy that are linked to the reference LAPACK, as conda-forge's are with "
                "libblas=*=*netlib"));
  }
  if (const std::string kernels = path_in(counts.closed_kernels); !kernels.empty())
    note("warning: " + kernels +
         " also has kernels of its own, whose products were neither emulated nor counted");
}

void BlasSummary::print_as_json() const {
  const Json fields{{"unit", unit},
                    {"calls", counts.calls},
                    {"emulated_calls", counts.emulated_calls},
                    {"small_calls", counts.small_calls},
                    {"foreign_calls", counts.foreign_calls},
                    {"operations", counts.operations},
                    {"emulated_operations", counts.emulated_operations},
                    {"operands", counts.operands},
                    {"overflowed_operands", counts.overflowed_operands},
                    {"flushed_operands", counts.flushed_operands},
                    {"wrapped_outputs", counts.wrapped_outputs},
                    {"coarse_outputs", counts.coarse_outputs},
                    {"fixed_point_products", counts.fixed_point_products},
                    {"fp64_products", counts.fp64_products},
                    {"assumed_products", counts.assumed_products},
                    {"fewest_mantissa_bits", counts.fewest_mantissa_bits},
                    {"most_mantissa_bits", counts.most_mantissa_bits},
                    {"closed_lapack", text_or_null(path_in(counts.closed_lapack))},
                    {"closed_kernels", text_or_null(path_in(counts.closed_kernels))},
                    {"nothing_emulated", text_or_null(cause_of_nothing(counts, min_size))}};
  fmt::print(stderr, "{}\n", fields.dump());
}

}  // namespace tcnum::cli
