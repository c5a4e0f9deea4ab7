// mma and ldmatrix, where no capture reaches: other cards, a user's units, and misuse.
#include <gtest/gtest.h>

#include <numeric>

#include "helpers/assertions.hpp"
#include "ptx/faults.hpp"
#include "ptx/matrix/trials/trials.hpp"
#include "tcnum/registers.hpp"

namespace tcnum::test {
namespace {

using FaultKind = ptx::KernelError::Kind;

/// What mma_on_registers() gives for the trial, whose scales come from these threads and bytes further on.
Bytes on_registers(const Instruction& row, const MatrixTrial& trial, int a_on = 0, int b_on = 0) {
  const Fragments& all = fragments_of(row);
  Bytes output(trial.output_bytes);
  Bytes input = trial.inputs[0];
  input.resize(input.size() + 16);
  const std::byte* next = input.data();
  const auto take = [&](const Fragment& fragment, int on = 0) {
    return std::span(std::exchange(next, next + fragment.bytes()) + on, fragment.bytes());
  };
  for (std::size_t done = 0; done < output.size(); done += all.d.bytes()) {
    mma_on_registers(row,
                     {take(all.a), take(all.b), take(all.c), take(all.metadata), take(all.a_scale, a_on),
                      take(all.b_scale, b_on)},
                     std::span(output).subspan(done, all.d.bytes()));
  }
  return output;
}

TEST(PtxMma, EveryFormOfRtxBlackwellFollowsItsRowAndIsMarkedAsAssumed) {
  for (const Instruction& row : find_architecture("sm_120").instructions) {
    if (!row.name.starts_with("mma")) continue;
    const MatrixTrial trial = mma_trial(row, 0, "{0, 0}");
    ptx::LaunchReport report;
    EXPECT_EQ(hash_of(run_trial(trial, {}, &report)), hash_of(on_registers(row, trial))) << row.name;
    EXPECT_TRUE(std::ranges::any_of(report.remarks, [&](const ptx::Remark& remark) {
      return remark.kind == ptx::Remark::Kind::assumed && remark.text.find(row.name) != std::string::npos;
    })) << row.name;
  }
}

TEST(PtxMma, SelectorsChooseTheThreadAndTheByteOfScales) {
  const Instruction& row = find_instruction("sm_120", {.a = e4m3, .scale = ue8m0});
  const MatrixTrial trial = mma_trial(row, 0, "{3, 1}");
  // A's scales lie in two threads of each four, and B's in one.
  EXPECT_EQ(hash_of(run_trial(trial)), hash_of(on_registers(row, trial, 2 * 4 + 3, 4 + 3)));
  EXPECT_NE(hash_of(run_trial(trial)), hash_of(on_registers(row, trial)));
  EXPECT_TRUE(fails_with([&] { run_trial(mma_trial(row, 0, "{0, 2}")); }, {"scales of A", "{0, 2}"}));
}

TEST(PtxMma, RefusesAnInstructionThatNoGivenUnitFits) {
  const MatrixTrial trial =
      mma_trial(find_instruction("H100", {.name = "mma.m16n8k16.f32.bf16.bf16.f32"}), 0);
  EXPECT_TRUE(fails_with([&] { run_trial(trial, {.units = {fma_chain(f16)}}); },
                         {"mma", "none of the target's units", "A in bf16"}));
}

TEST(PtxMma, AStochasticUnitDrawsAnewForEachInstruction) {
  Unit unit = fma_chain(bf16);
  unit.model.accumulation.rounding = Rounding::stochastic;
  const std::string product =
      "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32 {%f0, %f1, %f2, %f3}, {%r2, %r2}, {%r2}, {%f4, "
      "%f4, %f4, %f4};";
  const ptx::Module module(
      kernel_of("mov.b32 %r2, 0x3F013F01; mov.f32 %f4, 0f4B000000;" + product + "st.global.f32 [%own], %f0;" +
                product + "st.global.f32 [%own+128], %f0;"),
      {.units = {unit}});
  Words words(64);
  module.launch("k", {.block = {32}}, {words});
  EXPECT_FALSE(std::ranges::equal(std::span(words).first(32), std::span(words).last(32)));
  Words again(64);
  module.launch("k", {.block = {32}}, {again});
  EXPECT_EQ(words, again);
}

TEST(PtxMma, RefusesWhatTheCardLacks) {
  const auto refuses = [](const std::string& body, const char* target, std::string_view part) {
    return fails_with([&] { ptx::Module(kernel_of(body, target)).signature("k"); }, {part, "line 20"});
  };
  const std::string operands = " {%f0, %f1, %f2, %f3}, {%r0, %r1}, {%r2}, {%f0, %f1, %f2, %f3};";
  EXPECT_TRUE(refuses("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32" + operands, "sm_75",
                      "is no matrix instruction of Turing"));
  EXPECT_TRUE(
      refuses("mma.sync.aligned.m16n8k8.col.col.f32.f16.f16.f32" + operands, "sm_80", "only .row.col"));
  EXPECT_TRUE(refuses("wgmma.fence.sync.aligned;", "sm_100a", "does not exist on sm_100"));
  EXPECT_TRUE(refuses("tcgen05.wait::ld.sync.aligned;", "sm_120a", "does not exist on sm_120"));
}

TEST(PtxMma, MisuseIsAFault) {
  const std::string sums = "{%f0, %f1, %f2, %f3}";
  const std::string dense =
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 " + sums + ", {%r0, %r1}, {%r2}, " + sums + ";";
  EXPECT_TRUE(stops_with(kernel_of(dense), 16, FaultKind::misuse, "needs all 32"));
  EXPECT_TRUE(
      stops_with(kernel_of("setp.lt.u32 %p0, %t, 8; @%p0 " + dense), 32, FaultKind::misuse, "8 lanes"));
  EXPECT_TRUE(
      stops_with(kernel_of("mov.b32 %r3, 0x55555555; mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 " +
                           sums + ", {%r0, %r1}, {%r0, %r1}, " + sums + ", %r3, 0;"),
                 32, FaultKind::misuse, "the same place"));
  const std::string load = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, ";
  EXPECT_TRUE(stops_with(kernel_of(load + "[smem+8];"), 32, FaultKind::alignment, "16"));
  EXPECT_TRUE(stops_with(kernel_of(load + "[smem+4096];"), 32, FaultKind::address, "ldmatrix"));
  EXPECT_TRUE(stops_with(kernel_of("ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, [%data];"), 32,
                         FaultKind::address, "shared memory"));
  EXPECT_TRUE(
      stops_with(kernel_of("setp.eq.u32 %p0, %t, 32; @%p0 st.shared.b32 [smem], 1;" + load + "[smem];"), 64,
                 FaultKind::race, "ldmatrix"));
  EXPECT_TRUE(stops_with(
      kernel_of("wmma.load.a.sync.aligned.row.m16n16k16.bf16 {%r0, %r1, %r2, %r3}, [%data], 1024;"), 32,
      FaultKind::address, "wmma"));
}

/// Each thread's two registers, after an instruction on 256 bytes of shared memory that hold their own
/// offsets.
Words after_blackwell_load(const std::string& instruction) {
  Words words(64);
  std::iota(reinterpret_cast<std::uint8_t*>(words.data()), reinterpret_cast<std::uint8_t*>(words.data() + 64),
            0);
  ptx::Module(kernel_of("mov.u32 %r0, smem; mad.lo.u32 %r1, %t, 4, %r0; mad.lo.u32 %r0, %t, 16, %r0;"
                        "ld.global.b32 %r2, [%own]; ld.global.b32 %r3, [%own+128];"
                        "st.shared.b32 [%r1], %r2; st.shared.b32 [%r1+128], %r3; bar.sync 0;" +
                            instruction + "st.global.b32 [%own], %r2; st.global.b32 [%own+128], %r3;",
                        "sm_120a"))
      .launch("k", {.block = {32}}, {words});
  return words;
}

TEST(PtxMma, BytesAreMovedAsThePtxIsaDrawsThem) {
  // Thread 5 has rows 4 to 7 of the columns 1 and 9.
  const Words turned =
      after_blackwell_load("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%r2, %r3}, [%r0];");
  EXPECT_EQ(turned[5], 0x71615141U);
  EXPECT_EQ(turned[32 + 5], 0x79695949U);
  // It has the codes 4 to 7 of row 1, whose bytes are 0x10, 0x11 and so on.
  EXPECT_EQ(after_blackwell_load("ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {%r2}, [%r0];")[5],
            0x01030102U);
  EXPECT_EQ(after_blackwell_load("ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b6x16_p32 {%r2}, [%r0];")[5],
            0x05111013U);
  // Row 0 takes the first byte of every fourth thread, and then the third.
  const Words stored = after_blackwell_load(
      "stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [%r0], {%r2}; ld.shared.b32 %r2, [%r1];");
  EXPECT_EQ(stored[0], 0x30201000U);
  EXPECT_EQ(stored[2], 0x32221202U);
}

}  // namespace
}  // namespace tcnum::test
