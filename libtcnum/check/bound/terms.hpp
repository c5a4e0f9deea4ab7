// The magnitudes of one output's terms, in doubles: all that a bound needs to know of the data.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "plan/problem.hpp"

namespace tcnum::detail {

/// Magnitudes are raised to least_magnitude(), and leave out what is not finite.
struct Magnitudes {
  double sum = 0;       ///< Of all the terms, with their signs.
  double products = 0;  ///< The sum of the products' magnitudes.
  double addends = 0;   ///< The same for C and the bias.
  double largest = 0;   ///< Of one product.
};

struct Terms {
  Magnitudes inner;        ///< As the unit sees the terms.
  Magnitudes outer;        ///< After the kernel's scales, alpha and beta.
  double uncertainty = 0;  ///< Of `outer.sum`, from its own roundings.
  double conversion = 0;   ///< Bounds what converting and flushing the operands changes in the sum.
  double gain = 1;         ///< Bounds the factor by which the kernel multiplies an error of the unit.
  double amplitude = 0;    ///< Bounds every product that the kernel forms of its factors and C.
};

/// One thread's means of reading terms. Neighbouring outputs share their decoded rows and columns. Needs the
/// default FloatEnvironment.
class TermReader {
 public:
  explicit TermReader(const Problem& problem) : problem_(problem) {}

  Terms terms_of(const Position& at);

  /// Outputs are best visited in tiles of at most this shape.
  static Shape tile(Index k) {
    const Index side = std::clamp<Index>(most_cached / (k + 1), 1, 64);
    return {1, side, side};
  }

 private:
  /// Lines are decoded in chunks of this many k, and each operand keeps about so many elements.
  static constexpr Index chunk = 1 << 16;
  static constexpr Index most_cached = 1 << 19;

  struct Element {
    double value = 0;  ///< As the unit multiplies it.
    double magnitude = 0;
    double change = 0;  ///< From the value given.
    Index k = 0;        ///< From the start of the chunk.
  };
  using Line = std::vector<Element>;
  using Lines = std::map<std::array<Index, 3>, Line>;

  static Element decode(const Source& source, const Position& at, double least, Subnormals subnormals);
  const Line& row(const Position& at, Index first);
  const Line& column(const Position& at, Index first);
  bool is_full(const Lines& lines) const;
  Index run_length() const;
  void add_run(Terms& terms, const Position& at, Index begin, Index end);
  void add_addends(Terms& terms, const Position& at) const;

  const Problem& problem_;
  Lines rows_;
  Lines columns_;
};

}  // namespace tcnum::detail
