// What a module accepts and refuses.
#include "helpers/assertions.hpp"
#include "ptx/kernel.hpp"

namespace tcnum::test {
namespace {

TEST(PtxSyntax, ReadsEveryKindOfNumberAndExpression) {
  const std::vector<std::pair<std::string, std::uint32_t>> cases{
      {"mov.u32 %r2, 0x1FU", 31},
      {"mov.u32 %r2, 017", 15},
      {"mov.u32 %r2, 0b101", 5},
      {"mov.s32 %r2, -2", 0xFFFFFFFE},
      {"mov.u32 %r2, (1 + 2) * 4 - 1", 11},
      {"mov.u32 %r2, 1 << 4 | ~0 & 3", 19},
      {"mov.u32 %r2, WARP_SZ / 8", 4},
      {"mov.f32 %r2, 0f3FC00000", 0x3FC00000},
      {"mov.f32 %r2, -1.5e-1", 0xBE19999A},
      {"mov.f32 %r2, 0d3FF8000000000000", 0x3FC00000}};
  for (const auto& [line, bits] : cases)
    EXPECT_EQ(words_after(line + "; /* a\n comment */ st.u32 [%own], %r2;", {0}, {})[0], bits) << line;
}

TEST(PtxSyntax, GivesEachScopeItsOwnRegistersAndLabels) {
  const std::string twice =
      "{ .reg .b32 %r2; mov.b32 %r2, 9; bra done; trap; done: add.u32 %r3, %r3, %r2; }\n";
  EXPECT_EQ(words_after("mov.b32 %r2, 1; mov.b32 %r3, 0;" + twice + twice +
                            "add.u32 %r3, %r3, %r2; st.u32 [%own], %r3;",
                        {0}, {})[0],
            19U);
}

TEST(PtxSyntax, RefusesByNameAndLineBeforeTheKernelStarts) {
  for (const auto& [line, words] : std::vector<std::pair<std::string, std::vector<std::string>>>{
           {"tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [%rd0, {%r0}];", {"tex.1d.v4.f32.s32 is not supported"}},
           {"ld.global.mmio.u32 %r2, [%own];", {"with .mmio"}},
           {"mov.u32 %r2, %pm0;", {"%pm0"}},
           {"mov.u32 %r2, missing;", {"missing", "not declared"}},
           {"mov.u64 %r2, %rd1;", {".b32", ".u64"}},
           {"mov.u32 %r2;", {"too few"}},
           {"mov.u32 %r2, 1 / 0;", {"zero"}},
           {"call %rd1;", {"pointer"}},
           {"a: a:", {"a is declared twice"}},
           {"a: b: .branchtargets a; c: .branchtargets b;", {"target b", "no label"}},
           {".global .u32 x[2][2] = {{1}, {2}};", {"short list"}},
           {".global .u64 x = missing;", {"address of", "missing"}},
           {"mov.u32 %r2 %r3;", {"%r3"}}}) {
    Words untouched{7};
    const auto run = [&, own = line] {
      ptx::Module(kernel_of("st.u32 [%own], 1;\n" + own)).launch("k", {}, {untouched});
    };
    EXPECT_TRUE(fails_with(run, {"line 21 of the PTX", words[0], words.back()})) << line;
    EXPECT_EQ(untouched[0], 7U);
  }
  const std::string recursive = ".func f() { call f; ret; }";
  EXPECT_TRUE(fails_with([&] { ptx::Module(kernel_of("call f;", "sm_90", recursive)).signature("k"); },
                         {"recursion"}));
}

TEST(PtxSyntax, RefusesWhatPassesItsLimitsAtOnce) {
  const auto refuses = [](const std::string& body, const std::string& head, const char* words) {
    return fails_with([&] { ptx::Module(kernel_of(body, "sm_90", head)).signature("k"); }, {words});
  };
  EXPECT_TRUE(refuses(std::string(100, '{'), "", "nests"));
  EXPECT_TRUE(refuses("mov.u32 %r2, " + std::string(100, '-') + "1;", "", "nests"));
  EXPECT_TRUE(refuses(".reg .b32 x<2000000000>;", "", "registers"));
  EXPECT_TRUE(refuses(".local .b8 x[1000000];", "", "local memory"));
  EXPECT_TRUE(refuses("", ".global .b64 x[1000000][1000000];", "elements"));
  EXPECT_TRUE(refuses("", ".global .b64 x[1000000000];", "variables"));
  std::string calls;
  std::string scopes;
  for (int n = 0; n < 3000; ++n) {
    calls += "call f;";
    scopes += "{}";
  }
  EXPECT_TRUE(refuses(calls, ".func f() {" + scopes + "}", "operands, statements and scopes"));
  EXPECT_TRUE(fails_with([] { ptx::Module("\177ELF"); }, {"cubin"}));
  EXPECT_TRUE(fails_with([] { ptx::Module("__global__ void k() {}"); }, {".version"}));
}

TEST(PtxSyntax, TakesTextAsEditorsSaveIt) {
  std::string text = "\xEF\xBB\xBF";
  for (const char c : kernel_of("trap;")) text += c == '\n' ? std::string("\r\n") : std::string(1, c);
  Words words{0};
  EXPECT_TRUE(fails_with([&] { ptx::Module(text + '\0').launch("k", {}, {words}); }, {"line 20 of"}));
}

TEST(PtxModule, RunsOnlyOnAGpuThatTakesItsTarget) {
  EXPECT_EQ(ptx::Module(kernel_of("", "sm_52")).card().capability, 75);
  EXPECT_EQ(ptx::Module(kernel_of("", "sm_100f"), {"B300"}).card().capability, 103);
  for (const auto& [target, gpu] : {std::pair{"sm_90", "A100"}, {"sm_90a", "B200"}, {"sm_100f", "RTX 5090"}})
    EXPECT_TRUE(fails_with([&, t = target, g = gpu] { ptx::Module(kernel_of("", t), {g}); },
                           {target, "does not run"}));
  for (const auto& [gpu, capability] : {std::pair{"T4", 75},
                                        {"A100", 80},
                                        {"A30", 80},
                                        {"RTX A3000", 86},
                                        {"A10", 86},
                                        {"sm_80", 80},
                                        {"L4", 89},
                                        {"B200", 100},
                                        {"GB10", 121}})
    EXPECT_EQ(ptx::find_card(gpu).capability, capability) << gpu;
  EXPECT_EQ(ptx::find_card("H100").shared_bytes_per_block, 232448U);
  EXPECT_TRUE(fails_with([] { ptx::find_card("MI300X"); }, {"NVIDIA"}));
  Words words{0};
  EXPECT_EQ(ptx::Module(kernel_of("", "sm_80"), {"A100"}).launch("k", {}, {words}).remarks.at(0).kind,
            ptx::Remark::Kind::assumed);
}

TEST(PtxModule, RefusesALaunchBeyondTheCardsLimits) {
  const ptx::Module module(kernel_of(""));
  Words words{0};
  for (const auto& [launch, limit] : std::vector<std::pair<ptx::Launch, std::string>>{
           {{.grid = {1, 65536}}, "65535"},
           {{.grid = {0}}, "grid is 0"},
           {{.block = {64, 32}}, "1024"},
           {{.shared_bytes = 327680}, "232448"},
           {{.grid = {3}, .cluster = ptx::Dim3{2}}, "whole clusters"}})
    EXPECT_TRUE(fails_with([&, own = launch] { module.launch("k", own, {words}); }, {limit}));
  EXPECT_TRUE(fails_with([&] { module.launch("k", {}, {1}); }, {"4 bytes", ".u64"}));
  EXPECT_TRUE(fails_with([&] { module.launch("k", {}, {}); }, {"takes 1 arguments"}));
  EXPECT_TRUE(fails_with([&] { module.launch("other", {}, {}); }, {"other", "it has k"}));
}

TEST(PtxModule, KeepsItsVariablesFromLaunchToLaunch) {
  const ptx::Module module(kernel_of(
      R"(
      ld.const.u64 %rd1, [second]; ld.u32 %r2, [%rd1];
      ld.global.u32 %r3, [total]; add.u32 %r3, %r3, %r2; st.global.u32 [total], %r3;)",
      "sm_90", ".global .u32 total = 1, table[1][2] = {{10, 20}}; .const .u64 second = generic(table) + 4;"));
  Words words{0};
  module.launch("k", {}, {words});
  module.launch("k", {}, {words});
  EXPECT_EQ(module.variable("total")[0], std::byte{41});
  EXPECT_TRUE(fails_with([&] { module.variable("smem"); }, {"smem"}));
}

}  // namespace
}  // namespace tcnum::test
