// tcnum gpu capture, fuzz and bench.
#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "json.hpp"
#include "shared_options.hpp"
#include "tcnum/capture.hpp"
#include "tcnum/fuzz.hpp"
#include "tcnum/model_file.hpp"
#include "tcnum/output_file.hpp"
#include "tcnum/timing.hpp"

namespace tcnum::cli {
namespace {

/// Which card, and which of its instructions: one by UNIT's options, some by pattern, or all.
class CardArguments {
 public:
  void declare(Arguments& arguments) {
    arguments.option("--device", "N", "The GPU's number (default 0)", ordinal_);
    arguments.option("--match", "PATTERN",
                     "Every instruction whose name fits, such as 'wgmma.*e4m3*'; may be repeated", patterns_);
    declare_options(arguments, options_, {"--gpu", "--instruction", "--in", "--acc", "--sparse"});
  }

  int ordinal() const { return ordinal_; }
  Options& options() { return options_; }
  bool names_one() const {
    return !options_.instruction.empty() || options_.a || options_.accumulator || options_.sparse ||
           !options_.model.empty();
  }
  bool wants_all() const { return patterns_.empty() && !names_one(); }
  bool matches(const std::string& name) const {
    return std::any_of(patterns_.begin(), patterns_.end(), [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
  }

  /// Throws if none is selected and one is required.
  std::vector<Instruction> select(const Card& card, Need need = Need::required) const {
    const Architecture& architecture = choose_architecture(card);
    if (names_one()) return {choose_one(architecture)};
    std::vector<Instruction> rows;
    bool left_out = false;
    for (const Instruction& row : architecture.instructions) {
      if (!wants_all() && !matches(row.name)) continue;
      if (has_ptx(row)) rows.push_back(row);
      left_out = left_out || row.name.starts_with("tcgen05");
    }
    if (left_out) note("tcgen05 is left out: tcnum runs mma, mma.sp, wgmma and wgmma.sp");
    if (rows.empty() && need == Need::required) {
      throw Error(fmt::format("--match fits no instruction of {} that can be run; see `tcnum list --gpu {}`",
                              architecture.name, architecture.targets.front()));
    }
    return rows;
  }

 private:
  const Architecture& choose_architecture(const Card& card) const {
    if (!options_.gpu.empty()) {
      const Architecture& named = find_architecture(options_.gpu);
      if (named.vendor == Vendor::nvidia) return named;
      throw Error(
          fmt::format("{} is not NVIDIA's, so the {} cannot run its instructions", named.name, card.name));
    }
    if (const Architecture* known = architecture_of(card)) return *known;
    note(fmt::format("the catalog has no {}; trying Ampere's instructions, or those of --gpu", card.target));
    return find_architecture("Ampere");
  }

  Instruction choose_one(const Architecture& architecture) const {
    if (!patterns_.empty())
      throw Error(
          "--match selects several instructions, but --instruction, --in, --acc, --sparse and --model one");
    Query query{options_.instruction, options_.a, options_.b, options_.accumulator, options_.sparse};
    if (query.name.empty() && !query.a && !options_.model.empty()) {
      const Unit unit = read_model_file(options_.model);
      query = {{}, unit.model.a, unit.model.b, unit.model.accumulation.format, unit.is_sparse()};
    }
    if (query.name.empty() && !query.a)
      throw Error("name the operands' format with --in, or an --instruction");
    return find_instruction(architecture.name, query);
  }

  int ordinal_ = 0;
  std::vector<std::string> patterns_;
  Options options_;
};

/// Some file systems take no colon.
std::filesystem::path vector_path(const std::filesystem::path& folder, std::string name) {
  for (std::size_t at = 0; (at = name.find("::")) != std::string::npos;) name.replace(at, 2, "-");
  return folder / (name + ".safetensors");
}

/// Throws unless files can be put in `folder`, which is made only when the first one comes.
void check_folder(const std::filesystem::path& folder) {
  std::filesystem::path nearest = std::filesystem::absolute(folder / ".");
  while (!exists(nearest)) nearest = nearest.parent_path();
  if (!is_directory(nearest))
    throw Error(fmt::format("{} is a file, where -o needs a folder", printable(nearest.string())));
  check_writable(vector_path(nearest, "any"));
}

void save_with_command(const std::filesystem::path& path, VectorFile file) {
  file.metadata["command"] = command_line();
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  write_vector_file(path, file);
}

class GpuCapture final : public Command {
  void declare(Arguments& arguments) override {
    arguments.option("-o,--output", "PATH", "A folder, or FILE.safetensors for one instruction", output_,
                     Need::required);
    card_.declare(arguments);
    declare_recipe(arguments, recipe_);
    arguments.flag("--force", "Replace files that exist", force_);
  }

  Status run() override {
    const Gpu gpu(card_.ordinal());
    const std::vector<Instruction> rows = card_.select(gpu.card());
    const bool one_file = output_.ends_with(".safetensors");
    if (one_file && rows.size() > 1) {
      throw Error(
          fmt::format("{} instructions do not fit one file; give -o a folder, or choose one with --in or "
                      "--instruction",
                      rows.size()));
    }
    if (one_file && !force_ && std::filesystem::exists(output_))
      throw Error(fmt::format("{} exists; use another name, or --force to replace it", printable(output_)));
    if (!one_file) check_folder(output_);

    Json written = Json::array();
    Index outputs = 0;
    for (const Instruction& row : rows) {
      const auto path = one_file ? std::filesystem::path(output_) : vector_path(output_, row.name);
      if (!force_ && std::filesystem::exists(path)) continue;
      VectorFile file = capture(gpu, row, recipe_);
      const Index count = file.d.shape().size();
      save_with_command(path, std::move(file));
      outputs += count;
      written.push_back({{"file", path.string()}, {"instruction", row.name}, {"outputs", count}});
      if (!json) print_line(fmt::format("{}: {} outputs", printable(path.string()), count));
    }
    const std::size_t kept = rows.size() - written.size();
    if (json) {
      print_json({{"card", gpu.card().name}, {"files", written}, {"kept", kept}});
    } else {
      print_line(fmt::format("{} outputs captured on {}", outputs, to_string(gpu.card())));
      if (kept > 0) note(fmt::format("{} of the files existed, and were kept; --force replaces them", kept));
    }
    return Status::success;
  }

  CardArguments card_;
  Recipe recipe_;
  std::string output_;
  bool force_ = false;
};

class GpuFuzz final : public Command {
  void declare(Arguments& arguments) override {
    arguments.option("--seconds", "S", "How long to run (default 10)", fuzzing_.seconds);
    arguments.option("-o,--output", "FOLDER", "Where mismatches are saved (default: mismatches)", output_);
    card_.declare(arguments);
    declare_options(arguments, card_.options(), {"--model", "--set"});
    arguments.option("--families", "NAME,...", "The kinds of input (default: all)", fuzzing_.families);
    arguments.option("--seed", "SEED", "Decides the inputs (default 0)", fuzzing_.seed);
    arguments.option("--limit", "N", "Drop an instruction after saving this many mismatches (default 3)",
                     fuzzing_.limit);
    declare_execution(arguments, fuzzing_.execution);
  }

  Status run() override {
    const Gpu gpu(card_.ordinal());
    std::vector<Claim> claims;
    const std::vector<std::string> functions = select_functions(gpu.card());
    for (const Instruction& row :
         card_.select(gpu.card(), functions.empty() ? Need::required : Need::optional))
      claims.push_back({row, claimed_unit(row)});
    check_folder(output_);

    fuzzing_.found = [this](const Counterexample& found) { save(found); };
    const FuzzReport report = [&] {
      const DeferredInterrupt deferred;
      ProgressBar bar("fuzz");
      fuzzing_.execution.progress = [&bar](double fraction) {
        bar.update(fraction);
        return !interrupted();
      };
      // What was found is still saved after Ctrl-C.
      const ProgressScope uninterrupted([](double /*fraction*/) { return true; });
      return fuzz_all(gpu, claims, functions);
    }();
    print_line(json ? to_json(report) : to_string(report));
    return report.differing() == 0 ? Status::success : Status::mismatch;
  }

  /// Volta has no tanh.
  std::vector<std::string> select_functions(const Card& card) {
    std::vector<std::string> names = special_instructions();
    const bool wants_all = card_.wants_all() && fuzzing_.families.empty() && card_.options().settings.empty();
    std::erase_if(names, [&](const std::string& name) {
      return !(wants_all || card_.matches(name)) ||
             (name.starts_with("tanh") && architecture_of(card) == &find_architecture("Volta"));
    });
    return names;
  }

  /// Each instruction has an equal share of the time.
  FuzzReport fuzz_all(const Gpu& gpu, const std::vector<Claim>& claims,
                      const std::vector<std::string>& functions) const {
    if (functions.empty()) return fuzz(gpu, claims, fuzzing_);
    const auto share = [&](std::size_t count) {
      FuzzOptions options = fuzzing_;
      options.seconds *= static_cast<double>(count) / static_cast<double>(claims.size() + functions.size());
      return options;
    };
    FuzzReport special = fuzz_special_functions(gpu, functions, share(functions.size()));
    if (claims.empty()) return special;
    FuzzReport report = fuzz(gpu, claims, share(claims.size()));
    report.tallies.insert(report.tallies.end(), special.tallies.begin(), special.tallies.end());
    report.seconds += special.seconds;
    return report;
  }

  Unit claimed_unit(const Instruction& row) {
    const Options& given = card_.options();
    Options options{.model = given.model, .settings = given.settings};
    if (given.model.empty()) {
      options.gpu = row.architecture;
      options.instruction = row.name;
    }
    return choose_unit(options).unit;
  }

  /// Under the first number that is free, so that an earlier run's files stay.
  void save(const Counterexample& found) const {
    std::filesystem::path path;
    for (int number = 1; path.empty() || std::filesystem::exists(path); ++number)
      path = vector_path(output_, fmt::format("{}.{}", found.instruction, number));
    save_with_command(path, found.file);
    note(fmt::format("{}; saved as {}", to_string(found), printable(path.string())));
  }

  CardArguments card_;
  FuzzOptions fuzzing_;
  std::string output_ = "mismatches";
};

/// Signs and saturation do not change an instruction's cost, nor does mixing FP8 formats.
bool is_plain_form(const Instruction& row) {
  const Model& model = row.model;
  return model.a == model.b && model.a != u8 && model.a != e5m2 &&
         model.accumulation.overflow != Overflow::saturate;
}

/// Moves each sparse form to just after the dense one that multiplies as many elements.
void pair_sparse_with_dense(std::vector<Instruction>& rows) {
  for (auto sparse = rows.begin(); sparse != rows.end(); ++sparse) {
    if (!sparse->is_sparse()) continue;
    const auto dense = std::find_if(rows.begin(), sparse, [&](const Instruction& row) {
      return !row.is_sparse() && row.m == sparse->m && 2 * row.k == sparse->k && row.model == sparse->model;
    });
    if (dense != sparse) std::rotate(dense + 1, sparse, sparse + 1);
  }
}

class GpuBench final : public Command {
  void declare(Arguments& arguments) override {
    card_.declare(arguments);
    arguments.option("--warps", "LIST", "Warps on the multiprocessor (default 1,4,8,16)", warps_);
    arguments.option("--in-flight", "LIST", "Independent instructions in each warp (default 1,2,3)",
                     in_flight_);
    arguments.option("--wgmma-n", "N", "The n of wgmma (default 128)", timing_.wgmma_n);
  }

  Status run() override {
    if (!warps_.empty()) timing_.warps = warps_;
    if (!in_flight_.empty()) timing_.in_flight = in_flight_;
    validate(timing_);
    const Gpu gpu(card_.ordinal());
    const std::vector<int> loads = select_loads(gpu.card());
    std::vector<Instruction> rows = card_.select(gpu.card(), loads.empty() ? Need::required : Need::optional);
    if (card_.wants_all()) std::erase_if(rows, [](const Instruction& row) { return !is_plain_form(row); });
    pair_sparse_with_dense(rows);

    std::vector<Timing> timings;
    ProgressBar bar("bench");
    for (const Instruction& row : rows) {
      bar.update(static_cast<double>(timings.size()) / static_cast<double>(rows.size()));
      timings.push_back(time_instruction(gpu, row, timing_));
    }
    for (const int matrices : loads) timings.push_back(time_ldmatrix(gpu, matrices, timing_));
    print_line(
        json ? to_json(gpu.card(), timings)
             : fmt::format("{}\nLatency in cycles; then, for warps x instructions in flight, multiply-adds "
                           "(ldmatrix: bytes) per cycle and SM.\n{}",
                           to_string(gpu.card()), to_table(timings)));
    return Status::success;
  }

  std::vector<int> select_loads(const Card& card) const {
    std::vector<int> loads;
    if (architecture_of(card) == &find_architecture("Volta")) return loads;
    for (const int matrices : {1, 2, 4}) {
      if (card_.wants_all() || card_.matches(fmt::format("ldmatrix.x{}", matrices)))
        loads.push_back(matrices);
    }
    return loads;
  }

  CardArguments card_;
  std::vector<int> warps_;
  std::vector<int> in_flight_;
  TimingOptions timing_;
};

const Registration gpu_group({"gpu", "Run real instructions on this machine's NVIDIA GPU",
                              "tcnum gpu fuzz --seconds 60"});

const Registration gpu_capture_command(
    {"gpu capture", "Record the card's results for directed inputs, as vector files",
     "tcnum gpu capture -o vectors\ntcnum gpu capture --in f16 -o f16.safetensors",
     "Without --match, --instruction or --in, it captures every instruction of the card. A folder gets a "
     "file for "
     "each, and keeps those that it has."},
    make<GpuCapture>);

const Registration gpu_fuzz_command(
    {"gpu fuzz", "Compare the card with the emulator, and save each mismatch, shrunk",
     "tcnum gpu fuzz --seconds 60\ntcnum gpu fuzz --in f16 --set alignment_bits=24\ntcnum gpu fuzz --match "
     "'*.approx*' --seconds 300",
     "Without --match, --instruction, --in or --model, every instruction of the card gets a share of the "
     "time. "
     "Ctrl-C ends the run with its report. The status is 1 if an output differs."},
    make<GpuFuzz>);

const Registration gpu_bench_command(
    {"gpu bench", "Measure each instruction's latency, and its throughput on one multiprocessor",
     "tcnum gpu bench\ntcnum gpu bench --match 'mma.*bf16*' --match 'ldmatrix*' --warps 1,2,4,8",
     "Without --match, --instruction or --in, it times ldmatrix and every form but those that differ from "
     "another "
     "only in signs, saturation or the kind of FP8."},
    make<GpuBench>);

}  // namespace
}  // namespace tcnum::cli
