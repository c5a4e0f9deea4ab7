// How warps, blocks and grids run, and the bugs that are found.
#include <numeric>

#include "helpers/assertions.hpp"
#include "ptx/kernel.hpp"

namespace tcnum::test {
namespace {

using PtxFault = ptx::KernelError::Kind;

Words words_by(std::size_t count, const auto& word_of) {
  Words words(count);
  for (std::uint32_t n = 0; n < count; ++n) words[n] = word_of(n);
  return words;
}

/// The kind of fault and its message.
std::pair<std::optional<PtxFault>, std::string> fault_of(const std::string& body, const ptx::Launch& launch,
                                                         std::size_t words = 256) {
  try {
    words_after(body, Words(words), launch);
  } catch (const ptx::KernelError& error) {
    return {error.kind, error.what()};
  }
  return {};
}

TEST(PtxWarps, DivergeInLoopsAndComeTogetherAgain) {
  // Each lane adds 1 to t in 64 bits, and the lanes then swap their sums with their neighbours.
  const Words sums = words_after(R"(
      mov.u64 %rd1, 0; mov.u32 %r2, %t;
    loop:
      setp.eq.u32 %p1, %r2, 0; @%p1 bra done;
      cvt.u64.u32 %rd2, %r2; add.u64 %rd1, %rd1, %rd2; sub.u32 %r2, %r2, 1; bra loop;
    done:
      cvt.u32.u64 %r3, %rd1; shfl.sync.bfly.b32 %r3, %r3, 1, 31, -1; st.u32 [%own], %r3;)",
                                 Words(40), {.block = {40}});
  EXPECT_EQ(sums, words_by(40, [](auto n) { return (n ^ 1) * ((n ^ 1) + 1) / 2; }));
}

TEST(PtxWarps, BranchByIndexAndCallFunctions) {
  Words words(32);
  ptx::Module(kernel_of(R"(
      and.b32 %r2, %t, 1;
      cases: .branchtargets even, odd;
      brx.idx %r2, cases;
    even:
      { .param .b32 x; .param .b32 y; st.param.b32 [x], %t; call.uni (y), capped, (x); ld.param.b32 %r3, [y]; }
      bra done;
    odd:
      call (%r3), negated, (%t);
    done:
      st.u32 [%own], %r3;)",
                        "sm_90",
                        ".func (.param .b32 y) capped(.param .b32 x) { .reg .b32 %r<1>; .reg .pred p; "
                        "ld.param.b32 %r0, [x]; "
                        "st.param.b32 [y], 9; setp.gt.u32 p, %r0, 9; @p ret; st.param.b32 [y], %r0; ret; } "
                        ".func (.reg .b32 y) negated(.reg .b32 x) { neg.s32 y, x; }"))
      .launch("k", {.block = {32}}, {words});
  EXPECT_EQ(words, words_by(32, [](auto n) { return n % 2 == 1 ? 0 - n : std::min(n, 9U); }));
}

TEST(PtxWarps, VoteMatchAndReduceWithinTheirMembers) {
  const std::string halves =
      "setp.lt.u32 %p1, %t, 16; selp.b32 %r9, 0xFFFF, 0xFFFF0000, %p1; setp.lt.u32 %p2, %t, 20;";
  const auto run = [&](const std::string& body) {
    return words_after(halves + body + "st.u32 [%own], %r2;", Words(32));
  };
  const auto by_half = [](std::uint32_t low, std::uint32_t high) {
    return words_by(32, [=](auto n) { return n < 16 ? low : high; });
  };
  EXPECT_EQ(run("vote.sync.ballot.b32 %r2, !%p2, %r9;"), by_half(0, 0xFFF00000));
  EXPECT_EQ(run("vote.ballot.sync.b32 %r2, !%p2, %r9;"), by_half(0, 0xFFF00000));
  EXPECT_EQ(run("vote.sync.all.pred %p3, %p2, %r9; selp.u32 %r2, 1, 0, %p3;"), by_half(1, 0));
  EXPECT_EQ(run("redux.sync.add.u32 %r2, %t, %r9;"), by_half(120, 376));
  EXPECT_EQ(run("sub.s32 %r3, 20, %t; redux.sync.min.s32 %r2, %r3, %r9;"), by_half(5, -11U));
  EXPECT_EQ(run("elect.sync %r2|%p3, %r9;"), by_half(0, 16));
  EXPECT_EQ(run("shr.u32 %r3, %t, 2; match.any.sync.b32 %r2, %r3, -1;"),
            words_by(32, [](auto n) { return 15U << (n & 28); }));
  EXPECT_EQ(run("shfl.sync.up.b32 %r2, %t, 2, 0x1800, -1;"),
            words_by(32, [](auto n) { return n % 8 < 2 ? n : n - 2; }));
  EXPECT_EQ(run("shfl.sync.idx.b32 %r2, %t, 3, 0x181F, -1;"),
            words_by(32, [](auto n) { return (n & 24) + 3; }));
}

