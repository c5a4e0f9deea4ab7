// Each expected choice was read from the machine code of ptxas 13.0.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>

#include "helpers/assertions.hpp"
#include "ptx/kernel.hpp"

namespace tcnum::test {
namespace {

struct Chosen {
  std::uint32_t bits = 0;
  bool is_reported = false;
};

/// What the body leaves in %f0. It finds `a` in %f1 and %f2, `c` in %f3, 3 in %r1 and true in %p1, none of
/// which ptxas can know.
Chosen chosen(const std::string& body, float a, float c, const ptx::Target& target = {},
              const std::string& name = "sm_90") {
  Words words{
      0, std::bit_cast<std::uint32_t>(a), std::bit_cast<std::uint32_t>(a), std::bit_cast<std::uint32_t>(c), 3,
      0};
  const std::string loads = R"(
    ld.global.f32 %f1, [%own+4]; ld.global.f32 %f2, [%own+8]; ld.global.f32 %f3, [%own+12];
    ld.global.u32 %r1, [%own+16]; setp.gt.s32 %p1, %r1, 0;)";
  const ptx::Module module(kernel_of(loads + body + "st.global.f32 [%own], %f0;", name), target);
  const ptx::LaunchReport report = module.launch("k", {}, {words});
  return {words[0],
          std::ranges::count(report.remarks, ptx::Remark::Kind::may_differ, &ptx::Remark::kind) > 0};
}

std::uint32_t f32_bits(float value) { return std::bit_cast<std::uint32_t>(value); }

// Its square less 1 is one of these two.
constexpr float near_one = 1 + 0x1p-12F;
constexpr float if_fused = 0x1p-11F + 0x1p-24F;
constexpr float if_rounded = 0x1p-11F;

const std::string product_of_two = "mul.f32 %f4, %f1, %f2;";
const std::string product_by_number = "mul.f32 %f4, %f1, 0f3F800800;";
const std::string sum_of_product = "add.f32 %f0, %f4, %f3;";
const std::string guarded_store = "@%p1 st.global.f32 [%own+20], %f1;";

void expect_sure(const std::string& body, float expected, const ptx::Target& target = {},
                 const std::string& name = "sm_90") {
  const Chosen got = chosen(body, near_one, -1, target, name);
  EXPECT_EQ(got.bits, f32_bits(expected)) << body;
  EXPECT_FALSE(got.is_reported) << body;
}

TEST(Fusion, ReachesThroughWhatLeavesNoBranch) {
  for (const std::string between : {
           "",
           "bar.sync 0;",
           "mov.f32 %f1, 0f00000000; mov.f32 %f2, %f3;",
           "neg.f32 %f5, %f4; neg.f32 %f4, %f5;",
           "mul.f32 %f4, %f4, 0f3F800000;",
           "mov.b64 %rd1, {%f4, %f3}; mov.b64 {%f4, %f5}, %rd1;",
           "mov.pred %p2, -1; selp.f32 %f4, %f4, %f3, %p2;",
           "mov.pred %p2, 0; @%p2 st.global.f32 [%own+20], %f4;",
           "@%p1 add.s32 %r1, %r1, 1; st.global.u32 [%own+20], %r1;",
           "bra next; next:",
           "max.f32 %f5, %f4, %f3;",
           "add.f32 %f5, %f4, %f1; st.global.f32 [%own+20], %f5;",
       }) {
    expect_sure(product_of_two + between + sum_of_product, if_fused);
  }
}

TEST(Fusion, StopsAtBranchesAndOtherReaders) {
  for (const std::string between : {
           guarded_store.c_str(),
           "@!%p1 ret;",
           "st.global.f32 [%own+20], %f4;",
           "abs.f32 %f4, %f4;",
           "selp.f32 %f4, %f4, %f3, %p1;",
           "div.rn.f32 %f5, %f1, %f3; st.global.f32 [%own+20], %f5;",
           "add.rn.f32 %f5, %f4, %f1; st.global.f32 [%own+20], %f5;",
       }) {
    expect_sure(product_of_two + between + sum_of_product, if_rounded);
  }
}

TEST(Fusion, NeedsModifiersThatAgree) {
  expect_sure("mul.rn.f32 %f4, %f1, %f2;" + sum_of_product, if_rounded);
  expect_sure("mul.ftz.f32 %f4, %f1, %f2;" + sum_of_product, if_rounded);
  expect_sure("mul.ftz.f32 %f4, %f1, %f2; add.ftz.sat.f32 %f0, %f4, %f3;", if_fused);
  expect_sure(product_of_two + sum_of_product, if_rounded, {.fuses = false});
}

TEST(Fusion, CrossesBranchesIfAFactorIsANumber) {
  expect_sure(product_by_number + guarded_store + sum_of_product, if_fused);
  expect_sure(
      product_by_number + "again:" + sum_of_product +
          "sub.s32 %r1, %r1, 1; setp.gt.s32 %p2, %r1, 0; st.global.f32 [%own+20], %f0; @%p2 bra again;",
      if_fused);
}

TEST(Fusion, KeepsTheSignsAndTheGuardOfADifference) {
  expect_sure(product_of_two + "sub.f32 %f0, %f4, 1.0;", if_fused);
  expect_sure(product_of_two + "sub.f32 %f0, 1.0, %f4;", -if_fused);
  expect_sure(product_of_two + "neg.f32 %f4, %f4; sub.f32 %f0, %f3, %f4;", if_fused);
  expect_sure(product_of_two + "mov.f32 %f0, %f3; @!%p1 add.f32 %f0, %f4, %f3;", -1);
}

TEST(Fusion, TakesTheProductWithFewerReadersOrElseTheFirst) {
  const std::string difference = product_of_two + "mul.f32 %f5, %f2, %f1; sub.f32 %f0, %f4, %f5;";
  expect_sure(difference, 0x1p-24F);
  expect_sure(difference + "add.f32 %f6, %f4, %f3; st.global.f32 [%own+20], %f6;", -0x1p-24F);
}

TEST(Fusion, TreatsPairsOfF32AsTheTargetDoes) {
  const std::string scalar_sum =
      "mov.b64 %rd1, {%f1, %f2}; mul.f32x2 %rd2, %rd1, %rd1; mov.b64 {%f4, %f5}, %rd2;" + sum_of_product;
  expect_sure(scalar_sum, if_rounded, {}, "sm_100");
  expect_sure(scalar_sum, if_fused, {}, "sm_120");
  // Whether these fuse depends on the version of ptxas.
  const std::string rounded = R"(mov.b64 %rd1, {%f1, %f2}; mov.b64 %rd3, {%f3, %f3};
    mul.rn.f32x2 %rd2, %rd1, %rd1; add.rn.f32x2 %rd2, %rd2, %rd3; mov.b64 {%f0, %f5}, %rd2;)";
  for (const char* name : {"sm_100", "sm_120"})
    EXPECT_TRUE(chosen(rounded, near_one, -1, {}, name).is_reported);
}

