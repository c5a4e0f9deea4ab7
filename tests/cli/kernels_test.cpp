// attention, convolve and apply, and the commands that judge their results.
#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

class KernelCommands : public ::testing::Test, public Shell {};

TEST_F(KernelCommands, ComputeAndJudgeAttention) {
  const std::string file = "f=data/kernels/attention.bf16.48x300x80.safetensors; ";
  const std::string operands = " $f:q $f:k $f:v --gpu H100";
  const Outcome made = run(file + "tcnum attention" + operands + " -o o.npy --lse lse.npy");
  EXPECT_TRUE(mentions(made.err, {"cudnn", "inferred"})) << made;
  EXPECT_TRUE(mentions(output(file + "tcnum check-attention --actual o.npy" + operands), {"exact"}));
  const Outcome other = run(file + "tcnum check-attention --actual o.npy --kernel flash" + operands);
  EXPECT_TRUE(mentions(other.out, {"rounding"}));
  EXPECT_EQ(other.status, 1);
  EXPECT_TRUE(
      mentions(run(file + "tcnum check-attention --actual o.npy --causal" + operands).out, {"wrong"}));
  const std::string modern = operands + " --window 100 --softcap 2 --sinks 4";
  EXPECT_TRUE(mentions(run(file + "tcnum attention -o m.npy" + modern).err, {"assum", "sinks"}));
  EXPECT_TRUE(mentions(output(file + "tcnum check-attention --actual m.npy" + modern), {"exact"}));
  output(file + "tcnum attention -o m.npy --window 100 --softcap 2" + operands);
  const Outcome judged =
      run(file + "tcnum check-attention --actual m.npy --map --save-mask mask.npy" + modern);
  EXPECT_TRUE(mentions(judged.out, {"the sinks are missing", "under 256"})) << judged;
  EXPECT_TRUE(refuses(file + "tcnum check-attention --actual m.npy --save-mask m.npy" + modern, {"m.npy"}));
  EXPECT_TRUE(refuses(file + "tcnum attention --sinks '[1 2]'" + operands, {"sinks", "1 heads"}));
  EXPECT_TRUE(refuses(file + "tcnum attention --kernel fast" + operands, {"fast", "flash"}));
  EXPECT_TRUE(refuses("tcnum attention o.npy o.npy o.npy --gpu H100 --in bf16 -o o.npy", {"o.npy"}));
}

TEST_F(KernelCommands, ComputeAndJudgeAConvolution) {
  const std::string file = "f=data/kernels/convolution.f32.nchw.32x64x56x56.128x3x3.safetensors; ";
  const std::string operands = " $f:x $f:w --padding 1 --gpu H100 --in tf32 --convert rne --channel-tile ";
  output(file + "tcnum convolve -o y.npy" + operands + "32");
  EXPECT_TRUE(mentions(output(file + "tcnum check-convolution --actual y.npy" + operands + "32"), {"exact"}));
  EXPECT_TRUE(
      mentions(run(file + "tcnum check-convolution --actual y.npy" + operands + "16").out, {"rounding"}));
  EXPECT_TRUE(refuses(file + "tcnum convolve --groups 3" + operands + "32", {"groups"}));
}

TEST_F(KernelCommands, ApplyAnOperation) {
  EXPECT_EQ(output("tcnum apply softmax '[0 0 0 0]'"), "0.25 0.25 0.25 0.25\n");
  EXPECT_EQ(output("tcnum apply sfu.rsqrt '[4 -1]' --hex"), "0x3F000000 0x7FFFFFFF\n");
  EXPECT_TRUE(mentions(output("tcnum apply"), {"layer-norm", "sfu.ex2"}));
  EXPECT_TRUE(refuses("tcnum apply exp 1 --eps 1", {"--eps"}));
}

TEST_F(KernelCommands, VerifyFindsAChangedBit) {
  EXPECT_TRUE(mentions(output("tcnum verify data/kernels"), {"0 mismatched"}));
  const Outcome outcome =
      run("cp data/kernels/sfu.safetensors x.safetensors; truncate -s -1 x.safetensors; printf U "
          ">>x.safetensors; tcnum verify x.safetensors");
  EXPECT_TRUE(mentions(outcome.out, {"1 of 98304 outputs differ"}));
  EXPECT_EQ(outcome.status, 1);
}

}  // namespace
}  // namespace tcnum::test
