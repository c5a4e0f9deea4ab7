#include "tcnum/fit.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "helpers/assertions.hpp"
#include "helpers/units.hpp"
#include "infer/fit/observations.hpp"
#include "tcnum/generate.hpp"
#include "tcnum/tcnum.hpp"
#include "tcnum/vector_file.hpp"

namespace tcnum::test {
namespace {

using FitWords = std::vector<std::string>;

FitWords open_values(const Fit& found, std::string_view field, std::string_view along_with = {}) {
  for (const Freedom& freedom : found.open) {
    if (freedom.field == field && freedom.along_with == along_with) return freedom.values;
  }
  return {};
}

Fit fit_to(const Unit& unit, const Recipe& recipe) {
  const Cases cases = generate(unit, recipe);
  const Matrix d = matmul(unit, cases.operands());
  Fit found = fit(cases.operands(), d);
  EXPECT_TRUE(!found.unit || matmul(*found.unit, cases.operands()) == d);
  return found;
}

Fit fit_to_capture(const std::string& instruction) {
  const VectorFile file = read_vector_file(TCNUM_DATA_DIR "/h100/" + instruction + ".safetensors");
  Fit found = fit(file.operands(), file.d);
  EXPECT_TRUE(!found.unit || verify(file, *found.unit).mismatches == 0);
  return found;
}

TEST(Fit, PinsEveryParameterOfHopper) {
  const Unit hopper = find_instruction("H100", bf16);
  const Fit found = fit_to(hopper, {});
  EXPECT_EQ(found.unit, hopper);
  EXPECT_EQ(found.open, std::vector<Freedom>{});
  EXPECT_EQ(found.outputs, 14 * 16 * 8 * 8);
}

TEST(Fit, RecoversHopperFromItsCaptures) {
  const std::string name = "mma.m16n8k16.f32.bf16.bf16.f32";
  const Fit found = fit_to_capture(name);
  EXPECT_EQ(found.unit, Unit(find_instruction("H100", {.name = name})));
  // One instruction cannot show that a block ends with it.
  EXPECT_EQ(open_values(found, "block_size"), FitWords{"16..128"});

  const Fit fp8 = fit_to_capture("wgmma.sp.m64n8k64.f32.e5m2.e5m2");
  ASSERT_TRUE(fp8.unit);
  EXPECT_EQ(fp8.unit->sparsity, Sparsity::two_of_four);
  EXPECT_EQ(std::get<Fused>(fp8.unit->model.summation).alignment_bits, 13);
  EXPECT_EQ(fp8.unit->model.accumulation.rounded_to, Format::ieee(8, 13));
}

TEST(Fit, SaysWhenAlignmentAndFloorCanOnlyMoveTogether) {
  // A 16-bit result hides the last bits of alignment, except in the ties that are blanked here.
  const Unit hopper = find_instruction("H100", {.a = f16, .accumulator = f16});
  Cases cases = generate(hopper, {.families = {InputFamily::narrow, InputFamily::ties}, .k = 16});
  const Matrix whole = matmul(hopper, cases.operands());
  for_each_position(whole.shape(), [&](const Position& at) {
    if (at.batch < 16 || std::abs(whole.value(at)) < 0x1p-14) return;
    for (Index k = 0; k < 16; ++k) cases.a.set_code({at.batch, at.row, k}, 0);
  });
  const Fit found = fit(cases.operands(), matmul(hopper, cases.operands()));
  ASSERT_TRUE(found.unit);
  const Fused& fused = std::get<Fused>(found.unit->model.summation);
  EXPECT_EQ(fused.exponent_floor, fused.alignment_bits - 46);
  const FitWords range = open_values(found, "summation.alignment_bits", "summation.exponent_floor");
  ASSERT_EQ(range.size(), 1U);
  EXPECT_LE(std::stoi(range[0]), 25);
  EXPECT_GE(std::stoi(range[0].substr(range[0].find("..") + 2)), 25);
}

TEST(Fit, SaysWhenAnotherAlignmentRoundingWouldDo) {
  const Fit found = fit_to_capture("wgmma.m64n8k16.f16.f16.f16");
  ASSERT_TRUE(found.unit);
  EXPECT_EQ(std::get<Fused>(found.unit->model.summation).alignment_rounding, Rounding::rz);
  const FitWords roundings = open_values(found, "summation.alignment_rounding", "summation.alignment_bits");
  EXPECT_EQ(std::count(roundings.begin(), roundings.end(), "rne"), 1) << found;
}

TEST(Fit, GentleInputsLeaveTheCornersOpen) {
  const Fit found =
      fit_to(find_instruction("A100", bf16), {.families = {InputFamily::narrow, InputFamily::wide}});
  ASSERT_TRUE(found.unit);
  EXPECT_EQ(found.unit->model.block_size, 8);
  EXPECT_EQ(open_values(found, "block_size"), FitWords{});
  EXPECT_EQ(open_values(found, "summation.exponent_floor").at(0), "none");
  EXPECT_EQ(open_values(found, "accumulation.result_subnormals"),
            (FitWords{"keep", "flush", "flush_positive"}));
  EXPECT_EQ(open_values(found, "nans.invalid"), FitWords{"any"});
}

TEST(Fit, EachValueCalledOpenFitsAndTheNextDoesNot) {
  const Unit truth = find_instruction("L40S", {.a = e5m2, .accumulator = f16});
  const Cases cases = generate(truth, {.cases = 3, .k = 16});
  const Matrix d = matmul(truth, cases.operands());
  const Fit found = fit(cases.operands(), d);
  ASSERT_TRUE(found.unit);
  const auto fits_with = [&](const std::string& field, const std::string& value) {
    Unit other = *found.unit;
    set_field(other, field, value);
    other.k = other.model.block_size;
    return matmul(other, cases.operands()) == d;
  };
  int ends = 0;
  for (const auto& [field, values, along_with] : found.open) {
    for (const std::string& value : along_with.empty() ? values : FitWords{}) {
      const std::size_t dots = value.find("..");
      if (dots == std::string::npos) {
        EXPECT_TRUE(value == "any" || fits_with(field, value)) << field << " " << value;
        continue;
      }
      const bool from_below = dots > 0;
      const int end = std::stoi(from_below ? value : value.substr(2));
      EXPECT_TRUE(fits_with(field, std::to_string(end))) << field;
      EXPECT_FALSE(fits_with(field, std::to_string(end + (from_below ? -1 : 1)))) << field;
      ++ends;
    }
  }
  EXPECT_GE(ends, 2);
}

TEST(Fit, TakesSparseAndBlockScaledUnits) {
  const Query queries[] = {
      {.a = tf32, .sparse = true}, {.a = bf16, .sparse = true}, {.a = e4m3, .scale = ue8m0}};
  for (const Query& query : queries) {
    const Unit truth = find_instruction("sm_120", query);
    const Fit found = fit_to(truth, {.k = 2 * Index{truth.k}});
    ASSERT_TRUE(found.unit) << truth;
    EXPECT_EQ(found.unit->sparsity, truth.sparsity);
    EXPECT_EQ(found.unit->model.scaling, truth.model.scaling);
    EXPECT_EQ(found.unit->model.block_size, truth.model.block_size);
    EXPECT_EQ(found.unit->model.summation, truth.model.summation);
  }
}

TEST(Fit, RefusesUnitsThatAreNotFused) {
  for (const char* gpu : {"MI250", "MI300X", "W7900", "virgo-gemmini"}) {
    const Fit found = fit_to(find_instruction(gpu, f16), {.cases = 4, .k = 32});
    EXPECT_FALSE(found.unit) << gpu;
    EXPECT_EQ(to_string(found).find("No fused model fits"), 0U);
  }
  EXPECT_FALSE(fit_to_capture("mma.m16n8k16.f16.e5m2.e5m2.f16").unit);
}

TEST(Fit, OneWrongBitMeansNoFit) {
  const Unit unit = find_instruction("V100", f16);
  const Cases cases = generate(unit, {.cases = 4, .k = 8});
  Matrix d = matmul(unit, cases.operands());
  const Position spoiled{2, 3, 5};
  d.set_code(spoiled, d.code(spoiled) ^ 0x1000);
  const Fit found = fit(cases.operands(), d);
  EXPECT_FALSE(found.unit);
  ASSERT_TRUE(found.nearest);
  const Matrix nearest = matmul(*found.nearest, cases.operands());
  Index differing = 0;
  for_each_position(d.shape(),
                    [&](const Position& at) { differing += d.code(at) != nearest.code(at) ? 1 : 0; });
  EXPECT_EQ(found.mismatches, differing);
  EXPECT_EQ(found.mismatches, 1);
  EXPECT_EQ(found.first_mismatch, spoiled);
}

TEST(Fit, NamesWhatIsWrongWithItsArguments) {
  const Matrix a(f16, {1, 2, 4});
  const Matrix b(f16, {1, 4, 3});
  const Matrix d(f32, {1, 2, 3});
  EXPECT_TRUE(fails_with([&] { fit({a, b}, Matrix(f32, {1, 3, 2})); }, {"3x2", "2x3"}));
  EXPECT_TRUE(fails_with([&] { fit({a, a}, d); }, {"columns must equal"}));
  EXPECT_TRUE(fails_with([&] { fit({Matrix(s8, a.shape()), b}, d); }, {"A is in s8", "floating-point"}));
  EXPECT_TRUE(fails_with([&] { fit({.a = a, .b = b, .bias = d}, d); }, {"bias"}));
  EXPECT_TRUE(fails_with(
      [&] {
        fit({Matrix(f16, {1, 2, 0}), Matrix(f16, {1, 0, 3})}, d);
      },
      {"nothing to fit"}));
}

TEST(Fit, PassingOverZerosChangesNoResult) {
  for (int i = 0; i < cases(150); ++i) {
    Random random("passing over zeros", i);
    Unit unit = random_unit(random, Fused{});
    unit.model.accumulation.addend_format = unit.model.accumulation.result_format = std::nullopt;
    // Random scale blocks and sparse patterns need not be those that fit infers from the shapes.
    if (unit.model.scaling || (unit.is_sparse() && (unit.sparse_group() != 4 || unit.model.a.bytes() >= 4)))
      continue;
    const Cases inputs = generate(
        unit, {.cases = 2, .m = 2, .n = 2, .k = 4 * Index{random.between(1, 24)}, .seed = random.bits()});
    const Matrix d = matmul(unit, inputs.operands(), {}, {.backend = Backend::reference, .threads = 1});
    const detail::fitting::Observations data(inputs.operands(), d);
    detail::fitting::Probe probe;
    for (Index n = 0; n < data.size(); ++n) {
      data.load(n, probe);
      ASSERT_TRUE(data.reproduces(unit, probe)) << unit << " at " << data.position(n);
    }
  }
}

}  // namespace
}  // namespace tcnum::test