TEST(Fusion, ReportsWhatDependsOnOtherOptimisations) {
  const std::string repeat = "add.s32 %r2, %r2, 1; setp.lt.s32 %p2, %r2, %r1; @%p2 bra again;";
  const std::string carried = "add.f32 %f0, %f1, %f3; mul.f32 %f1, %f0, %f2;" + repeat;
  for (const std::string& body : {
           "mov.b32 %r2, 0; again:" + carried,
           product_of_two + "and.b32 %r2, %r1, 127; setp.lt.u32 %p2, %r2, 128; selp.f32 %f4, %f4, %f3, %p2;" +
               sum_of_product,
           product_of_two + ".local .f32 spill; st.local.f32 [spill], %f4; ld.local.f32 %f4, [spill];" +
               sum_of_product,
           std::string("max.f32 %f4, 0f40400000, 0f40A00000; div.full.f32 %f0, %f1, %f4;"),
           std::string("rcp.approx.ftz.f32 %f4, %f1; rcp.approx.ftz.f32 %f0, %f4;"),
       }) {
    EXPECT_TRUE(chosen(body, near_one, -1).is_reported) << body;
  }
  EXPECT_FALSE(chosen("mov.b32 %r2, 0; again: .pragma \"nounroll\";" + carried, near_one, -1).is_reported);
}

TEST(Fusion, DividesByANumberThroughItsRoundedReciprocal) {
  EXPECT_EQ(chosen("div.full.f32 %f0, %f1, 0f437F0000;", 255, 0).bits, f32_bits(1));
  EXPECT_EQ(chosen("mov.b32 %r2, 255; cvt.rn.f32.s32 %f4, %r2; div.approx.f32 %f0, %f1, %f4;", 255, 0).bits,
            f32_bits(1));
  EXPECT_EQ(chosen("div.full.f32 %f0, %f1, %f2;", 255, 0).bits, f32_bits(0.99999994F));
  EXPECT_EQ(chosen("div.full.f32 %f0, %f1, 0f7F000000;", 0x1p127F, 0).bits, f32_bits(1));
  EXPECT_EQ(chosen("div.approx.f32 %f0, %f1, 0f7F000000;", 0x1p127F, 0).bits, 0U);
}

