// What the captures of python/tests/test_ptx_scalar.py cannot show: remarks, refusals and Blackwell's
// formats.
#include "helpers/assertions.hpp"
#include "ptx/kernel.hpp"
#include "tcnum/convert.hpp"

namespace tcnum::test {
namespace {

struct ScalarRun {
  Words words;
  std::vector<ptx::Remark> remarks;
};

/// A thread for each word, which `body` finds in %r2 and replaces with %r3.
ScalarRun run_on_words(const std::string& body, Words words, const std::string& target = "sm_90a") {
  const ptx::Module module(kernel_of("ld.u32 %r2, [%own]; " + body + " st.u32 [%own], %r3;", target));
  ptx::LaunchReport report =
      module.launch("k", {.block = {static_cast<std::uint32_t>(words.size())}}, {words});
  std::erase_if(report.remarks, [](const ptx::Remark& remark) { return remark.instruction.empty(); });
  return {words, report.remarks};
}

bool may_differ_on(const std::string& body, std::uint32_t word) {
  return std::ranges::count(run_on_words(body, {1, word}).remarks, ptx::Remark::Kind::may_differ,
                            &ptx::Remark::kind) > 0;
}

TEST(PtxScalar, ConvertsToTheNarrowestFormatsAsTheLibraryDoes) {
  Words singles;
  for (int sixteenths = -500; sixteenths < 500; ++sixteenths)
    singles.push_back(static_cast<std::uint32_t>(from_double(f32, sixteenths / 16.0)));
  for (const Format& format : {e2m1, e2m3, e3m2}) {
    const std::string pair = to_string(format) + "x2";
    const ScalarRun run =
        run_on_words(std::string(format == e2m1 ? ".reg .b8 two;" : ".reg .b16 two;") + " cvt.rn.satfinite." +
                         pair + ".f32 two, 0f3F800000, %r2; cvt.rn.f16x2." + pair + " %r3, two;",
                     singles, "sm_100a");
    Words expected;
    for (const Code single : singles) {
      const Code narrow = convert(f32, single, format, {.overflow = Overflow::saturate});
      expected.push_back(0x3C000000 | static_cast<std::uint32_t>(convert(format, narrow, f16)));
    }
    EXPECT_EQ(run.words, expected) << pair;
    ASSERT_FALSE(run.remarks.empty());
    EXPECT_EQ(run.remarks[0].kind, ptx::Remark::Kind::assumed);
  }
}

TEST(PtxScalar, RoundsScalesToPowersOfTwo) {
  // 0, the least subnormal, 1, 1.5, the largest number, infinity and a NaN.
  const Words singles{0, 1, 0x3F800000, 0x3FC00000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000};
  const auto scales = [&](const std::string& how) {
    return run_on_words("cvt." + how + ".ue8m0x2.f32 %h1, 0f00000000, %r2; cvt.u32.u16 %r3, %h1;", singles,
                        "sm_100a")
        .words;
  };
  EXPECT_EQ(scales("rz.satfinite"), (Words{0, 0, 127, 127, 254, 254, 255}));
  EXPECT_EQ(scales("rp.satfinite"), (Words{0, 0, 127, 128, 254, 254, 255}));
  EXPECT_EQ(scales("rp"), (Words{0, 0, 127, 128, 255, 255, 255}));
  EXPECT_EQ(run_on_words("cvt.u16.u32 %h1, %r2; cvt.rn.bf16x2.ue8m0x2 %r3, %h1;", {0x7F00, 0xFFFE}, "sm_100a")
                .words,
            (Words{0x3F800040, 0x7FFF7F00}));
}

TEST(PtxScalar, RoundsAwayWhereTheRandomBitsCarry) {
  // 1 and -1, with a quarter of the last place.
  const Words random{0xBFFFC000, 0xC000BFFF, 0x17FF1800};
  EXPECT_EQ(run_on_words("cvt.rs.bf16x2.f32 %r3, 0f3F804000, 0fBF804000, %r2;", random, "sm_100a").words,
            (Words{0x3F80BF81, 0x3F81BF80, 0x3F80BF80}));
  EXPECT_EQ(run_on_words("cvt.rs.f16x2.f32 %r3, 0f3F800800, 0fBF800800, %r2;", random, "sm_100a").words,
            (Words{0x3C01BC00, 0x3C00BC01, 0x3C00BC01}));
}

TEST(PtxScalar, ReportsWhatPtxasMaySpoil) {
  const std::string negation = "cvt.u16.u32 %h1, %r2; neg.s16 %h1, %h1; cvt.s32.s16 %r3, %h1;";
  EXPECT_TRUE(may_differ_on(negation, 0x8000));
  EXPECT_FALSE(may_differ_on(negation, 0x8001));
  const std::string sum =
      "mov.b64 %fd1, {0, %r2}; add.rn.f64 %fd1, %fd1, 0d7FF8000000000000; mov.b64 {%r4, %r3}, %fd1;";
  EXPECT_TRUE(may_differ_on(sum, 0xFFF80000));
  EXPECT_FALSE(may_differ_on(sum, 0x7FF80000));
  EXPECT_TRUE(may_differ_on("slct.b32.f32 %r3, 1, 2, %r2;", 0x7FC00000));
  EXPECT_FALSE(may_differ_on("slct.b32.f32 %r3, 1, 2, %r2;", 0x7F800000));
  EXPECT_TRUE(may_differ_on("setp.eq.u32 %p1, %r2, 1; @%p1 set.lt.f32.u32 %r3, %r2, 5;", 2));
  EXPECT_FALSE(may_differ_on("set.lt.f32.u32 %r3, %r2, 5;", 2));
  EXPECT_TRUE(may_differ_on("set.lt.f32.u32 %r3, %r2, 5; cvt.rzi.u32.f32 %r3, %r3;", 2));
  EXPECT_FALSE(may_differ_on("set.lt.f16x2.f16x2 %r3, %r2, %r2; mul.rn.f16x2 %r3, %r3, %r2;", 2));
  EXPECT_TRUE(may_differ_on("div.s32 %r3, %r2, %r2;", 2));
  EXPECT_FALSE(may_differ_on("div.s32 %r3, %r2, %t;", 2));
}

TEST(PtxScalar, LeavesTheRoundingOfLaterInstructionsAlone) {
  EXPECT_EQ(
      run_on_words("add.rp.f32 %r3, %r2, 0f00000001; add.rn.f32 %r3, %r3, 0f00000001;", {0x3F800000}).words,
      Words{0x3F800001});
}

TEST(PtxScalar, FlushesNoLargeDifference) {
  // 1.5 2^127 - 2^127, whose terms would both be the largest number if they were doubled.
  EXPECT_EQ(run_on_words("fma.rz.ftz.f32 %r3, %r2, 0f3F800000, 0fFF000000;", {0x7F400000}).words,
            Words{0x7E800000});
}

TEST(PtxScalar, RefusesFormsThatDoNotExist) {
  const auto refusal = [](const std::string& body) -> std::string {
    try {
      run_on_words(body, {0});
    } catch (const Error& error) {
      return error.what();
    }
    return "none";
  };
  for (const auto& [body, why] : std::vector<std::pair<std::string, std::string>>{
           {"mad.f32 %r3, %r2, %r2, %r2;", "mad.f32 needs a rounding"},
           {"fma.rz.bf16x2 %r3, %r2, %r2, %r2;", "fma.rz.bf16x2 rounds only to nearest"},
           {"add.f32x2 %rd1, %rd2, %rd2;", "add.f32x2 needs sm_100, but the GPU is sm_90"},
           {"mul.u32 %r3, %r2, %r2;", "mul.u32 needs .lo, .hi or .wide"},
           {"cvt.s32.f32 %r3, %r2;", "cvt.s32.f32 needs one of .rni, .rzi, .rmi and .rpi"},
           {"setp.ltu.s32 %p1, %r2, %r2;", "setp.ltu.s32 names no comparison that its type has"},
           {"add.sat.u32 %r3, %r2, %r2;", "add.sat.u32 is not supported with .sat"}}) {
    EXPECT_EQ(refusal(body), "line 20 of the PTX: " + why);
  }
}

}  // namespace
}  // namespace tcnum::test