TEST(PtxMemory, ExtendsNarrowLoadsAndPacksParts) {
  EXPECT_EQ(words_after(R"(
      .local .align 8 .b8 stack[8];
      ld.global.v2.s8 {%h1, %r2}, [%own]; ld.global.s16 %rd1, [%own + 2];
      cvta.local.u64 %rd2, stack; st.u64 [%rd2], %rd1; ld.local.v2.b32 {_, %r3}, [stack];
      mov.b32 {%h2, %h3}, %r2; mov.b32 %r4, {%h1, %h2};
      st.global.v2.b32 [%own], {%r4, %r3};)",
                        {0x80008102, 0}, {}),
            (Words{0xFF810002, 0xFFFFFFFF}));
}

TEST(PtxMemory, LetsAParametersAddressPassThrough32Bits) {
  const std::string body =
      "mov.b32 %r0, data; cvt.u64.u32 %rd0, %r0; cvta.param.u64 %rd0, %rd0; ld.u64 %rd1, [%rd0];"
      "st.global.u32 [%rd1], 7;";
  EXPECT_EQ(words_after(body, {0}, {}), Words{7});
}

const std::string ptx_reversal_head = R"(
    mov.u32 %r2, smem; mad.lo.u32 %r3, %t, 4, %r2; st.shared.u32 [%r3], %t;
    xor.b32 %r4, %t, 63; mad.lo.u32 %r4, %r4, 4, %r2;
)";
const std::string ptx_reversal_tail = "ld.shared.u32 %r5, [%r4]; st.u32 [%own], %r5;";

TEST(PtxBarriers, OrderSharedMemoryAndCountVotes) {
  for (const char* barrier :
       {"bar.sync 0;", "barrier.sync 1, 64;",
        "setp.lt.u32 %p1, %t, 5; @%p1 bra a; barrier.sync 0; bra b; a: barrier.sync 0; b:"})
    EXPECT_EQ(words_after(ptx_reversal_head + barrier + ptx_reversal_tail, Words(64), {.block = {64}}),
              words_by(64, [](auto n) { return 63 - n; }));
  EXPECT_EQ(words_after("setp.ge.u32 %p2, %t, 70; @%p2 exit; setp.lt.u32 %p1, %t, 40; bar.red.popc.u32 %r2, "
                        "0, !%p1; st.u32 [%own], %r2;",
                        Words(70), {.block = {128}}),
            Words(70, 30));
}

