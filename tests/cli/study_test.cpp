#include "tcnum/study.hpp"

#include <algorithm>

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

TEST(StudyCommand, OffersEveryStudyWithItsOptions) {
  const Shell shell;
  for (const Study& study : studies())
    EXPECT_TRUE(
        mentions(shell.output("tcnum study " + study.name + " --help"), {study.summary, "--gpu", "--csv"}));
}

TEST(StudyCommand, ShowsAStudysOwnOptionsFirst) {
  const Shell shell;
  for (const Study& study : studies()) {
    const std::string help = shell.output("tcnum study " + study.name + " --help");
    const std::size_t first_shared =
        std::min({help.find("  --gpu"), help.find("  --json"), help.find("  --a-index")});
    for (const StudyOption& option : study.options) {
      if (!option.group.empty()) continue;
      std::string flag = "  --" + option.name;
      std::ranges::replace(flag, '_', '-');
      EXPECT_LT(help.find(flag), first_shared) << study.name << flag;
    }
  }
}

TEST(StudyCommand, RefinesTheUsersOwnSystem) {
  const Shell shell;
  shell.write("A.mtx",
              "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 1e9\n2 1 0.1\n2 2 3\n3 3 7\n");
  const double a[] = {1e9, 0.1, 0, 0.1, 3, 0, 0, 0, 7};
  const double b[] = {1, 0.2, 3};
  StudyInput input{.options = {{"gpu", "H100"}, {"in", "f16"}}, .matrix = view(a, 3, 3)};
  EXPECT_EQ(shell.output("tcnum study refinement A.mtx --gpu H100 --in f16 --csv"),
            to_csv(run_study("refinement", input)));
  input.right_side = view(b, 3, 1);
  EXPECT_EQ(shell.output("tcnum study refinement A.mtx '[1 0.2 3]' --gpu H100 --in f16 --csv"),
            to_csv(run_study("refinement", input)));

  shell.write("large.mtx", "%%MatrixMarket matrix coordinate real general\n5000 5000 1\n1 1 1\n");
  EXPECT_TRUE(shell.refuses("tcnum study refinement large.mtx", {"5000x5000", "4096"}));
  EXPECT_TRUE(shell.refuses("tcnum study refinement '[1 2; 2 4]'", {"singular"}));
}

TEST(StudyCommand, PrintsTheLibrarysTableInThreeForms) {
  const Shell shell;
  const Table table = run_study(
      "growth", {.options = {{"gpu", "A100,H100"}, {"k", "8,40"}, {"size", "3"}}, .schedule = {.out = bf16}});
  const std::string line = "tcnum study growth --gpu A100 --gpu H100 --k 8,40 --size 3 --out bf16";
  EXPECT_EQ(shell.output(line), to_string(table) + "\n");
  EXPECT_EQ(shell.output(line + " --csv"), to_csv(table));
  EXPECT_EQ(shell.output(line + " --json"), to_json(table) + "\n");
  EXPECT_TRUE(mentions(to_json(table), {"\"type\": \"integer\"", "\"design\": \"H100 f16\"", "\"k\": 40"}));
}

TEST(StudyCommand, AnalysesTheUsersOwnProduct) {
  const std::string csv = Shell().output(
      "tcnum study error '[16384 0.0009765625]' '[1; 1]' --gpu H100 --in f16 --actual '[16385]' --csv");
  EXPECT_TRUE(mentions(csv, {"measure,H100 f16,actual\n", "max_absolute,0.0009765625,0.9990234375\n",
                             "share.block_rounding,1,\n"}));
}

TEST(StudyCommand, TakesAnyDesignThatMatmulDoes) {
  const std::string text = Shell().output(
      "tcnum study differ --gpu H100 --in f16 --design '--gpu H100 --in f16 --set nans.invalid=0x7FC00000'");
  EXPECT_TRUE(mentions(text, {"nan(0x7FFFFFFF)", "nan(0x7FC00000)"}));
}

TEST(StudyCommand, RefusesWhatItCannotDo) {
  const Shell shell;
  EXPECT_TRUE(shell.refuses("tcnum study", {"growth", "faults"}));
  EXPECT_TRUE(shell.refuses("tcnum study growth --csv --json", {"choose one"}));
  EXPECT_TRUE(shell.refuses("tcnum study growth --k many", {"k", "many"}));
  EXPECT_TRUE(shell.refuses("tcnum study error '[1]'", {"without B"}));
  EXPECT_TRUE(shell.refuses("tcnum study error '[1]' '[1]' --in f16 --k 4", {"operands were given"}));
}

}  // namespace
}  // namespace tcnum::test
