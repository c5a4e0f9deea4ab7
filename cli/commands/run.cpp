// tcnum run: another program, with its BLAS calls on a unit.
#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>

#include "arguments/shared_options.hpp"
#include "commands/process.hpp"
#include "output/blas_summary.hpp"
#include "output/console.hpp"
#include "tcnum/blas.hpp"
#include "tcnum/request.hpp"

namespace tcnum::cli {
namespace {

class RunCommand final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.option("--min-size", "N",
                     "Leave a product to the real BLAS if its M, N or K is below this (32)", min_size_);
    arguments.option("--precision", "WHICH",
                     "Emulate the routines in single precision, in double, or in both (both)", precision_);
    arguments.option("--lapack", "FILE", "Use this LAPACK in place of the program's own", lapack_);
    arguments.flag("--ilp64", "The program passes 64-bit integers to plain names such as sgemm_", ilp64_);
    declare_unit(arguments, request_);
    declare_schedule(arguments, request_);
    declare_execution(arguments, request_);
  }

  Status run() override {
    if (program.empty())
      throw Error("name a program after --, as in `tcnum run --gpu A100 --in tf32 -- ./solver`");
    const Resolved<Prediction> chosen = resolve_alone(request_);
    const std::string options = fmt::format(
        "{} {} --min-size {} --precision {} --seed {} {}", unit_words(chosen), schedule_words(), min_size_,
        precision_, chosen.schedule.seed, fmt::join(to_options(request_.execution), " "));
    const Preloaded blas(own_library(ilp64_ ? "libtcnum_blas64.so" : "libtcnum_blas.so"));
    const auto check = reinterpret_cast<decltype(&tcnum_blas_check)>(dlsym(blas.handle, "tcnum_blas_check"));
    if (const char* problem = check(options.c_str())) throw Error(problem);
    note_idle_options(chosen);

    if (!lapack_.empty()) Preloaded(lapack_).put_first();
    blas.put_first();
    BlasCounts counts;
    const TemporaryFile file(std::as_bytes(std::span(&counts, 1)));
    setenv(blas_options_variable, options.c_str(), 1);
    setenv(blas_counts_variable, file.path().c_str(), 1);
    const int status = run_program(program);
    // The library is loaded here too, and must not count this process.
    unsetenv(blas_counts_variable);
    file.read(std::as_writable_bytes(std::span(&counts, 1)));
    const BlasSummary summary{counts, chosen.name, min_size_};
    json ? summary.print_as_json() : summary.print();
    return status == 0 && counts.emulated_operations == 0 ? Status::error : static_cast<Status>(status);
  }

 private:
  /// Every field, so that the library needs no file, over the row whose GPU has the habits. But the exact
  /// baseline has a block as long as each product.
  std::string unit_words(const Resolved<Prediction>& chosen) const {
    const Unit& unit = chosen.unit;
    std::string words =
        fmt::format("--baseline {} --in f32", request_.baseline.empty() ? "fma" : request_.baseline);
    if (const Instruction* row = chosen.row) {
      // The card itself decides how cuBLAS's emulation splits K.
      std::string gpu = request_.gpu.empty() ? row->architecture : request_.gpu;
      std::erase(gpu, ' ');
      words = fmt::format("--gpu {} --instruction {} --in {},{}", gpu, row->name, to_string(row->model.a),
                          to_string(row->model.b));
    }
    for (const Field& field : fields(unit)) {
      if (!depends_on_sizes(request_) || (field.name != "k" && field.name != "block_size"))
        words += fmt::format(" --set {}={}", field.name, field.text());
    }
    return words;
  }

  /// As they were given, since even a field that has its default overrides a habit.
  std::string schedule_words() const {
    std::string words = fmt::format("{}", fmt::join(request_.schedule.options(), " "));
    for (const Preset& preset : presets()) {
      if (request_.preset == preset.schedule) words += " --preset " + preset.name;
    }
    return words;
  }

  /// Those that have no effect even on a long product of doubles with a ragged K.
  void note_idle_options(const Resolved<Prediction>& chosen) const {
    const Index k = 100'003;
    const double x = 0;
    const MatrixView a{&x, f64, {1, 1, k}, {0, 0, 0}};
    print_notes(find_notes(as_blas_call(chosen, request_, 2, 2), {a, a.transposed(), view(&x, 1, 1)}, f32));
  }

  Index min_size_ = 32;
  std::string precision_ = "both";
  std::string lapack_;
  bool ilp64_ = false;
};

const Registration run_command(
    {"run", "Run a program with its level-3 BLAS calls on a unit",
     "tcnum run --gpu A100 --in tf32 -- python solver.py\n"
     "tcnum run --gpu H100 --multiword ozaki2-accurate --lapack "
     "/usr/lib/x86_64-linux-gnu/lapack/liblapack.so.3 -- octave",
     "The program and its arguments follow --. At the end, standard error says "
     "how much was emulated. The exit status is the program's, or 2 if that is 0 and nothing was emulated.",
     true},
    make<RunCommand>);

}  // namespace
}  // namespace tcnum::cli
