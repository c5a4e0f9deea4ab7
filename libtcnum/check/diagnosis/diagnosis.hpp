// What explains a result that seems wrong. Hypotheses are tried on a few of its wrong outputs.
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
  Witnesses(const Submission& given_submission, const KernelDesign& given_design,
            const Assessment& assessment);

  /// How far the actual values are from those of a kernel whose sums are these, over a right kernel's error.
  /// There may be several sets of sums in a row. The worst quarter is left out, as a slip may spare some
  /// outputs.
  std::vector<double> misfits(std::vector<double> sums, bool activates = true) const;
  /// Whether that is small, and much smaller than the design's own.
  bool is_close(double misfit) const { return misfit < 1.6 && 2 * misfit < own_misfit_; }

  /// `sum_of` each witness. If the first several are all far off, the rest are NaN, which saves computing
  /// them.
  std::vector<double> sums(const std::function<double(const WrongOutput&)>& sum_of) const;
  /// Those of another design, which are NaN if it is invalid.
  std::vector<double> exact_sums(const KernelDesign& other) const;
  /// Whether a design gives their bits, but for at most `misses`.
  bool are_given_by(const KernelDesign& other, Index misses = 0) const;

  const Submission& submission;
  const KernelDesign& design;
  const BoundProduct product;
  const CheckResult& result;
  std::vector<WrongOutput> all;

 private:
  double own_misfit_ = 0;
};

/// A kernel of the kind that libraries have, by whose order or conversion the result is right.
std::optional<Cause> find_right_kernel(const Witnesses& witnesses);

/// The usual slip that fits best, if one does.
std::optional<Cause> find_slip(const Witnesses& witnesses);

/// The options that make `design` into `other`.
std::string changed_options(const KernelDesign& design, const KernelDesign& other);

}  // namespace tcnum::detail
