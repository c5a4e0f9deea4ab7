// Searches for telling inputs. The same arguments always give the same answer. Part of tcnum::analysis.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tcnum/operands.hpp"
#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace TCNUM_EXPORT tcnum {

/// A unit, and what a kernel does around it.
struct Design {
  Unit unit;
  Schedule schedule = {};
  std::string name = {};  ///< For tables.
  std::string gpu = {};   ///< In a study, the card that chooses the splits of `cublas-fp64`.

  friend bool operator==(const Design&, const Design&) = default;
};

/// The inputs of one output, c + a . b.
struct Witness {
  Matrix a;  ///< 1 x K. It has a sparse unit's pattern.
  Matrix b;  ///< K x 1.
  Matrix c;  ///< 1 x 1.

  /// What matmul() and trace() make of them. A block-scaled unit gets scales of 1.
  Matrix result(const Design& design) const;

  friend bool operator==(const Witness&, const Witness&) = default;
};

struct Search {
  /// The length of the inputs; for find_difference(), the longest. 0 means enough to reach every part of the
  /// schedule: one instruction if that is a plain chain.
  Index k = 0;
  Index trials = 20000;
  std::uint64_t seed = 0;

  friend bool operator==(const Search&, const Search&) = default;
};

struct Difference {
  Witness input;
  Matrix first;  ///< The two results, 1 x 1.
  Matrix second;

  friend bool operator==(const Difference&, const Difference&) = default;
};

/// An input that both designs take exactly and whose results differ, shrunk until no term can be dropped.
/// Results in one format are compared as bits, others as values. Ordinary numbers are tried before
/// subnormals, infinities and NaNs. Finding none proves nothing.
std::optional<Difference> find_difference(const Design& first, const Design& second,
                                          const Search& search = {});

struct WorstCase {
  Witness input;
  double error = 0;  ///< The result less the exact value.
  double bound = 0;  ///< The a-priori bound on its magnitude, for this input.

  friend bool operator==(const WorstCase&, const WorstCase&) = default;
};

/// Climbs toward the input, in the unit's own formats, whose error comes nearest to its bound.
WorstCase find_worst_case(const Design& design, const Search& search = {});

/// The non-zero terms, such as "c=1 a[0]*b[0]=0x1p-12*0x1p-12".
std::string to_string(const Witness& witness);
std::string to_string(const Difference& difference);
std::string to_string(const WorstCase& worst);

}  // namespace tcnum
