#include "ptx/matrix/trials/trials.hpp"

namespace tcnum::test {

Bytes run_trial(const MatrixTrial& trial, const ptx::Target& target, ptx::LaunchReport* report) {
  Bytes output(trial.output_bytes);
  std::vector<ptx::Argument> arguments(trial.inputs.begin(), trial.inputs.end());
  arguments.emplace_back(output);
  arguments.insert(arguments.end(), trial.numbers.begin(), trial.numbers.end());
  const ptx::LaunchReport done = ptx::Module(trial.ptx, target)
                                     .launch(trial.kernel,
                                             {.grid = trial.grid,
                                              .block = trial.block,
                                              .shared_bytes = trial.shared_bytes,
                                              .execution = {.threads = 1}},
                                             arguments);
  if (report != nullptr) *report = done;
  return output;
}

}  // namespace tcnum::test
