// A copy is seen only after the right wait, and a barrier's misuse is named.
#include "ptx/faults.hpp"

namespace tcnum::test {
namespace {

using Stop = ptx::KernelError::Kind;

const std::string one_arrival = "mbarrier.init.shared.b64 [smem + 2048], 1;";

std::string wait_for_phase(int parity) {
  return "{ again: mbarrier.try_wait.parity.shared.b64 %p9, [smem + 2048], " + std::to_string(parity) +
         "; @!%p9 bra again; }";
}

std::string bulk_load_of(int bytes, const std::string& to = "smem", const std::string& from = "%data + 16") {
  return "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [" + to + "], [" + from + "], " +
         std::to_string(bytes) + ", [smem + 2048];";
}

const std::string show_first_word = "ld.shared.u32 %r9, [smem]; st.global.u32 [%own], %r9;";

TEST(SmallCopies, AreDoneOnlyInAGroupThatWasWaitedFor) {
  const std::string copy = "cp.async.ca.shared.global [smem], [%data + 20], 4;";
  const std::string commit = "cp.async.commit_group;";
  for (const std::string& wait :
       {commit + "cp.async.wait_group 0;", commit + commit + "cp.async.wait_group 1;",
        std::string("cp.async.wait_all;")})
    EXPECT_EQ(words_after(copy + wait + show_first_word, counting_words(8), {})[0], 5U) << wait;
  for (const std::string& wait :
       {commit, commit + "cp.async.wait_group 1;", commit + "bar.sync 0;",
        commit + "cp.async.bulk.wait_group 0;", std::string("cp.async.wait_group 0;")})
    EXPECT_TRUE(is_stopped(copy + wait + show_first_word, 1, Stop::race, "cp.async.ca")) << wait;
}

TEST(SmallCopies, AreCountedByEachLane) {
  // Lane 1 commits twice, which is not enough for lane 0.
  const std::string start =
      "setp.eq.u32 %p0, %t, 0; @%p0 cp.async.ca.shared.global [smem], [%data + 20], 4;"
      "cp.async.commit_group; @!%p0 cp.async.commit_group;";
  const std::string end = "@%p0 cp.async.wait_group 1; @!%p0 exit;" + show_first_word;
  EXPECT_TRUE(is_stopped(start + end, 2, Stop::race, "cp.async.ca"));
  EXPECT_EQ(words_after(start + "@%p0 cp.async.commit_group;" + end, counting_words(8), {.block = {2}})[0],
            5U);
}

TEST(SmallCopies, OutlastManyGroups) {
  const std::string body =
      "cp.async.ca.shared.global [smem], [%data + 20], 4;"
      "more: cp.async.commit_group; add.u32 %r5, %r5, 1; setp.lt.u32 %p0, %r5, 1000; @%p0 bra more;"
      "cp.async.wait_group 8;";
  EXPECT_EQ(words_after(body + show_first_word, counting_words(8), {})[0], 5U);
}

TEST(SmallCopies, ReadNothingThatTheyFillWithZeros) {
  const std::string body = "cp.async.cg.shared.global [smem], [%data + 1000001], 16, 0; cp.async.wait_all;";
  EXPECT_EQ(words_after(body + show_first_word, {7}, {})[0], 0U);
}

TEST(SmallCopies, AreChecked) {
  const auto copy = [](const std::string& operands) { return "cp.async.cg.shared.global " + operands + ";"; };
  EXPECT_TRUE(is_stopped(copy("[smem + 8], [%data], 16"), 1, Stop::alignment, "a shared address"));
  EXPECT_TRUE(is_stopped(copy("[smem], [%data + 4], 16"), 1, Stop::alignment, "a global address"));
  EXPECT_TRUE(is_stopped(copy("[smem], [%data + 4096], 16"), 1, Stop::address, "cp.async"));
  EXPECT_TRUE(is_stopped(copy("[smem + 4096], [%data], 16"), 1, Stop::address, "shared memory"));
  EXPECT_TRUE(is_stopped(copy("[smem], [%data], 16, 17"), 1, Stop::misuse, "17 bytes"));
  EXPECT_THROW(words_after(copy("[smem], [%data], 8"), {0}), Error);
}

TEST(BulkCopies, AreDoneWhenTheirPhaseEnds) {
  const std::string start =
      one_arrival + "mbarrier.arrive.expect_tx.shared.b64 _, [smem + 2048], 32;" + bulk_load_of(32);
  EXPECT_EQ(words_after(start + wait_for_phase(0) + show_first_word, counting_words(16), {})[0], 4U);
  EXPECT_TRUE(is_stopped(start + show_first_word, 1, Stop::race, "cp.async.bulk"));
  EXPECT_TRUE(is_stopped(
      start + wait_for_phase(0) + bulk_load_of(32, "smem", "%data") + wait_for_phase(0) + show_first_word, 1,
      Stop::race, "cp.async.bulk"));
}

TEST(BulkCopies, AreNotCoveredByTooFewBytes) {
  const std::string start = one_arrival + "mbarrier.arrive.expect_tx.shared.b64 _, [smem + 2048], 32;";
  const std::string end = wait_for_phase(0) + show_first_word;
  EXPECT_TRUE(is_stopped(start + bulk_load_of(32, "smem + 32") + bulk_load_of(32) + end, 1, Stop::race,
                         "cp.async.bulk"));
  EXPECT_TRUE(is_stopped(start + bulk_load_of(64) + end, 1, Stop::deadlock, "mbarrier.try_wait"));
}

TEST(BulkCopies, AreChecked) {
  EXPECT_TRUE(is_stopped(one_arrival + bulk_load_of(24), 1, Stop::alignment, "a size"));
  EXPECT_TRUE(is_stopped(one_arrival + bulk_load_of(16, "smem + 8"), 1, Stop::alignment, "a shared address"));
  EXPECT_TRUE(is_stopped(one_arrival + bulk_load_of(16, "smem", "%data + 8"), 1, Stop::alignment,
                         "a global address"));
  EXPECT_TRUE(is_stopped(one_arrival + bulk_load_of(32, "smem + 4080"), 1, Stop::address, "shared memory"));
  EXPECT_TRUE(
      is_stopped(one_arrival + bulk_load_of(32, "smem", "%data + 4080"), 1, Stop::address, "cp.async.bulk"));
}

TEST(Mbarriers, NameTheirMisuse) {
  const std::string arrive = "mbarrier.arrive.shared.b64 _, [smem + 2048]";
  const std::pair<std::string, const char*> misuses[] = {
      {arrive + ";", "not initialised"},
      {wait_for_phase(1), "not initialised"},
      {bulk_load_of(16), "not initialised"},
      {one_arrival + "mbarrier.inval.shared.b64 [smem + 2048];" + arrive + ";", "not initialised"},
      {one_arrival + "st.shared.u32 [smem + 2052], 0;" + arrive + ";", "overwritten"},
      {one_arrival + arrive + ", 2;", "awaits 1"},
      {one_arrival + "mbarrier.expect_tx.shared.b64 [smem + 2048], 16;" + arrive + ";" + arrive + ";",
       "awaits 0"},
      {one_arrival + "mbarrier.arrive.noComplete.shared.b64 %rd0, [smem + 2048], 1;", "completes a phase"},
      {one_arrival + "mbarrier.expect_tx.shared.b64 [smem + 2048], 1048576;", "beyond its limit"},
      {"mbarrier.init.shared.b64 [smem], 0;", "count of 0"},
      {"mbarrier.init.shared.b64 [smem], 1048576;", "count of 1048576"}};
  for (const auto& [body, words] : misuses) EXPECT_TRUE(is_stopped(body, 1, Stop::misuse, words)) << body;
  EXPECT_TRUE(is_stopped("mbarrier.init.shared.b64 [smem + 4], 1;", 1, Stop::alignment, "multiple of 8"));
  EXPECT_TRUE(is_stopped("mbarrier.init.b64 [%data], 1;", 1, Stop::address, "shared memory"));
}

TEST(Mbarriers, NameTheLineOfAWaitThatNeverEnds) {
  try {
    words_after(one_arrival +
                    "\nagain: add.u32 %r5, %t, 1;\nmbarrier.try_wait.parity.shared.b64 %p0, [smem + 2048], 0;"
                    "\n@!%p0 bra again;",
                {0}, {});
    FAIL();
  } catch (const ptx::KernelError& error) {
    EXPECT_EQ(error.kind, Stop::deadlock);
    EXPECT_EQ(error.location.ptx_line, 22) << error.what();
  }
}

TEST(Mbarriers, LetAKernelGiveUpWaiting) {
  const std::string body =
      one_arrival +
      "again: mbarrier.try_wait.parity.shared.b64 %p0, [smem + 2048], 0, 1000; add.u32 %r5, %r5, 1;"
      "setp.lt.and.u32 %p1, %r5, 500, !%p0; @%p1 bra again; st.global.u32 [%own], %r5;";
  EXPECT_EQ(words_after(body, {0}, {})[0], 500U);
}

TEST(ClusterBarrier, DoesNotAwaitThreadsThatHaveEnded) {
  // Block 1 stores a word in block 0, whose second warp has ended.
  const std::string body = R"(
    mov.u32 %r2, %cluster_ctarank; setp.ge.u32 %p0, %t, 32; @%p0 exit;
    setp.eq.u32 %p1, %r2, 1; mov.u32 %r3, smem; mapa.shared::cluster.u32 %r4, %r3, 0;
    @%p1 st.shared::cluster.u32 [%r4], 77;
    barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;
    getctarank.shared::cluster.u32 %r5, %r3; @!%p1 ld.shared.u32 %r5, [smem]; st.global.u32 [%own], %r5;)";
  const Words words = words_after(body, Words(128), {.grid = {2}, .block = {64}, .cluster = ptx::Dim3{2}});
  EXPECT_EQ(words[0], 77U);
  EXPECT_EQ(words[64], 1U);
}

TEST(ClusterBarrier, NamesItsMisuse) {
  EXPECT_TRUE(is_stopped("barrier.cluster.wait;", 32, Stop::deadlock, "barrier.cluster.wait"));
  EXPECT_TRUE(
      is_stopped("barrier.cluster.arrive; barrier.cluster.arrive;", 64, Stop::misuse, "arrives again"));
  EXPECT_TRUE(
      is_stopped("mov.u32 %r3, smem; mapa.shared::cluster.u32 %r3, %r3, 1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [%r3];",
                 1, Stop::address, "cluster"));
}

}  // namespace
}  // namespace tcnum::test
