// A multiword scheme, spelled out for one unit. docs/guides/multiword.md gives each scheme's steps.
#pragma once

#include <memory>
#include <vector>

#include "tcnum/schedule.hpp"
#include "tcnum/unit.hpp"

namespace tcnum::detail {

/// Word `a` of A times word `b` of B. Word 0 is the most significant.
struct WordPair {
  int a = 0;
  int b = 0;

  int weight() const { return a + b; }
};

/// Each word is the rounded remainder of those before it.
struct FloatWords {
  Rounding first_rounding = Rounding::rne;
  Rounding later_rounding = Rounding::rne;
  /// Each remainder is multiplied by 2 to this power, so that it does not underflow.
  int a_shift = 0;
  int b_shift = 0;
  bool saturates = false;  ///< A finite value has finite words.
};

/// Words that are small integers, whose products the unit sums without error.
struct IntegerWords {
  int bits = 0;   ///< Of a word's magnitude.
  Index run = 0;  ///< The most products that one chain can sum.
};

struct MultiwordPlan {
  enum class Kind : std::uint8_t { floats, digits, residues };

  MultiwordScheme scheme = MultiwordScheme::inside;
  Unit unit;      ///< Multiplies the words.
  Unit apparent;  ///< Stands in for it in the Problem.
  Kind kind = Kind::floats;
  int words = 2;
  /// In the order in which they are multiplied. For residues, they are the digits of one modulus's.
  std::vector<WordPair> pairs = {};
  FloatWords floats = {};
  IntegerWords integers = {};
  std::vector<int> moduli = {};
  EpilogueOrder epilogue = EpilogueOrder::fused_alpha;  ///< Unless the schedule names one.

  /// The unit's products for each one of the operands.
  Index cost() const { return std::ssize(pairs) * (kind == Kind::residues ? words : 1); }
  /// The moduli tell apart the integers of less than this magnitude, which is half of their product.
  double residue_range() const;
  /// The bits of a digit in a run of this length.
  int digit_bits(Index length) const;
  /// At most this many pairs of digits, all of one weight, are summed before a rounding, in a product of this
  /// length that is cut into so many runs.
  Index pairs_per_sum(Index k, Index runs) const;
};

/// Null if the schedule names no scheme. Throws if the scheme cannot run on the unit.
std::shared_ptr<const MultiwordPlan> plan_multiword(const Unit& unit, const Schedule& schedule);

/// The plan's apparent unit, or with no scheme the unit itself. Throws if either argument is invalid.
Unit unit_as_seen(const Unit& unit, const Schedule& schedule);

}  // namespace tcnum::detail
