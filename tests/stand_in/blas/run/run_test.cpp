// Other people's programs under `tcnum run`.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "shell/shell.hpp"

namespace tcnum::test {
namespace {

long count_of(std::string_view text, std::string_view part) {
  long count = 0;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

/// Of the last line, after any notes.
nlohmann::json counts_of(const Outcome& outcome) {
  return nlohmann::json::parse(outcome.err.substr(outcome.err.rfind("\n{") + 1));
}

struct NetlibCase {
  std::string type;
  std::string unit;
};

class Netlib : public ::testing::TestWithParam<NetlibCase> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(TCNUM_NETLIB_DIR "/xblat3s"))
      GTEST_SKIP() << "needs netlib: Debian's libblas-test is not installed";
  }

  /// Each routine has one test of its error exits, and `layouts` of its results.
  void expect_to_pass(const std::string& program, const std::string& input, const std::string& report,
                      int layouts) const {
    const Outcome outcome = shell_.run("LD_LIBRARY_PATH=" TCNUM_NETLIB_DIR " tcnum run --json --min-size 0 " +
                                       GetParam().unit + " -- " TCNUM_NETLIB_DIR "/" + program +
                                       " <" TCNUM_NETLIB_DIR "/" + input + " && cat " + report);
    ASSERT_EQ(outcome.status, 0) << outcome;
    const int routines = GetParam().type == "s" || GetParam().type == "d" ? 6 : 9;
    EXPECT_EQ(count_of(outcome.out, "PASSED THE TESTS OF ERROR-EXITS"), routines) << outcome;
    EXPECT_EQ(count_of(outcome.out, "PASSED"), routines * (1 + layouts)) << outcome;
    EXPECT_EQ(count_of(outcome.out, "***"), 0) << outcome;

    long calls = 0;
    for (auto end = outcome.out.find(" CALLS)"); end != std::string::npos;
         end = outcome.out.find(" CALLS)", end + 1))
      calls += std::stol(outcome.out.substr(outcome.out.rfind('(', end) + 1));
    const nlohmann::json counts = counts_of(outcome);
    EXPECT_EQ(counts["calls"], calls);
    EXPECT_EQ(counts["emulated_calls"], calls);
    EXPECT_EQ(counts["emulated_operations"], counts["operations"]);
  }

 private:
  Shell shell_;
};

TEST_P(Netlib, FortranTestsPass) {
  const std::string& type = GetParam().type;
  expect_to_pass("xblat3" + type, type + "blat3.in", type + "blat3.out", 1);
}

TEST_P(Netlib, CblasTestsPass) {
  expect_to_pass("x" + GetParam().type + "cblat3", GetParam().type + "in3", "/dev/null", 2);
}

INSTANTIATE_TEST_SUITE_P(Units, Netlib,
                         ::testing::Values(NetlibCase{"s", "--gpu MI300X --in f32"},
                                           NetlibCase{"c", "--gpu MI300X --in f32"},
                                           NetlibCase{"d", "--gpu H100 --in f64"},
                                           NetlibCase{"z", "--gpu H100 --in f64"}),
                         [](const auto& each) { return each.param.type; });

TEST_P(Netlib, TestsNoticeAUnitOfLessPrecision) {
  const std::string& type = GetParam().type;
  const Outcome outcome =
      Shell().run("tcnum run --min-size 0 --gpu H100 --in tf32 -- " TCNUM_NETLIB_DIR "/xblat3" + type +
                  " <" TCNUM_NETLIB_DIR "/" + type + "blat3.in; cat " + type + "blat3.out");
  EXPECT_EQ(count_of(outcome.out, "FATAL ERROR"), type == "s" || type == "d" ? 6 : 9) << outcome;
}

