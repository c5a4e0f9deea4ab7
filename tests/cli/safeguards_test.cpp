// Slips that would lose a file, or give a wrong result without a word.
#include <gtest/gtest.h>

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

TEST(Safeguards, AnInputIsNotOverwritten) {
  const Shell shell;
  shell.output("tcnum matmul 2 1 --gpu H100 --in f16 -o x.npy && cp data/models/h100-nearest.json m.json");
  EXPECT_TRUE(shell.refuses("tcnum matmul x.npy 3 --gpu H100 --in f16 -o x.npy", {"x.npy", "lost"}));
  EXPECT_TRUE(shell.refuses("tcnum gen --model m.json -o m.json", {"m.json", "lost"}));
  EXPECT_TRUE(shell.refuses("tcnum gen --model m.json -o x.npy", {".safetensors"}));
  shell.output("tcnum matmul 3 3 x.npy --gpu H100 --in f16 -o x.npy");
  EXPECT_EQ(shell.output("tcnum matmul x.npy 1 --gpu H100 --in f16"), "11\n");
}

TEST(Safeguards, Bf16IsNotTakenForF16) {
  const Shell shell;
  shell.output("tcnum matmul 1.5 1 --gpu H100 --in bf16 --out bf16 -o x.npy");
  EXPECT_TRUE(shell.refuses("tcnum matmul x.npy 1 --gpu H100 --in f16", {"@bf16"}));
  EXPECT_EQ(shell.output("tcnum matmul x.npy@bf16 1 --gpu H100 --in f16"), "1.5\n");
}

TEST(Safeguards, TypedScaleCodesNeedAFormat) {
  EXPECT_TRUE(Shell().refuses("tcnum matmul 1 1 --a-scale '[0x7F]' --b-scale '[0x7F]' --gpu B200 --in e4m3",
                              {"@ue8m0"}));
}

TEST(Safeguards, AStudySaysWhenARowIsDisputed) {
  EXPECT_TRUE(mentions(Shell().run("tcnum study features --gpu MI300X --in f16").err, {"disputed"}));
}

}  // namespace
}  // namespace tcnum::test
