// check, identify and explain, as commands.
#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

/// The operands of a split-K product by cuBLAS.
const std::string split_product =
    "f=data/libraries/addmm.alpha-beta.tf32-f32.128x128x256.safetensors; "
    "p=\"$f:a $f:b $f:c --in tf32 --alpha 1.7 --beta -0.3\"; ";

TEST(CheckCommand, ExitsWith0OnlyIfExactOrAllowed) {
  const Shell shell;
  const std::string line = split_product + "tcnum check $p --actual $f:d --gpu H100 --convert rne ";
  EXPECT_TRUE(
      mentions(shell.output(line + "--split-k-size 64 --epilogue fused-beta"), {"exact", "1024 outputs"}));
  EXPECT_EQ(shell.run(line).status, 1);
  EXPECT_TRUE(mentions(shell.output(line + "--allow-rounding --json --sample 50"),
                       {R"("verdict": "rounding")", R"("checked": 50)"}));

  const Outcome wrong =
      shell.run("tcnum check '[1 2]' '[3; 4]' --actual 12 --gpu H100 --in f16 --allow-rounding");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_TRUE(mentions(wrong.out, {"wrong", "is 12 (0x41400000), not 11"}));
  EXPECT_TRUE(shell.refuses(line + "--sample 0", {"--sample"}));
}

TEST(CheckCommand, TakesTheStoresOptionsToApplyToTheResultsOwnFormat) {
  const Outcome outcome = Shell().run(
      "f=data/libraries/mm32.bf16.128x128x512.safetensors; o='--gpu H100 --out-rounding rz'; "
      "tcnum matmul $f:a $f:b $o --out bf16 -o d.safetensors && tcnum check $f:a $f:b $o --actual "
      "d.safetensors");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
}

TEST(IdentifyCommand, PrintsOptionsToPaste) {
  const Shell shell;
  const std::string found = split_product + "tcnum identify $p --actual $f:d --gpu H100";
  EXPECT_TRUE(
      mentions(shell.output(found + " --json"), {R"("matches")", R"("--split-k-size")", R"("fused-beta")"}));
  EXPECT_TRUE(mentions(
      shell.output(found + " > found; tcnum check $f:a $f:b $f:c --actual $f:d $(grep -m1 -e --gpu found)"),
      {"exact"}));

  const Outcome none = shell.run("tcnum identify '[1 2]' '[3; 4]' --actual 12 --in f16");
  EXPECT_EQ(none.status, 1);
  EXPECT_TRUE(mentions(none.out, {"no match", "1 differ: --gpu"}));
}

TEST(ExplainCommand, TakesTypedOperands) {
  const Shell shell;
  EXPECT_TRUE(
      mentions(shell.output("tcnum explain 0 0 0x40490FDB --gpu H100 --in e4m3"), {"0x40490C00", "Block 0"}));
  EXPECT_TRUE(
      mentions(shell.output("tcnum explain '[1; 2049]' 1 --gpu H100 --in tf32 --convert rna --at 1,0 --json"),
               {R"("value": 2050.0)", R"("conversion")"}));
  EXPECT_TRUE(mentions(shell.output("tcnum explain '[2049 0x3C00]' '[1 2]' --gpu H100 --in f16"),
                       {"2050 (f32", "2051 (0x", "operand conversion  -1 "}));
  EXPECT_TRUE(shell.refuses("tcnum explain '[1; 2]' 1 --gpu H100 --in f16", {"2x1", "--at I,J"}));
  EXPECT_TRUE(shell.refuses("tcnum explain 1 1 --gpu H100 --in f16 --block 1", {"no block 1"}));
}

}  // namespace
}  // namespace tcnum::test
