#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

TEST(GpuCommands, ExplainWhatIsMissingAndWriteNothing) {
  const Shell shell;
  // With this, a machine that has a driver has no GPU.
  for (const std::string command : {"capture -o out", "fuzz -o out", "bench"})
    EXPECT_TRUE(shell.refuses("CUDA_VISIBLE_DEVICES= tcnum gpu " + command, {"NVIDIA driver"}));
  EXPECT_NE(shell.run("test -e out").status, 0);
}

TEST(GpuCommands, RefuseBadArguments) {
  const Shell shell;
  EXPECT_TRUE(shell.refuses("tcnum gpu capture", {"--output"}));
  EXPECT_TRUE(shell.refuses("tcnum gpu fuzz --families tie", {"tie", "ties"}));
  EXPECT_TRUE(shell.refuses("tcnum gpu bench --warps 1,64", {"64", "1 to 32"}));
}

}  // namespace
}  // namespace tcnum::test
