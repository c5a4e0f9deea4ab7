// What the commands that judge a result do with the verdict.
#pragma once

#include "arguments/command.hpp"
#include "tcnum/check.hpp"

namespace tcnum::cli {

class VerdictOutput {
 public:
  void declare(Arguments& arguments);
  /// Throws if the mask's file cannot take this shape, or is one of the inputs.
  void prepare(const Shape& shape, const std::vector<std::string>& inputs) const;
  /// `sizes` are those of the result as the user has it.
  Status deliver(const CheckResult& result, const Extents& sizes, bool json) const;

 private:
  std::string mask_;
  bool map_ = false;
  bool allow_rounding_ = false;
  bool fail_inconclusive_ = false;
};

}  // namespace tcnum::cli
