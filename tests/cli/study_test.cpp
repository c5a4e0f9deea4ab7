#include "tcnum/study.hpp"

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

TEST(StudyCommand, OffersEveryStudyWithItsOptions) {
  const Shell shell;
  for (const Study& study : studies())
    EXPECT_TRUE(
        mentions(shell.output("tcnum study " + study.name + " --help"), {study.summary, "--gpu", "--csv"}));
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
