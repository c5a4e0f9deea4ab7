// Runs the trials on a Hopper card, and prints the lines of data/ptx/matrix.txt.
//
//   capture_ptx_matrix KERNELS.ptx [PART PARTS [FOLDER]]
//
// PART, from 0, takes every PARTS-th trial. FOLDER receives each trial's PTX and output, under its number.
#include <fstream>
#include <iostream>
#include <sstream>

#include "engine/cuda/driver.hpp"
#include "ptx/matrix/trials/trials.hpp"

namespace {

namespace cuda = tcnum::detail::cuda;
using tcnum::test::Bytes;
using tcnum::test::MatrixTrial;

Bytes run_on_card(const MatrixTrial& trial) {
  const cuda::Device device;
  Bytes output(trial.output_bytes);
  std::vector<Bytes> arrays = trial.inputs;
  arrays.push_back(output);
  std::vector<cuda::Buffer> buffers;
  // The driver reads as many of these as the kernel takes, and the low half for a number.
  std::vector<std::uint64_t> words;
  for (const Bytes& array : arrays) {
    buffers.emplace_back(device, array.size()).upload(array.data(), array.size());
    words.push_back(reinterpret_cast<std::uintptr_t>(buffers.back().data()));
  }
  words.insert(words.end(), trial.numbers.begin(), trial.numbers.end());
  words.resize(5);
  const cuda::Module module(device, trial.ptx);
  module.kernel(trial.kernel)
      .launch({{trial.grid.x, trial.grid.y, 1}, {trial.block.x, 1, 1}, trial.shared_bytes}, words[0],
              words[1], words[2], words[3], words[4]);
  buffers.back().download(output.data(), output.size());
  return output;
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2 && count != 4 && count != 5) {
    std::cerr << "usage: capture_ptx_matrix KERNELS.ptx [PART PARTS [FOLDER]]\n";
    return 2;
  }
  std::ostringstream kernels;
  kernels << std::ifstream(arguments[1]).rdbuf();
  std::vector<MatrixTrial> trials = tcnum::test::kernel_trials(kernels.str());
  for (MatrixTrial& trial : tcnum::test::instruction_trials()) trials.push_back(std::move(trial));

  int failures = 0;
  const std::size_t parts = count > 2 ? std::stoul(arguments[3]) : 1;
  for (std::size_t n = count > 2 ? std::stoul(arguments[2]) : 0; n < trials.size(); n += parts) {
    const auto keep = [&](const char* suffix, const auto& contents) {
      if (count == 5)
        std::ofstream(arguments[4] + ("/" + std::to_string(n) + suffix))
            .write(reinterpret_cast<const char*>(contents.data()), std::ssize(contents));
    };
    keep(".ptx", trials[n].ptx);
    try {
      const Bytes output = run_on_card(trials[n]);
      keep(".out", output);
      std::cout << trials[n].name << ' ' << tcnum::test::hash_of(output) << '\n' << std::flush;
    } catch (const tcnum::Error& error) {
      std::cerr << trials[n].name << ": " << error.what() << '\n';
      ++failures;
    }
  }
  return failures == 0 ? 0 : 1;
}