TEST(PtxRaces, AreFoundInEachOrderAndNameBothLines) {
  const auto [kind, text] = fault_of(ptx_reversal_head + ptx_reversal_tail, {.block = {64}});
  EXPECT_EQ(kind, PtxFault::race);
  EXPECT_TRUE(mentions(text, {"line 21 of", "line 23 of", "thread (32, 0, 0)"}));
  const std::string read_back = ptx_reversal_head + "bar.sync 0;" + ptx_reversal_tail;
  EXPECT_EQ(fault_of(read_back + "st.shared.u32 [%r3], 1000;", {.block = {64}}).first, PtxFault::race);
  EXPECT_EQ(fault_of("st.shared.u32 [smem], %t;", {.block = {64}}).first, PtxFault::race);
  EXPECT_EQ(fault_of("st.shared.u32 [smem], %t;", {.block = {64}, .detects_races = false}).first,
            std::nullopt);
  // One warp arrives before it writes.
  EXPECT_EQ(fault_of("setp.lt.u32 %p1, %t, 32; @%p1 bra a; bar.sync 1, 64; ld.shared.u32 %r2, [smem]; exit;"
                     "a: bar.arrive 1, 64; st.shared.u32 [smem], 1;",
                     {.block = {64}})
                .first,
            PtxFault::race);
}

TEST(PtxRaces, NameTheVeryLoadOfEachWord) {
  // The first warp loads a tile in every width. The second loads it too, and then changes one byte.
  const std::string loads = R"(mov.u32 %r2, smem; and.b32 %r3, %t, 31; mad.lo.u32 %r2, %r3, 64, %r2;
      ld.shared.b32 %r4, [%r2];
      ld.shared.b32 %r4, [%r2 + 4];
      ld.shared.v2.b32 {%r4, %r5}, [%r2 + 8];
      ld.shared.v4.b32 {%r4, %r5, %r6, %r7}, [%r2 + 16];
      ld.shared.b32 %r4, [%r2 + 36];
      setp.lt.u32 %p1, %t, 32; @%p1 exit; ld.shared.v4.b32 {%r4, %r5, %r6, %r7}, [%r2];)";
  for (const int lane : {0, 31}) {
    for (int byte = 0; byte < 64; ++byte) {
      const int line = byte < 8 ? 21 + byte / 4 : byte < 16 ? 23 : byte < 32 ? 24 : byte / 4 == 9 ? 25 : 0;
      const std::string store = "st.shared.u8 [smem + " + std::to_string(64 * lane + byte) + "], 1;";
      const auto [kind, text] = fault_of(loads + store, {.block = {64}});
      EXPECT_EQ(kind == PtxFault::race, line != 0) << store;
      EXPECT_TRUE(line == 0 || mentions(text, {"b32 at line " + std::to_string(line)})) << text;
    }
  }
  // One byte among many words was written by another warp.
  for (const char* load : {"b32 %r4", "v2.b32 {%r4, %r5}", "v4.b32 {%r4, %r5, %r6, %r7}"}) {
    const std::string body =
        "setp.eq.u32 %p1, %t, 0; @%p1 st.shared.u8 [smem + 323], 1; setp.lt.u32 %p1, %t, 32; @%p1 exit;"
        "mov.u32 %r2, smem; mad.lo.u32 %r2, %t, 16, %r2; ld.shared." +
        std::string(load) + ", [%r2 - 512];";
    EXPECT_TRUE(
        mentions(fault_of(body, {.block = {64}}).second, {"reads the byte 323", "thread (52, 0, 0)"}));
  }
}

TEST(PtxRaces, LanesThatStoreDifferentValuesAtOneAddressAreReported) {
  const auto remarks_of = [](const std::string& value) {
    Words words(64);
    const std::string body = "and.b32 %r2, %t, 16; st.shared.u32 [smem], " + value + "; bar.sync 0;";
    return ptx::Module(kernel_of(body)).launch("k", {.block = {64}}, {words}).remarks;
  };
  EXPECT_TRUE(remarks_of("7").empty());
  const std::vector<ptx::Remark> remarks = remarks_of("%r2");
  ASSERT_EQ(remarks.size(), 1U);
  EXPECT_EQ(remarks[0].kind, ptx::Remark::Kind::may_differ);
}

