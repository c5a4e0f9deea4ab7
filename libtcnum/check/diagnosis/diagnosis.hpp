// What explains a product or a convolution that seems wrong.
#pragma once

#include "check/diagnosis/suspects.hpp"
#include "check/verdict/product.hpp"

namespace tcnum::detail {

class ProductWitnesses : public Witnesses {
 public:
  ProductWitnesses(const Submission& given_submission, const KernelDesign& given_design,
                   const Assessment& assessment)
      : Witnesses(given_submission, assessment), design(given_design), bound(design, submission.execution) {}

  /// Those of another design, which are NaN if it is invalid.
  std::vector<double> exact_sums(const KernelDesign& other) const;
  /// Whether a design gives their bits, but for at most `misses`.
  bool are_given_by(const KernelDesign& other, Index misses = 0) const;

  const KernelDesign& design;
  const BoundDesign bound;
};

std::optional<Excuse> find_right_kernel(const ProductWitnesses& witnesses);

/// The usual slip that fits best, if one does.
std::optional<Cause> find_slip(const ProductWitnesses& witnesses);

/// Puts forward the slips that only a convolution can make.
void suspect_convolution(const ProductWitnesses& witnesses, Suspects& suspects);

/// The options that make `design` into `other`.
std::string changed_options(const KernelDesign& design, const KernelDesign& other);

}  // namespace tcnum::detail
