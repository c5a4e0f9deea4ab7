// When wgmma reads shared memory, and what it asks of its warpgroup.
#include <gtest/gtest.h>

#include "ptx/faults.hpp"

namespace tcnum::test {
namespace {

using FaultKind = ptx::KernelError::Kind;

/// A product whose B is the 256 bytes from `offset` on.
std::string wgmma_at(int offset, const std::string& more = "") {
  return "mov.u32 %r0, smem; add.u32 %r0, %r0, " + std::to_string(offset) +
         "; shr.u32 %r0, %r0, 4; cvt.u64.u32 %rd0, %r0; or.b64 %rd0, %rd0, 0x80000;" + more +
         "wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%f0, %f1, %f2, %f3}, "
         "{%r4, %r5, %r6, %r7}, %rd0, 1, 1, 1, 0;";
}

std::string overwrite_at(int offset) {
  return "setp.eq.u32 %p0, %t, 70; @%p0 st.shared.b32 [smem+" + std::to_string(offset) + "], 0;";
}

const std::string wgmma_commit = "wgmma.commit_group.sync.aligned;";

TEST(PtxWgmma, AnOperandIsReadUntilAWaitCoversItsGroup) {
  const std::string two_groups = wgmma_at(0) + wgmma_commit + wgmma_at(256) + wgmma_commit;
  const auto races = [](const std::string& body) {
    return stops_with(kernel_of(body), 128, FaultKind::race, "wgmma");
  };
  const auto runs = [](const std::string& body) { words_after(body, Words(128), {.block = {128}}); };
  EXPECT_TRUE(races(two_groups + "bar.sync 0;" + overwrite_at(0)));
  EXPECT_TRUE(races(two_groups + "wgmma.wait_group.sync.aligned 1;" + overwrite_at(256)));
  EXPECT_TRUE(races(wgmma_at(0) + "wgmma.wait_group.sync.aligned 0;" + overwrite_at(0)));
  EXPECT_NO_THROW(runs(two_groups + "wgmma.wait_group.sync.aligned 1;" + overwrite_at(0)));
  EXPECT_NO_THROW(runs(two_groups + "wgmma.wait_group.sync.aligned 0;" + overwrite_at(256)));
  EXPECT_NO_THROW(runs(two_groups + wgmma_commit + "wgmma.wait_group.sync.aligned 1;" + overwrite_at(256)));
}

TEST(PtxWgmma, EveryWarpMustKnowThatBIsWritten) {
  EXPECT_TRUE(stops_with(kernel_of(overwrite_at(0) + wgmma_at(0)), 128, FaultKind::race, "wgmma"));
  EXPECT_NO_THROW(words_after(overwrite_at(0) + "fence.proxy.async; bar.sync 0;" + wgmma_at(0), Words(128),
                              {.block = {128}}));
}

TEST(PtxWgmma, MisuseIsAFault) {
  EXPECT_TRUE(stops_with(kernel_of(wgmma_at(0)), 64, FaultKind::misuse, "four warps"));
  EXPECT_TRUE(stops_with(kernel_of(wgmma_at(4096 - 128)), 128, FaultKind::address, "wgmma"));
  EXPECT_TRUE(stops_with(kernel_of(wgmma_at(0, "setp.ge.u32 %p0, %t, 96; @%p0 add.u64 %rd0, %rd0, 16;")), 128,
                         FaultKind::misuse, "descriptor"));
  EXPECT_TRUE(stops_with(kernel_of("setp.ge.u32 %p0, %t, 96; @%p0 exit;" + wgmma_at(0)), 128,
                         FaultKind::deadlock, "warpgroup"));
}

}  // namespace
}  // namespace tcnum::test
