// Runs the trials on a Hopper card, and prints the lines of data/ptx/matrix.txt.
//
//   capture_ptx_matrix KERNELS.ptx [PART PARTS [FOLDER]]
//
// PART, from 0, takes every PARTS-th trial. FOLDER receives each trial's output, under its number.
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "engine/cuda/driver.hpp"
#include "ptx/matrix/trials/trials.hpp"

namespace {

namespace cuda = tcnum::detail::cuda;
using tcnum::test::Bytes;
using tcnum::test::MatrixTrial;

/// Loading a module is slow, so the kernels that are all named "run" are numbered, and joined in one.
std::string join_kernels(std::map<std::size_t, MatrixTrial>& trials) {
  constexpr std::string_view entry = ".entry run";
  std::string all;
  for (auto& [number, trial] : trials) {
    const std::size_t start = trial.ptx.find(entry);
    if (start == std::string::npos) continue;
    if (all.empty()) all = trial.ptx.substr(0, start);
    trial.kernel += std::to_string(number);
    all += ".entry " + trial.kernel + trial.ptx.substr(start + entry.size());
    trial.ptx.clear();
  }
  return all;
}

Bytes run_on_card(const MatrixTrial& trial, const cuda::Module& module, const cuda::Buffer& room) {
  Bytes memory;
  // The driver reads as many of these as the kernel takes, and the low half for a number.
  std::vector<std::uint64_t> words;
  const auto add = [&](const Bytes& array) {
    memory.resize((memory.size() + 255) / 256 * 256);
    words.push_back(reinterpret_cast<std::uintptr_t>(room.data()) + memory.size());
    memory.insert(memory.end(), array.begin(), array.end());
  };
  Bytes output(trial.output_bytes);
  for (const Bytes& input : trial.inputs) add(input);
  add(output);
  words.insert(words.end(), trial.numbers.begin(), trial.numbers.end());
  words.resize(5);
  cuda::copy(room.data(), memory.data(), memory.size());
  module.kernel(trial.kernel)
      .launch({{trial.grid.x, trial.grid.y, 1}, {trial.block.x, 1, 1}, trial.shared_bytes}, words[0],
              words[1], words[2], words[3], words[4]);
  cuda::copy(output.data(), room.data<std::byte>() + memory.size() - output.size(), output.size());
  return output;
}

void capture(std::map<std::size_t, MatrixTrial> trials, const std::string& folder) {
  const cuda::Device device;
  const cuda::Buffer room(device, 1 << 22);
  const cuda::Module joined(device, join_kernels(trials));
  for (const auto& [number, trial] : trials) {
    const Bytes output =
        trial.ptx.empty() ? run_on_card(trial, joined, room) : run_on_card(trial, {device, trial.ptx}, room);
    std::cout << trial.name << ' ' << tcnum::test::hash_of(output) << '\n' << std::flush;
    if (folder.empty()) continue;
    std::ofstream(folder + "/" + std::to_string(number) + ".out")
        .write(reinterpret_cast<const char*>(output.data()), std::ssize(output));
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2 && count != 4 && count != 5)
    throw tcnum::Error("usage: capture_ptx_matrix KERNELS.ptx [PART PARTS [FOLDER]]");
  std::ostringstream kernels;
  kernels << std::ifstream(arguments[1]).rdbuf();
  std::vector<MatrixTrial> all = tcnum::test::kernel_trials(kernels.str());
  for (MatrixTrial& trial : tcnum::test::instruction_trials()) all.push_back(std::move(trial));

  std::map<std::size_t, MatrixTrial> own;
  const std::size_t parts = count > 2 ? std::max(1UL, std::stoul(arguments[3])) : 1;
  for (std::size_t n = count > 2 ? std::stoul(arguments[2]) : 0; n < all.size(); n += parts) own[n] = all[n];
  capture(std::move(own), count == 5 ? arguments[4] : "");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
