// Options and layouts that must work, or say that they do not.
#include <gtest/gtest.h>

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

TEST(StoredLayouts, OfScalesCanBeGivenAndAGuessIsNamed) {
  const Shell shell;
  std::string ones;
  for (int k = 0; k < 288; ++k) ones += "1 ";
  shell.write("x.txt", ones);
  const std::string product =
      "tcnum matmul x.txt x.txt --transpose-b --gpu H100 --in e4m3 --a-scale '[1 10 100]@f32'";
  const Outcome guessed = shell.run(product);
  EXPECT_EQ(guessed.out, "4608\n");
  EXPECT_TRUE(mentions(guessed.err, {"--a-scale-layout", "1x128", "1x96"}));
  EXPECT_EQ(shell.output(product + " --a-scale-layout 1x96"), "10656\n");
  EXPECT_EQ(shell.run(product + " --a-scale-layout 1x128").err, "");

  const std::string rest = " --b-scale 0.1 --gpu H100 --in e4m3 --hex";
  EXPECT_EQ(shell.output("tcnum matmul '[3; 5]' '[7]' --a-scale '[0.3; 0.9]'" + rest).substr(0, 10),
            "0x3F2147AF");
  EXPECT_EQ(shell.output("tcnum matmul 3 '[7]' --a-scale 0.3 --a-scale-layout row" + rest), "0x3F2147AF\n");
  EXPECT_TRUE(mentions(shell.run("tcnum matmul 3 '[7]' --a-scale 0.3" + rest).err, {"tensor", "vector"}));
}

TEST(StoredLayouts, TransposedOperandsTakeTheirScalesAlong) {
  const Shell shell;
  const std::string unit = " --gpu H100 --in f16";
  const std::string plain = shell.output(
      "tcnum matmul '[1 2 3; 4 5 6]' '[1 2; 3 4; 5 6]' --a-scale '[[2],[3]]' --b-scale '[[5, 7]]'" + unit);
  EXPECT_EQ(plain, "220 392\n735 1344\n");
  EXPECT_EQ(shell.output("tcnum matmul '[1 4; 2 5; 3 6]' '[1 3 5; 2 4 6]' --transpose-a --transpose-b "
                         "--a-scale '[[2, 3]]' --b-scale '[[5],[7]]'" +
                         unit),
            plain);
}

TEST(StoredLayouts, SwizzledScalesAndLongBlocksOfUe8m0) {
  const Shell shell;
  // The first row's four blocks, and then those of rows 32, 64 and 96, come before the second row's.
  std::string tile(512, '\x7F');
  tile[1] = '\x80';
  tile[16] = '\x81';
  shell.write("s.bin", tile);
  shell.write("x.bin", std::string(128, '\x22'));
  const std::string operands = "tcnum matmul x.bin:2x128@e2m1x2 x.bin:2x128@e2m1x2 --transpose-b --gpu B200";
  EXPECT_EQ(shell.output(operands + " --a-scale s.bin:512@ue8m0 --b-scale s.bin:512@ue8m0 --swizzled-scales"),
            "224 256\n256 608\n");

  shell.write("y.bin", std::string(256, '\x38'));
  for (const std::string gpu : {"H100", "B200"}) {
    EXPECT_EQ(shell.output("tcnum matmul y.bin:1x256@e4m3 y.bin:256x1@e4m3 --a-scale '[[2, 4]]@ue8m0' "
                           "--b-scale '[[1], [0.5]]@ue8m0' --gpu " +
                           gpu),
              "512\n");
  }
}

TEST(GivenOptions, AnEpilogueThatIsNamedTakesC) {
  const Shell shell;
  const std::string product = "tcnum matmul '[256 1]' '[1;1]' '[-256]' --gpu H100 --in bf16 --out bf16";
  EXPECT_EQ(shell.output(product + " --epilogue late-c"), "0\n");
  EXPECT_TRUE(
      mentions(shell.run(product + " --epilogue late-c --addend chain").err, {"--epilogue has no effect"}));
  EXPECT_EQ(shell.run(product + " --preset cublas-split-k --convert rz").err, "");
  EXPECT_TRUE(mentions(shell.run(product + " --reduction tree --seed 3").err, {"--reduction", "--seed"}));
}

TEST(GivenOptions, IdentifyKeepsADefaultThatIsGiven) {
  const Shell shell;
  const std::string operands =
      " data/libraries/mm32.bf16.64x64x8192.safetensors data/libraries/mm32.bf16.64x64x8192.safetensors "
      "--gpu H100";
  shell.output("tcnum matmul --split-k-size 2048 --reduction tree -o d.npy" + operands);
  const std::string search = "tcnum identify --actual d.npy --split-k-size 2048" + operands;
  EXPECT_TRUE(mentions(shell.output(search), {"--reduction tree"}));
  const Outcome kept = shell.run(search + " --reduction in-order");
  EXPECT_EQ(kept.status, 1);
  EXPECT_EQ(kept.out.find("--reduction"), std::string::npos);
}

TEST(GpuNames, OfGpusAreNotGuessed) {
  const Shell shell;
  for (const std::string name : {"RTX 5000", "RTX 4000", "A100 Hopper", "GB99 Blackwell"})
    EXPECT_TRUE(shell.refuses("tcnum list --gpus --gpu '" + name + "'", {"ambiguous"}));
  for (const std::string name :
       {"RTX 6000 Pro Blackwell", "GB10 Blackwell", "RTX 5090 Blackwell", "RTX 6000 Blackwell"})
    EXPECT_TRUE(shell.output("tcnum list --gpus --gpu '" + name + "'").starts_with("RTX Blackwell")) << name;
  EXPECT_TRUE(shell.output("tcnum list --gpus --gpu 'RTX 5000 Turing'").starts_with("Turing"));
  EXPECT_TRUE(shell.output("tcnum list --gpus --gpu 'B200 Blackwell'").starts_with("Blackwell"));
}

TEST(UsersText, StaysTextInASpreadsheetAndAShell) {
  const Shell shell;
  shell.output("cp data/models/h100-nearest.json =x.json");
  EXPECT_TRUE(mentions(shell.output("tcnum study growth --model =x.json --k 16 --csv"), {"\n'=x,"}));
  const std::string advice =
      shell.output("tcnum quantize '[1 2]' '[3; 4]' --to mxfp8 -o 'my file.safetensors' | tail -n 1");
  EXPECT_EQ(
      shell.output(advice.substr(advice.find("tcnum"), advice.find("NAME") - advice.find("tcnum")) + "B200"),
      "11\n");
}

TEST(Gen, WritesHexWordsForReadmemh) {
  const Shell shell;
  shell.output("tcnum gen --gpu H100 --in bf16 --cases 1 -k 16 -o v.hex");
  EXPECT_EQ(shell.run("grep -vE '^(//|[0-9A-F ]+$)' v.hex").out, "");
  EXPECT_TRUE(mentions(shell.output("tcnum check v.hex v.hex v.hex --actual v.hex --gpu H100"), {"exact"}));
}

}  // namespace
}  // namespace tcnum::test