TEST(PtxRaces, AreNotFoundInRightKernels) {
  for (const std::string& body : std::vector<std::string>{
           "st.shared.u32 [smem], 5; ld.shared.u32 %r2, [smem];",
           "mov.u32 %r2, smem; shr.u32 %r3, %t, 5; add.u32 %r2, %r2, %r3; st.shared.u8 [%r2], %r3;",
           "st.shared.u32 [smem], 0; bar.sync 0; red.shared.add.u32 [smem], 1; bar.sync 0; ld.shared.u32 "
           "%r2, [smem];",
           ptx_reversal_head +
               "mov.u32 %r6, 3000; again: bar.sync 0; ld.shared.u32 %r5, [%r4]; bar.sync 0; add.u32 %r5, "
               "%r5, 1;"
               "st.shared.u32 [%r3], %r5; sub.u32 %r6, %r6, 1; setp.ne.u32 %p1, %r6, 0; @%p1 bra again;"})
    EXPECT_EQ(fault_of(body, {.block = {64}}).second, "");
}

TEST(PtxFaults, NameTheAccessAndTheUsersLine) {
  for (const auto& [body, kind, words] : std::vector<std::tuple<std::string, PtxFault, std::string>>{
           {"st.u32 [%own + 4], 1;", PtxFault::address,
            "offset 128 of the argument 0, which has 128 bytes, in thread (31, 0, 0)"},
           {"ld.u32 %r2, [%own - 4];", PtxFault::address, "offset -4"},
           {"ld.u32 %r2, [0];", PtxFault::address, "no allocation"},
           {"ld.shared.u32 %r2, [smem + 4096];", PtxFault::address, "shared memory"},
           {".local .b32 x; ld.local.u32 %r2, [x + 4];", PtxFault::address, "local memory"},
           {"ld.param.u64 %rd1, [data + 8];", PtxFault::address, "parameters"},
           {"ld.v2.u32 {%r2, %r3}, [%data + 4];", PtxFault::alignment, "multiple of 8"},
           {"bar.sync 16;", PtxFault::misuse, "16"},
           {"trap;", PtxFault::trap, "trap"}}) {
    const auto [found, text] = fault_of(
        ".file 1 \"mine.cu\" .file 2 \"/usr/include/cuda_fp16.hpp\" .loc 1 7 3 "
        ".loc 2 90 1, function_name f, inlined_at 1 7 3 " +
            body,
        {.block = {32}}, 32);
    EXPECT_EQ(found, kind) << body;
    EXPECT_TRUE(mentions(text, {"mine.cu:7 (line 20 of the PTX)", words}));
  }
  const Words constant(32);
  EXPECT_TRUE(fails_with([&] { ptx::Module(kernel_of("st.u32 [%own], 1;")).launch("k", {}, {constant}); },
                         {"read-only"}));
}

TEST(PtxFaults, IncludeEveryKindOfDeadlock) {
  for (const char* body :
       {"setp.lt.u32 %p1, %t, 32; @%p1 bra a; bar.sync 1; exit; a: bar.sync 2;",
        "setp.lt.u32 %p1, %t, 5; @%p1 bra a; bar.sync 0; exit; a: vote.sync.any.pred %p1, %p1, -1;",
        "spin: ld.volatile.u32 %r2, [%data]; setp.eq.u32 %p1, %r2, 0; @%p1 bra spin;",
        "spin: bar.sync 0; ld.volatile.u32 %r2, [%data]; setp.eq.u32 %p1, %r2, 0; @%p1 bra spin;",
        "spin: bra spin;"}) {
    const auto [kind, text] = fault_of(body, {.grid = {3}, .block = {64}});
    EXPECT_EQ(kind, PtxFault::deadlock) << body;
    EXPECT_TRUE(mentions(text, {"line 20 of"}));
  }
}

