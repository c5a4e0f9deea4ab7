// Hypotheses on a result that seems wrong are tried on a few of its wrong outputs.
#pragma once

#include "check/verdict/assessment.hpp"

namespace tcnum::detail {

struct WrongOutput : Expectation {
  Position at;
  Code code = 0;  ///< The one given.
  double actual = 0;
};

class Witnesses {
 public:
  /// A hypothesis may leave the share `slack` of each error unexplained.
  Witnesses(const Submission& given_submission, const Assessment& assessment, double slack = 0);

  /// How far the actual values are from those of a kernel whose sums are these, over a right kernel's error.
  /// There may be several sets of sums in a row. The worst quarter is left out, as a slip may spare some
  /// outputs.
  std::vector<double> misfits(std::vector<double> sums, bool activates = true) const;
  double misfit(std::vector<double> sums) const { return misfits(std::move(sums))[0]; }
  /// Whether that is small, and much smaller than the stated kernel's own.
  bool is_close(double misfit) const { return misfit < 1.6 && 2 * misfit < own_misfit_; }

  std::vector<double> each_sum(const std::function<double(const WrongOutput&)>& sum_of) const;
  /// The same, but if the first several are all far off, the rest are NaN, which saves computing them.
  std::vector<double> sums(const std::function<double(const WrongOutput&)>& sum_of) const;
  bool every(const auto& holds_for) const { return std::ranges::all_of(all, holds_for); }

  const Submission& submission;
  const CheckResult& result;
  /// Whether the result has so many distinct outputs that no order gives their bits by chance.
  bool are_telling;
  std::vector<WrongOutput> all;

 private:
  double own_misfit_ = 0;
};

/// A kernel that a library has, by whose order or conversion a result is right.
struct Excuse {
  Cause cause;
  std::string doubt = {};
};

/// The verdict that the excuse leaves.
CheckResult excused(const Assessment& found, const Excuse& excuse);

/// The verdict `wrong`, with the slip that was found, if one was.
CheckResult convicted(const Assessment& found, const std::optional<Cause>& slip);

/// `options` are those that make the stated kernel into the other.
Excuse by_every_bit(Cause::Kind kind, const std::string& options);
Excuse by_errors(Cause::Kind kind, const std::string& options);

}  // namespace tcnum::detail