TEST(Run, ReferenceLapackFactorisesOnTheUnit) {
  const Shell shell;
  for (const std::string routine : {"sgetrf", "spotrf", "sgeqrf"}) {
    const auto on = [&](const std::string& gpu) {
      return shell.run("tcnum run --json --lapack " TCNUM_REFERENCE_LAPACK " --in tf32 --gpu " + gpu +
                       " -- " TCNUM_FACTORISE " " + routine);
    };
    const Outcome outcome = on("A100");
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const nlohmann::json counts = counts_of(outcome);
    EXPECT_GT(counts["emulated_operations"].get<double>(), 0.8 * counts["operations"].get<double>())
        << routine;
    EXPECT_TRUE(counts["closed_lapack"].is_null());
    EXPECT_TRUE(outcome.out == on("A100").out) << routine;
    EXPECT_TRUE(outcome.out != on("H100").out) << routine;
  }
}

TEST(Run, WarnsOfALapackThatGoesAround) {
  const auto openblas = std::filesystem::path(TCNUM_NETLIB_DIR).parent_path() / "openblas-pthread";
  if (!std::filesystem::exists(openblas)) GTEST_SKIP() << "needs openblas: Debian's is not installed";
  const Outcome outcome = Shell().run("LD_LIBRARY_PATH=" + openblas.string() +
                                      " tcnum run --gpu A100 --in tf32 -- " TCNUM_FACTORISE " sgetrf");
  EXPECT_TRUE(mentions(outcome.err, {"nothing was emulated", "openblas", "goes around", "--lapack"}));
  EXPECT_EQ(count_of(outcome.err, "statically"), 0);
  EXPECT_EQ(outcome.status, 2);
}

TEST(Run, SaysWhyNothingWasEmulated) {
  const Shell shell;
  const std::string start = "tcnum run --gpu A100 --in tf32 --lapack " TCNUM_REFERENCE_LAPACK;
  const std::string program = " -- " TCNUM_FACTORISE " spotrf";
  const Outcome small = shell.run(start + " --min-size 999" + program);
  EXPECT_TRUE(mentions(small.err, {"nothing was emulated", "had a side below --min-size 999"}));
  EXPECT_EQ(small.status, 2);
  EXPECT_TRUE(small.out == shell.output("LD_PRELOAD=" TCNUM_REFERENCE_LAPACK " " TCNUM_FACTORISE " spotrf"));
  EXPECT_TRUE(mentions(shell.run(start + " --precision double" + program).err, {"had another precision"}));
  EXPECT_TRUE(shell.refuses("LD_PRELOAD=" TCNUM_NETLIB_DIR "/libblas.so.3 " + start + " -- true",
                            {"libblas", "no level-3 call"}));
  EXPECT_TRUE(shell.refuses("tcnum run --gpu A100 --in tf32 -- true", {"not seen to load a BLAS"}));
  EXPECT_TRUE(mentions(
      shell.run("LD_PRELOAD=" TCNUM_BLAS_LIBRARY ":" TCNUM_REFERENCE_LAPACK " " TCNUM_FACTORISE " spotrf")
          .err,
      {"TCNUM_BLAS is not set"}));
}

TEST(Run, WithoutASummaryTheLibraryWarnsOnceOfLostOperands) {
  const Outcome outcome = Shell().run("TCNUM_BLAS='--baseline fma --in e2m1' LD_PRELOAD=" TCNUM_BLAS_LIBRARY
                                      ":" TCNUM_REFERENCE_LAPACK " " TCNUM_FACTORISE " spotrf");
  EXPECT_EQ(count_of(outcome.err, "became zero"), 1) << outcome.err;
}

TEST(Run, PassesOnTheGpuAndWhatOverridesItsHabits) {
  const Shell shell;
  const auto factors = [&](const std::string& options) {
    return shell.output("tcnum run --lapack " TCNUM_REFERENCE_LAPACK " " + options +
                        " -- " TCNUM_FACTORISE " spotrf");
  };
  const std::string usual = factors("--gpu 'RTX 5090' --in tf32");
  const std::string truncated = factors("--gpu 'RTX 5090' --in tf32 --convert rz");
  EXPECT_TRUE(usual != truncated);
  EXPECT_TRUE(usual == factors("--gpu 'RTX 5090' --in tf32 --convert rne"));
  EXPECT_TRUE(truncated == factors("--gpu 'RTX 5090' --in tf32 --preset triton"));
  EXPECT_TRUE(factors("--gpu MI300X --in tf32") == factors("--gpu MI300X --in tf32 --convert rz"));
}