TEST(PtxGrids, LetLanesAndBlocksWaitForEachOther) {
  const std::string lock = R"(
    spin: atom.cas.b32 %r2, [%data], 0, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra spin;
      ld.u32 %r3, [%data + 4]; add.u32 %r3, %r3, 1; st.u32 [%data + 4], %r3; atom.exch.b32 _, [%data], 0;)";
  EXPECT_EQ(words_after(lock, Words(2), {.grid = {3}, .block = {40}}), (Words{0, 120}));
  const std::string meeting = R"(
      red.add.u32 [%data], 1; mov.u32 %r4, %nctaid.x;
    spin: ld.acquire.gpu.u32 %r2, [%data]; setp.lt.u32 %p1, %r2, %r4; @%p1 bra spin;)";
  EXPECT_EQ(words_after(meeting, Words(1), {.grid = {100}})[0], 100U);
  // No card holds this many at once.
  EXPECT_EQ(fault_of(meeting, {.grid = {200}, .shared_bytes = 200'000, .detects_races = false}).first,
            PtxFault::deadlock);
}

TEST(PtxGrids, GiveTheSameOnAnyNumberOfThreads) {
  const std::string slow =
      "mov.u32 %r9, 300; idle: sub.u32 %r9, %r9, 1; setp.ne.u32 %p1, %r9, 0; @%p1 bra idle;";
  for (const char* body :
       {"ld.u32 %r2, [%own]; mad.lo.u32 %r2, %r2, 3, %r0; st.u32 [%own], %r2;",
        "ld.u32 %r2, [%own]; mad.lo.u32 %r2, %r2, 3, %r0; st.u32 [%own + 128], %r2;",
        "atom.add.u32 %r2, [%data + 8300], 1; st.u32 [%own], %r2;",
        "cvt.rn.f32.u32 %f1, %r0; rcp.rn.f32 %f1, %f1; min.f32 %f1, %f1, 1.0; red.add.f32 [%data], %f1;"}) {
    const Words before = words_by(2100, [](auto n) { return n; });
    const auto on = [&](int threads) {
      return words_after(slow + body, before,
                         {.grid = {64}, .block = {32}, .execution = {.threads = threads}});
    };
    EXPECT_NE(on(1), before);
    EXPECT_EQ(on(4), on(1)) << body;
  }
}

TEST(PtxGrids, ReportAtomicsWhoseOrderShows) {
  const auto remarks_on = [](const char* body) {
    Words words(32);
    return ptx::Module(kernel_of(body)).launch("k", {.block = {32}}, {words}).remarks;
  };
  EXPECT_EQ(remarks_on("red.add.f32 [%data], 1.0;").at(0).kind, ptx::Remark::Kind::may_differ);
  EXPECT_EQ(remarks_on("atom.add.u32 %r2, [%data], 1; st.u32 [%own], %r2;").size(), 1U);
  EXPECT_TRUE(remarks_on("atom.add.u32 %r2, [%data], 1; exit; red.add.f32 [%data], 1.0;").empty());
}

TEST(PtxGrids, StopWhenAskedTo) {
  const ptx::Launch launch{.execution = {.progress = [](double) { return false; }}};
  EXPECT_THROW(words_after("again: add.u64 %rd1, %rd1, 1; bra again;", {0}, launch), Cancelled);
}

TEST(PtxPrintf, PrintsBlockByBlock) {
  std::string format;
  for (const char c : std::string("%03d %.2f %llx%%\n")) format += std::to_string(c) + ", ";
  Words words(4);
  const ptx::Module module(kernel_of(
      R"(
      .local .align 8 .b8 values[24];
      st.local.u32 [values], %r0; st.local.f64 [values + 8], 1.5; st.local.u64 [values + 16], 0xA00000000;
      { .param .b64 a; .param .b64 b; .param .b32 c; cvta.global.u64 %rd1, text; cvta.local.u64 %rd2, values;
        st.param.b64 [a], %rd1; st.param.b64 [b], %rd2; call.uni (c), vprintf, (a, b); })",
      "sm_90",
      ".extern .func (.param .b32 n) vprintf(.param .b64 f, .param .b64 v); .global .b8 text[] = {" + format +
          "0};"));
  EXPECT_EQ(module.launch("k", {.grid = {2}}, {words}).output, "000 1.50 a00000000%\n001 1.50 a00000000%\n");
}

}  // namespace
}  // namespace tcnum::test
