// tcnum study: one subcommand for each of the library's studies.
#include "tcnum/study.hpp"
#include "tcnum/profile_file.hpp"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "arguments/product.hpp"

namespace tcnum::cli {
namespace {

std::string flag_of(const StudyOption& option) {
  std::string flag = "--" + option.name;
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

class StudyCommand final : public Command {
 public:
  explicit StudyCommand(const Study& study) : study_(study) {}

  void declare(Arguments& arguments) override {
    for (const StudyOption& option : study_.options) {
      arguments.group(option.group);
      const auto take = [this, &option](const std::string& text) {
        std::string& list = input_.options[option.name];
        list += list.empty() ? text : "," + text;
      };
      const std::string usual = option.default_value.empty() ? "" : " [" + option.default_value + "]";
      arguments.add({flag_of(option), "X", option.help + usual, {}, Need::optional, true, take});
    }
    arguments.group("Designs");
    arguments.option("--model", "FILE", "A model file to study", models_);
    arguments.option("--design", "'OPTIONS'", "A design to study, as tcnum matmul's UNIT and SCHEDULE",
                     designs_);
    arguments.group();
    arguments.flag("--csv", "Print CSV", csv_);
    if (study_.takes_operands) declare_operands(arguments);
    if (study_.takes_matrix) {
      arguments.positional("A", "The matrix of A x = b, in place of random ones", matrix_, Need::optional);
      arguments.positional("B", "Its right side; random if left out", right_side_, Need::optional);
    }
    declare_other_schedule_options(arguments);
    declare_execution(arguments, request_);
  }

  Status run() override {
    if (csv_ && json) throw Error("--csv and --json were both given; choose one");
    input_.schedule = choose_schedule(request_);
    input_.converts_as_library = converts_as_library(request_);
    for (const std::string& path : models_) {
      input_.designs.push_back({file_readers().model(path).unit, input_.schedule,
                                printable(std::filesystem::path(path).stem().string())});
    }
    for (const std::string& text : designs_) input_.designs.push_back(parse_design(text));

    const std::optional<LoadedOperands> loaded = load_operands();
    if (loaded) {
      input_.operands = loaded->operands();
      input_.actual = loaded->actual;
    }
    const std::optional<Matrix> matrix = load_whole("A", matrix_, "a", check_study_matrix);
    const std::optional<Matrix> right_side = load_whole("B", right_side_, "b");
    if (matrix) input_.matrix = *matrix;
    if (right_side) input_.right_side = *right_side;
    const Table table = run_study(study_.name, input_, request_.execution);
    for (const std::string& text : table.notes) print_notes({{{}, {}, text}});
    print(csv_ ? to_csv(table) : (json ? to_json(table) : to_string(table)) + "\n");
    return Status::success;
  }

 private:
  /// Here every operand may be left out.
  void declare_operands(Arguments& arguments) {
    Arguments usual;
    operands_.declare(usual);
    if (study_.name == "error") operands_.declare_actual(usual);
    arguments.group("Your own operands");
    for (Arguments::Spec spec : usual.specs()) {
      spec.need = Need::optional;
      spec.take = [this, name = spec.names, take = spec.take](const std::string& text) {
        given_operands_.push_back(name);
        take(text);
      };
      arguments.add(std::move(spec));
    }
  }

  void declare_other_schedule_options(Arguments& arguments) {
    Arguments all;
    declare_schedule(all, request_);
    for (const Arguments::Spec& spec : all.specs()) {
      const auto same = [&](const StudyOption& option) { return flag_of(option) == spec.names; };
      if (std::any_of(study_.options.begin(), study_.options.end(), same)) continue;
      arguments.group(spec.group);
      arguments.add(spec);
    }
    arguments.group();
  }

  static Design parse_design(const std::string& text) {
    std::istringstream stream(text);
    const std::vector<std::string> words(std::istream_iterator<std::string>{stream}, {});
    Request request = parse_request(words, file_readers());
    if (request.baseline == "exact")
      throw Error("a design cannot be --baseline exact, which depends on K; the studies measure against it");
    // A study has seeds of its own.
    if (!request.schedule.has("seed")) request.schedule.set("seed", 0);
    const Resolved<Prediction> design = resolve_alone(request);
    return {design.unit, design.schedule, printable(text),
            request.profile ? request.profile->provenance().gpu : request.gpu};
  }

  std::optional<LoadedOperands> load_operands() const {
    if (given_operands_.empty()) return std::nullopt;
    if (std::count(given_operands_.begin(), given_operands_.end(), "B") == 0)
      throw Error(given_operands_.front() +
                  " was given without B; give both A and B, or neither for random ones");
    // Untyped bytes need a format, which is clear only if one is named.
    Request formats = request_;
    for (const std::string name : {"in", "acc"}) {
      const auto list = input_.options.find(name);
      if (list != input_.options.end() && split_list(list->second).size() == 1)
        set_option(formats, "--" + name, list->second);
    }
    if (!formats.a && input_.designs.size() == 1 && study_.name != "multiword") {
      formats.a = input_.designs.front().unit.model.a;
      formats.b = input_.designs.front().unit.model.b;
    }
    return operands_.load_without_unit(formats);
  }

  /// In the file's own format, or in f64 from text.
  static std::optional<Matrix> load_whole(const char* name, const std::string& spec, std::string_view tensor,
                                          void (*check)(const Shape&) = nullptr) {
    const std::optional<MatrixFile> file = open_if_given(spec, tensor);
    if (!file) return std::nullopt;
    if (check != nullptr) check(file->shape());
    return read_operand(name, *file, {});
  }

  const Study& study_;
  StudyInput input_;
  OperandArguments operands_;
  std::vector<std::string> given_operands_;
  std::string matrix_;
  std::string right_side_;
  std::vector<std::string> models_;
  std::vector<std::string> designs_;
  bool csv_ = false;
};

constexpr std::pair<std::string_view, std::string_view> study_examples[] = {
    {"error",
     "tcnum study error a.npy b.npy --gpu A100,H100 --in bf16\n"
     "tcnum study error a.npy b.npy --gpu H100 --in bf16 --out bf16 --actual d.npy"},
    {"stages", "tcnum study stages --gpu A100"},
    {"chain", "tcnum study chain --gpu H100 --in f16,bf16 --length 20"},
    {"growth", "tcnum study growth --gpu H100 --in e4m3 --promote-every 0,128 --trials 10 --csv"},
    {"sweep",
     "tcnum study sweep --gpu H100 --parameter block_size --values 4,8,16,32,64\n"
     "tcnum study sweep --gpu H100 --multiword ozaki2-accurate --parameter words --values 8..16"},
    {"multiword",
     "tcnum study multiword --gpu A100 --scheme tf32x3,bf16x9,s8x36 --data f64\n"
     "tcnum study multiword --published cutlass-3xtf32,ootomo-yokota --k 64,512,4096\n"
     "tcnum study multiword --published ozaki1,ozaki2 --words 4..12 --data f64"},
    {"refinement",
     "tcnum study refinement --gpu V100,H100 --in f16 --acc f16,f32\n"
     "tcnum study refinement A.mtx --gpu H100 --in f16 --solver lu,gmres --storage f32,f16"},
    {"features", "tcnum study features --gpu MI300X --in bf16"},
    {"faults", "tcnum study faults --gpu H100 --in bf16 --step product --out bf16"},
    {"worst", "tcnum study worst --gpu H100 --in f16 --k 16,256"},
    {"differ",
     "tcnum study differ --gpu A100,H100 --in bf16\n"
     "tcnum study differ --gpu H100 --in e4m3 --promote-every 64,128"}};

const Registration study_group(
    {"study", "Run an experiment on rounding errors",
     "tcnum study growth --gpu A100,H100 --in bf16\ntcnum study features --gpu V100"});
[[maybe_unused]] const bool studies_are_registered = [] {
  for (const auto& [name, example] : study_examples) {
    const Study& study = *std::ranges::find(studies(), name, &Study::name);
    commands().push_back({{"study " + study.name, study.summary, example,
                           "Where an option takes several values, join them by commas; 2..5 is a range."},
                          [&study] { return std::make_unique<StudyCommand>(study); }});
  }
  return true;
}();

}  // namespace
}  // namespace tcnum::cli