TEST(Fusion, RoundsAnApproximationOfANumberCorrectly) {
  EXPECT_EQ(chosen("lg2.approx.ftz.f32 %f0, 0f3E99999A;", 0, 0).bits, 0xBFDE54E3);
  EXPECT_EQ(chosen("sin.approx.ftz.f32 %f0, 0f3E99999A;", 0, 0).bits, 0x3E974E6DU);
  EXPECT_EQ(chosen("sin.approx.f32 %f4, 0f410B462B; rcp.approx.f32 %f0, %f4;", 0, 0).bits,
            f32_bits(1.5163111686706543F));
  EXPECT_EQ(chosen("cos.approx.ftz.f32 %f0, 0f3E99999A;", 0, 0).bits, 0x3F7490EFU);
}

TEST(Fusion, ScalesAProductBeforeItRounds) {
  EXPECT_EQ(chosen(product_of_two + "mul.f32 %f0, %f4, 0.5;", 0x1p64F, 0).bits, f32_bits(0x1p127F));
  EXPECT_EQ(chosen(product_of_two + "mul.f32 %f0, %f4, 0.0625;", 0x1p64F, 0).bits, 0x7F800000U);
}

TEST(Fusion, TakesAConstantAsItsInstructionDoes) {
  expect_sure(product_by_number + "mul.f32 %f5, %f2, %f3; selp.f32 %f4, %f4, %f5, 1;" + sum_of_product,
              if_fused);
  expect_sure(product_of_two + "mul.f32 %f5, %f2, %f3; @!1 mov.f32 %f4, %f5;" + sum_of_product, if_fused);
  EXPECT_EQ(chosen("mov.b32 %r2, 4.0; div.full.f32 %f0, %f1, %r2;", 12, 0).bits, f32_bits(3));
}

TEST(Fusion, ReportsANanThatAChangeOfSignMayKeep) {
  const float nan = std::bit_cast<float>(0x7FC00123);
  for (const char* body :
       {"neg.f32 %f4, %f1; neg.f32 %f0, %f4;", "abs.f32 %f4, %f1; selp.f32 %f0, %f4, %f3, %p1;"}) {
    EXPECT_TRUE(chosen(body, nan, 1).is_reported) << body;
    EXPECT_FALSE(chosen(body, 2, nan).is_reported) << body;
    EXPECT_FALSE(chosen(body + std::string("add.f32 %f0, %f0, %f3;"), nan, 1).is_reported) << body;
  }
  EXPECT_FALSE(chosen("neg.f32 %f0, %f1;", nan, 1).is_reported);
}

TEST(Fusion, RefusesBranchesThatWouldTakeTooLong) {
  const auto nested_loops = [](int count) {
    std::string body;
    for (int n = 0; n < count; ++n) body += "a" + std::to_string(n) + ":";
    for (int n = count; n-- > 0;) body += "@!%p1 bra a" + std::to_string(n) + ";";
    return body;
  };
  // So many registers meet at one label, by as many ways.
  const auto wide_merge = [](int count) {
    std::string set, ways, read;
    for (int n = 0; n < count; ++n) {
      set += "mov.b32 x" + std::to_string(n) + ", %t;";
      ways += "@%p1 bra a;";
      read += "mov.b32 %r2, x" + std::to_string(n) + ";";
    }
    return ".reg .b32 x<5000>;" + set + ways + set + "a:" + read;
  };
  for (const auto& body_of : {+nested_loops, +wide_merge}) {
    expect_sure(body_of(100) + product_of_two + sum_of_product, if_fused);
    EXPECT_TRUE(fails_with([&] { chosen(body_of(4200), 0, 0); }, {"too tangled", "16777216"}));
  }
}

TEST(Fusion, HandlesALongKernelOfManyBranches) {
  std::string body = "mov.f32 %f0, 0f00000000;";
  for (int i = 0; i < 2048; ++i) {
    const std::string label = "skip" + std::to_string(i);
    body += "@!%p1 bra " + label + ";" + product_of_two + "add.f32 %f5, %f4, %f3; max.f32 %f0, %f0, %f5;" +
            label + ": @!%p1 ret;\n";
  }
  expect_sure(body, if_fused);
}

}  // namespace
}  // namespace tcnum::test
