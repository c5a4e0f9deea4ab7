#include <nlohmann/json.hpp>
#include <sstream>

#include "shell/shell.hpp"
#include "tcnum/model_file.hpp"
#include "tcnum/vector_file.hpp"

namespace tcnum::test {
namespace {

class VerifyCommand : public ::testing::Test, public Shell {
 protected:
  const std::string captured_ = "data/h100/wgmma.m64n8k16.f32.f16.f16.safetensors";
};

TEST_F(VerifyCommand, PrintsALineForEachFile) {
  const std::string out = output("tcnum verify " + captured_ +
                                 " data/h100/mma.m8n8k4.f64.f64.f64.f64.safetensors --backend reference");
  EXPECT_TRUE(mentions(out, {"ok       " + captured_, "2 ok, 0 mismatched, 0 skipped"}));
  EXPECT_EQ(std::count(out.begin(), out.end(), '\n'), 3);
}

TEST_F(VerifyCommand, ShowsBothBitPatternsOfTheFirstMismatch) {
  VectorFile file = read_vector_file(path(captured_));
  const Code right = file.d.code({5, 2, 3});
  file.d.set_code({5, 2, 3}, right ^ 1);
  write_vector_file(path("changed.safetensors"), file);
  const Outcome outcome = run("tcnum verify . " + captured_);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(mentions(outcome.out, {"case 5, row 2, column 3", to_hex(f32, right), to_hex(f32, right ^ 1),
                                     "1 ok, 1 mismatched"}));

  const auto json = nlohmann::json::parse(run("tcnum verify changed.safetensors --json").out);
  EXPECT_EQ(json["files"][0]["first"]["computed"], to_hex(f32, right));
  EXPECT_EQ(json["mismatched"], 1);
}

TEST_F(VerifyCommand, JudgesWithAModel) {
  EXPECT_EQ(run("tcnum verify " + captured_ + " --model data/models/h100-wide.json").status, 1);
  output("tcnum list --gpu H100 --in f16 --json > m.json && tcnum verify " + captured_ + " --model m.json");
  EXPECT_TRUE(refuses("tcnum verify " + captured_ + " --model data/models/e6m9-tree.json",
                      {"no file could be judged"}));
}

TEST_F(VerifyCommand, SkipsWhatItCannotJudgeAndShowsNoRawText) {
  VectorFile file = read_vector_file(path(captured_));
  file.metadata["gpu"] = "\x1B[2J";
  write_vector_file(path("\x1B[31m.safetensors"), file);
  const Outcome outcome = run("tcnum verify .");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_TRUE(mentions(outcome.out, {"skipped  ./\\x1B[31m.safetensors: unknown GPU '\\x1B[2J'"}));
  EXPECT_EQ(run("tcnum verify . " + captured_).status, 0);
  EXPECT_TRUE(refuses("tcnum verify nowhere " + captured_, {"'nowhere'", "No such file"}));
  EXPECT_TRUE(refuses("tcnum verify data/models", {"no .safetensors file"}));
  EXPECT_TRUE(refuses("tcnum verify --simd-target abacus " + captured_, {}));
}

TEST(ListCommand, ShowsEveryRowWithItsEvidence) {
  const Shell shell;
  const auto rows = nlohmann::json::parse(shell.output("tcnum list --gpu MI300X --json"));
  const auto& expected = find_architecture("MI300X").instructions;
  const std::string text = shell.output("tcnum list --gpu MI300X");
  ASSERT_EQ(rows.size(), expected.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(rows[i]["about"]["evidence"], to_string(expected[i].evidence));
    EXPECT_EQ(unit_from_json(rows[i].dump()), static_cast<const Unit&>(expected[i]));
    EXPECT_TRUE(mentions(text, {expected[i].name, to_string(expected[i].evidence)}));
  }
}

TEST(ListCommand, FiltersOrShowsOneUnit) {
  const Shell shell;
  EXPECT_EQ(shell.output("tcnum list --evidence measured | grep -c '^[A-Z]'"), "3\n");
  EXPECT_TRUE(mentions(shell.output("tcnum list --gpu A100 --in tf32"),
                       {"mma.m16n8k8.f32.tf32.tf32.f32", "summation.alignment_bits"}));
  EXPECT_FALSE(nlohmann::json::parse(shell.output("tcnum list --gpu H100 --in f16 --set block_size=8 --json"))
                   .contains("about"));
  EXPECT_TRUE(mentions(shell.output("tcnum list --gpus"), {"gfx942", "virgo-gemmini"}));
  EXPECT_FALSE(nlohmann::json::parse(shell.output("tcnum list --presets --json")).empty());
  EXPECT_TRUE(shell.refuses("tcnum list --gpu Z80", {"'Z80'", "H100"}));
}

/// Checks the help of `command`, and of the commands that it lists. Returns how many there were.
int check_help(const Shell& shell, const std::string& command) {
  const std::string help = shell.output(command + " --help");
  EXPECT_TRUE(mentions(help, {"Example:\n"}) &&
              help.find(command, help.find("Example:")) != std::string::npos)
      << help;
  const std::size_t list = help.find("Commands:\n");
  if (list == std::string::npos) return 1;
  int count = 1;
  std::istringstream lines(help.substr(list + 10));
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    if (line[2] != ' ') count += check_help(shell, command + line.substr(1, line.find(' ', 2) - 1));
  }
  return count;
}

TEST(Program, ShowsAnExampleInEveryHelp) { EXPECT_GT(check_help(Shell(), "tcnum"), 3); }

TEST(Program, NamesItsCommands) {
  const Shell shell;
  EXPECT_TRUE(shell.refuses("tcnum", {"matmul", "verify"}));
  EXPECT_TRUE(shell.refuses("tcnum multiply", {"'multiply'", "matmul"}));
  EXPECT_TRUE(shell.output("tcnum --version").starts_with("tcnum "));
}

}  // namespace
}  // namespace tcnum::test