TEST(Run, GivesTheMantissaBitsThatCublasWouldChoose) {
  const Shell shell;
  const std::string start = "tcnum run --gpu H100 --multiword cublas-fp64 --lapack " TCNUM_REFERENCE_LAPACK;
  const nlohmann::json dynamic = counts_of(shell.run(start + " --json -- " TCNUM_FACTORISE " dgetrf"));
  EXPECT_GT(dynamic["fixed_point_products"], 0);
  EXPECT_EQ(dynamic["assumed_products"], 0);
  EXPECT_GE(dynamic["fewest_mantissa_bits"], 54);
  EXPECT_GT(dynamic["most_mantissa_bits"], dynamic["fewest_mantissa_bits"]);
  EXPECT_TRUE(mentions(shell.run(start + " --mantissa-bits 23 -- " TCNUM_FACTORISE " dgetrf").err,
                       {"took 23 mantissa bits"}));
  EXPECT_TRUE(mentions(shell.run(start + " -- " TCNUM_FACTORISE " sgetrf").err, {"had another precision"}));
}

TEST(Run, AddsUpItsProcessesAndTakesAModelFile) {
  const Shell shell;
  const std::string start =
      "tcnum run --json --model data/models/h100-wide.json --lapack " TCNUM_REFERENCE_LAPACK " -- ";
  const std::string once = TCNUM_FACTORISE " spotrf";
  EXPECT_EQ(counts_of(shell.run(start + "sh -c '" + once + " & " + once + "; wait'"))["emulated_calls"],
            2 * counts_of(shell.run(start + once))["emulated_calls"].get<int>());
}

TEST(Run, LeavesTheProgramItsWordsAndItsStatus) {
  const Shell shell;
  const std::string start = "tcnum run --gpu A100 --in tf32 -- ";
  EXPECT_EQ(shell.run(start + "printf '<%s>' '[1, 2]' '' --help -- 'a b'").out,
            "<[1, 2]><><--help><--><a b>");
  EXPECT_EQ(shell.run(start + "sh -c 'exit 7'").status, 7);
  EXPECT_EQ(shell.run(start + "sh -c 'kill -TERM $$'").status, 143);
}

TEST(Run, RefusesBeforeItStartsTheProgram) {
  const Shell shell;
  const auto refuses = [&](const std::string& options, std::initializer_list<std::string_view> parts) {
    EXPECT_TRUE(shell.refuses("tcnum run --gpu H100 " + options + " -- touch started", parts));
  };
  refuses("--in s8", {"--multiword"});
  refuses("--in f16 --sparse", {"dense"});
  refuses("--in f16 --alpha 2", {"--alpha"});
  refuses("--in f16 --multiword bf16x9", {"bf16"});
  refuses("--in f16 --precision half", {"single"});
  refuses("--in f16 --min-size -1", {"negative"});
  refuses("--in f16 --lapack missing.so", {"missing.so"});
  EXPECT_FALSE(std::filesystem::exists(shell.path("started")));
  EXPECT_TRUE(shell.refuses("tcnum run --gpu H100 --in f16", {"name a program"}));
  EXPECT_TRUE(shell.refuses("tcnum run --gpu H100 --in f16 -- ./missing", {"cannot start", "missing"}));
  EXPECT_TRUE(
      mentions(shell.run("tcnum run --gpu H100 --in f16 --seed 3 -- true").err, {"--seed has no effect"}));
}

}  // namespace
}  // namespace tcnum::test
