// --profile, for the commands that take operands.
#pragma once

#include "command.hpp"
#include "tcnum/profile.hpp"

namespace tcnum::cli {

class ProfileArguments {
 public:
  void declare(Arguments& arguments);

  /// Nothing without --profile. `call` is what the files show, and the options add the rest. Notes the basis.
  std::optional<Prediction> predict(const Options& options, const OperandTraits& traits, LibraryCall call,
                                    bool has_several_scales) const;

  /// Empty if it was not given.
  const std::string& name() const { return profile_; }

 private:
  std::string profile_;
  bool fast_accumulation_ = false;
};

ChosenUnit unit_of(const Prediction& prediction);

/// For a command that follows one schedule. Throws if the prediction has several.
void refuse_regions(const std::optional<Prediction>& prediction);

}  // namespace tcnum::cli
