#include <nlohmann/json.hpp>

#include "helpers/assertions.hpp"
#include "shell/shell.hpp"
#include "tcnum/matrix_file.hpp"
#include "tcnum/vector_file.hpp"

namespace tcnum::test {
namespace {

class MatmulCommand : public ::testing::Test, public Shell {};

TEST_F(MatmulCommand, PrintsValuesCodesOrJson) {
  const std::string line = "tcnum matmul '[1, 2; 3, 4]' '[0.1; 0x3C00]' --gpu h100 --in f16";
  const Outcome outcome = run(line);
  EXPECT_EQ(outcome.out, "2.0999755859375\n4.2999267578125\n");
  EXPECT_EQ(outcome.err, "tcnum: 1 of the 2 values of B changed in rounding to f16\n");
  EXPECT_EQ(output(line + " --hex"), "0x40066600\n0x40899900\n");
  const auto json = nlohmann::json::parse(output(line + " --json --backend reference"));
  EXPECT_EQ(json["codes"][1][0], "0x40899900");
  EXPECT_EQ(json["shape"], nlohmann::json({2, 1}));
  EXPECT_EQ(json["backend"], "reference");
  EXPECT_TRUE(mentions(run(line + " -v").err, {"wgmma.m64n8k16.f32.f16.f16", "simd"}));
}

TEST_F(MatmulCommand, SaysWhenAnOperandIsOutOfRange) {
  const auto notes = [&](const std::string& format) {
    return run("tcnum matmul '[448 0.1 -1000]" + format +
               "' '[1; 1; 1]' --gpu H100 --in e4m3 2>&1 | grep e4m3")
        .out;
  };
  EXPECT_EQ(notes(""),
            "tcnum: 2 of the 3 values of A changed in rounding to e4m3, 1 of them beyond its largest, 448\n");
  EXPECT_EQ(notes("@f32"),
            "tcnum: 2 of the 3 values of A changed in rounding to e4m3\n"
            "tcnum: 1 of the 3 values of A are beyond the largest of e4m3, 448\n");
}

TEST_F(MatmulCommand, GivesTheBitsOfTheGpu) {
  for (const std::string form :
       {"wgmma.m64n8k16.f32.bf16.bf16", "wgmma.m64n8k8.f32.tf32.tf32", "wgmma.sp.m64n8k64.f32.e4m3.e5m2"}) {
    const std::string file = "data/h100/" + form + ".safetensors";
    const std::string more = form.find(".sp.") != std::string::npos ? " --a-index $f"
                             : form.ends_with("tf32")               ? " --in tf32"
                                                                    : "";
    output("f=" + file + "; tcnum matmul $f:a $f:b $f:c --gpu sm_90 -o d.safetensors" + more);
    EXPECT_TRUE(same_bits(read_vector_file(path(file)).d, read_matrix(path("d.safetensors:d")))) << form;
  }
}

TEST_F(MatmulCommand, TakesEveryKindOfOperand) {
  const std::string unit = " --gpu H100 --in f16";
  EXPECT_EQ(output("tcnum matmul '[1 2 3]' '[4 5 6]' -2" + unit), "30\n");
  EXPECT_EQ(
      output("tcnum matmul '[1; 2]' '[3 4]' --bias '[10 20]' --a-scale '[1 2]' --b-scale 0.5 --alpha -1" +
             unit),
      "8.5 18\n4 12\n");
  EXPECT_EQ(output("echo 1,2 | tcnum matmul - <(echo 3; echo 4)" + unit), "11\n");
  EXPECT_EQ(output("tcnum matmul '[1 0 0 2]' '[1 2 3 4]' --sparse" + unit), "9\n");
  EXPECT_EQ(output("tcnum matmul '[1 2]' '[1 2 3 4]' --a-index '[0 3]'" + unit), "9\n");
  EXPECT_EQ(output("tcnum matmul '[1 2]' '[3 4]' --a-scale 4@ue8m0 --b-scale 2 --gpu B200 --in e2m1"),
            "88\n");
  EXPECT_EQ(output("tcnum matmul 3 1 --out bf16 -o x.npy" + unit +
                   " && tcnum matmul x.npy x.npy x.npy --gpu A100 --in bf16"),
            "12\n");
  EXPECT_EQ(output("tcnum matmul '[[[1]]]' 2 -o d.npy" + unit + " && grep -ac '(1, 1, 1)' d.npy"), "1\n");
}

TEST_F(MatmulCommand, TakesEveryKindOfUnit) {
  // The small product is 2^-26 of the large ones.
  const std::string line = "tcnum matmul '[8192 1 -8192]' '[8192 1 8192]' ";
  EXPECT_EQ(output(line + "--gpu H100 --in f16"), "0\n");
  EXPECT_EQ(output(line + "--gpu H100 --in f16 --set alignment_bits=26 --set seed=1"), "1\n");
  EXPECT_EQ(output(line + "--model data/models/h100-wide.json"), "1\n");
  EXPECT_EQ(output(line + "--baseline exact --in f16"), "1\n");
  EXPECT_EQ(output(line + "--baseline fma --in f16"), "0\n");
  output("for model in data/models/*.json; do tcnum matmul 1 1 --model $model || exit; done");
}

TEST_F(MatmulCommand, SaysOnceThatARowLacksEvidence) {
  const auto notices = [&](const std::string& gpu) {
    return output("tcnum matmul 1 1 --in f16 --gpu " + gpu + " 2>&1 >/dev/null");
  };
  EXPECT_EQ(notices("H100"), "");
  EXPECT_TRUE(mentions(notices("virgo-volta"), {"only reported"}));
  const std::string disputed = notices("MI300X");
  EXPECT_TRUE(mentions(disputed, {"disputed", "reading takes"}));
  EXPECT_EQ(disputed.find('\n'), disputed.size() - 1);
}

TEST_F(MatmulCommand, SaysWhatWasGivenAndWhatWouldWork) {
  EXPECT_TRUE(refuses("tcnum matmul '[1 2; 3 4]' '[1; 2; 3]' --gpu H100 --in f16", {"2x2", "3x1"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 --gpu H100", {"--in"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 --gpu V100 --in bf16", {"bf16", "it has f16"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 --gpu H100 --in f17", {"--in", "'f17'", "bf16"}));
  EXPECT_TRUE(refuses("tcnum matmul a.npy 1 --gpu H100 --in f16", {"'a.npy'", "No such file"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 '' --gpu H100 --in f16", {"C", "empty"}));
  EXPECT_TRUE(refuses("tcnum matmul '[1 1 1 0]' '[1 2 3 4]' --sparse --gpu H100 --in f16", {"2:4"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 --gpu H100 --in f16 --threads many", {"--threads", "'many'"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 --gpu H100 --in f16 --frob", {"'--frob'", "tcnum matmul --help"}));
  EXPECT_TRUE(refuses("tcnum matmul 1 1 --gpu H100 --in f16 -o d.xlsx", {"d.xlsx", ".npy"}));
}

class GoodOutput : public MatmulCommand {
 protected:
  GoodOutput() { write("d.npy", "good"); }

  /// The files x.bin and y.bin are not counted.
  bool is_untouched() const {
    return read("d.npy") == "good" && output("ls -A | grep -v .bin") == "d.npy\ndata\n";
  }
};

TEST_F(GoodOutput, SurvivesBadInput) {
  EXPECT_TRUE(refuses("tcnum matmul '[1 2]' '[1; 2; 3]' --gpu H100 --in f16 -o d.npy", {}));
  EXPECT_TRUE(is_untouched());
}

TEST_F(GoodOutput, SurvivesAFullDisk) {
  write("x.bin", std::string(200, '\0'));
  const std::string line = "ulimit -f 8; tcnum matmul x.bin:100x1 x.bin:1x100 --gpu H100 --in f16 ";
  EXPECT_TRUE(refuses(line + "-o d.npy", {"'d.npy'", "too large"}));
  EXPECT_TRUE(is_untouched());
  EXPECT_TRUE(refuses(line + "--hex > y.bin", {"standard output"}));
}

TEST_F(GoodOutput, SurvivesCtrlC) {
  // The notice about the row comes just before the work, which would take minutes.
  write("x.bin", std::string(2 << 22, '\x3C'));
  const Outcome outcome =
      run("set -m; mkfifo y.bin; tcnum matmul x.bin:2048x2048 x.bin:2048x2048 --gpu virgo-volta --in f16 "
          "--backend reference --threads 1 -o d.npy 2> y.bin & exec 3< y.bin; read -u 3; sleep 0.2; kill "
          "-INT $!; wait $!");
  EXPECT_EQ(outcome.status, 130) << outcome;
  EXPECT_TRUE(is_untouched());
}

TEST_F(MatmulCommand, StopsQuietlyAtAClosedPipe) {
  write("x.bin", std::string(600, '\0'));
  const Outcome outcome = run(
      "env --default-signal=PIPE tcnum matmul x.bin:300x1 x.bin:1x300 --gpu H100 --in f16 --hex | head -c 4");
  EXPECT_EQ(outcome.out, "0x00");
  EXPECT_EQ(outcome.err, "");
}

TEST_F(MatmulCommand, DoesNotOverwriteTheArchiveOfAnOperand) {
  output("cp data/h100/wgmma.m64n8k16.f32.f16.f16.safetensors v.safetensors");
  EXPECT_TRUE(refuses("tcnum matmul v.safetensors:a v.safetensors:b --gpu H100 -o ./v.safetensors",
                      {"would be lost"}));
  output("tcnum verify v.safetensors");
}

TEST_F(MatmulCommand, ReadsTextAsAMultiwordSchemeTakesIt) {
  const Outcome outcome = run("tcnum matmul '[0.1 0.2]' '[1; 1]' --gpu H100 --multiword ozaki2-accurate");
  EXPECT_EQ(outcome.out, "0.30000000000000004\n");
  EXPECT_TRUE(mentions(outcome.err, {"no result from a GPU tests it"}));
}

}  // namespace
}  // namespace tcnum::test
