#include <nlohmann/json.hpp>

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

TEST(ConvertCommand, RoundsTypedNumbersOnce) {
  const Shell shell;
  // Through f64 the first would be a tie, and go down.
  EXPECT_EQ(
      shell.output("tcnum convert '[1.00048828125000000000001 4e-5]' --to f16 --subnormals false --hex"),
      "0x3C01 0x0400\n");
  EXPECT_EQ(shell.output("tcnum convert 0x3C01@f16 --to bf16 --rounding ru"), "1.0078125\n");
  EXPECT_EQ(shell.output("tcnum convert 0x0001 --to f16 --subnormals false"), "0\n");
  EXPECT_TRUE(shell.refuses("tcnum convert 1 --to f16 --random-bits 0", {"--random-bits is 0"}));
}

TEST(ConvertCommand, ShowsAFormatsLimits) {
  const Shell shell;
  EXPECT_TRUE(mentions(shell.output("tcnum convert --to e4m3"), {"unit_roundoff       0.0625\n", " 448\n"}));
  EXPECT_EQ(nlohmann::json::parse(shell.output("tcnum convert --to bf16 --json"))["smallest_normal"],
            0x1p-126);
  EXPECT_TRUE(shell.refuses("tcnum convert --to f16 --rounding rz", {"give X"}));
}

TEST(ConvertCommand, QuantizeTakesRandomBitsToo) {
  const Shell shell;
  // The fraction dropped is 3/8, so one truncated bit never carries.
  shell.output(
      "tcnum quantize \"[6 $(yes 1.1875 | head -31 | xargs)]\" --to mxfp4 -o q.safetensors "
      "--rounding stochastic --seed 1 --random-bits 1 --fraction-rounding rz");
  EXPECT_EQ(shell.output("tcnum convert q.safetensors:a --to f32 | xargs -n1 | sort -u"), "1\n6\n");
}

}  // namespace
}  // namespace tcnum::test
