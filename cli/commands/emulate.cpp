// tcnum emulate: a program that was written for a GPU, on a stand-in for CUDA.
#include "tcnum/emulate.hpp"

#include <cstdlib>

#include "arguments/command.hpp"
#include "commands/process.hpp"
#include "output/coverage.hpp"
#include "tcnum/profile_file.hpp"
#include "tcnum/ptx.hpp"

namespace tcnum::cli {
namespace {

/// An empty value removes what an outer `tcnum emulate` has set.
void pass_on(const char* variable, const std::string& value) {
  value.empty() ? unsetenv(variable) : setenv(variable, value.c_str(), 1);
}

void stand_in_for_cuda(const std::filesystem::path& folder) {
  const Preloaded library(own_library("tcnum-cuda/libtcnum_cuda.so"));
  library.put_first();
  // Preloading does not reach a program that opens a library by its name, and asks that for its functions.
  for (const char* name : {"libcuda.so", "libcudart.so", "libcublas.so", "libcublasLt.so"})
    std::filesystem::create_symlink(library.path, folder / name);
  put_first_in("LD_LIBRARY_PATH", folder);
}

/// PyTorch's compiler must launch through Triton. Its cache would hide its choices from a later report, and
/// hand them to a real GPU.
void steer_inductor(const std::filesystem::path& folder) {
  pass_on("TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER", "0");
  pass_on("TORCHINDUCTOR_CACHE_DIR", folder / "inductor");
}

class EmulateCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--gpu", "NAME", "One of NVIDIA's, from sm_75 on, such as H100", gpu_);
    arguments.option("--profile", "FILE", "The orders that were recorded on a card, which names its GPU",
                     profile_);
    arguments.flag("--strict", "Fail at any assumption, and at anything whose bits may differ", strict_);
  }

  Status run() override {
    if (program.empty())
      throw Error("name a program after --, as in `tcnum emulate --gpu H100 -- ./program`");
    choose_gpu();
    const TemporaryFolder folder;
    stand_in_for_cuda(folder.path());
    steer_inductor(folder.path());
    const auto ledger = std::make_unique<Ledger>();
    const TemporaryFile file(std::as_bytes(std::span(ledger.get(), 1)));
    pass_on(emulated_gpu_variable, gpu_);
    pass_on(emulated_profile_variable, profile_.empty() ? "" : std::filesystem::absolute(profile_));
    pass_on(strict_variable, strict_ ? "1" : "");
    pass_on(ledger_variable, file.path());
    const int status = run_program(program);
    file.read(std::as_writable_bytes(std::span(ledger.get(), 1)));
    const Coverage coverage(*ledger, gpu_);
    json ? coverage.print_as_json() : coverage.print();
    return status == 0 && coverage.has_failed() ? Status::error : static_cast<Status>(status);
  }

 private:
  void choose_gpu() {
    if (!profile_.empty()) {
      const std::string own = read_profile_file(profile_).provenance().gpu;
      if (gpu_.empty()) gpu_ = own;
      if (ptx::find_card(gpu_).architecture != ptx::find_card(own).architecture)
        throw Error("the profile is of the " + printable(own) + ", and not of the " + printable(gpu_) +
                    "; leave out --gpu");
    }
    if (gpu_.empty()) throw Error("name the GPU, as in `tcnum emulate --gpu H100 -- ./program`");
    ptx::find_card(gpu_);
  }

  std::string gpu_;
  std::string profile_;
  bool strict_ = false;
};

const Registration emulate_command(
    {"emulate", "Run a program that was written for a GPU, unchanged, with that GPU's bits",
     "tcnum emulate --gpu H100 -- ./program\n"
     "tcnum emulate --gpu A100 --strict -- python train.py",
     "The program and its arguments follow --. Build a CUDA program with `nvcc -cudart shared`. At the end, "
     "standard error says what ran. The exit status is the program's, or 2 if that is 0 and a kernel or a "
     "call failed, or nothing asked for a GPU.",
     true},
    make<EmulateCommand>);

}  // namespace
}  // namespace tcnum::cli
