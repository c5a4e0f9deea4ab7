// A multiword scheme with the rest of a schedule, and with all that takes one.
#include <cmath>

#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "tcnum/accuracy.hpp"
#include "tcnum/bound.hpp"
#include "tcnum/catalog.hpp"
#include "tcnum/check.hpp"
#include "tcnum/identify.hpp"
#include "tcnum/multiword.hpp"
#include "tcnum/request.hpp"
#include "tcnum/trace.hpp"

namespace tcnum::test {
namespace {

using enum MultiwordScheme;

struct WordDesign {
  Unit unit;
  Schedule schedule;

  Format operands() const { return apparent_unit(unit, schedule).model.accumulation.format; }
};

std::vector<WordDesign> word_designs() {
  const auto on = [](const char* gpu, const Format& format, MultiwordScheme scheme, int words = 0) {
    return WordDesign{find_instruction(gpu, format), {.multiword = scheme, .words = words}};
  };
  return {on("A100", tf32, cutlass_3xtf32),
          on("H100", tf32, triton_tf32x3),
          on("A100", f16, ootomo_yokota),
          on("H100", tf32, ootomo_yokota),
          on("B200", bf16, bf16x9),
          on("MI250", bf16, bf16x9),
          on("H100", s8, ozaki1),
          on("H100", e4m3, ozaki1, 8),
          on("H100", s8, ozaki2),
          on("V100", f16, ozaki2, 9),
          on("V100", f16, inside),
          on("MI300X", bf16, separate, 3),
          on("H100", f16, outside),
          on("H100", s8, inside, 5),
          on("H100", s8, ozaki2_accurate),
          on("A100", bf16, ozaki2_accurate, 6),
          {find_instruction("H100", s8), {.multiword = cublas_fp64, .mantissa_bits = 55}},
          {find_instruction("A100", f16), {.multiword = cublas_fp64, .mantissa_bits = 39}}};
}

#define TRACE_DESIGN SCOPED_TRACE(to_string(unit.model.a) + " " + to_string(schedule))

TEST(MultiwordSchedule, SplitsAndTheEpilogueApplyAsOnAnyUnit) {
  Random random("MultiwordSplits");
  for (const WordDesign& design : word_designs()) {
    auto [unit, schedule] = design;
    TRACE_DESIGN;
    const Format wide = design.operands();
    const Matrix a = random_matrix(random, wide, {1, 3, 100});
    const Matrix b = random_matrix(random, wide, {1, 100, 4});
    const Matrix c = random_matrix(random, wide, {1, 3, 4});
    const auto part = [&](Index first, Index count) {
      return matmul(
          design.unit,
          {a.view().slice({0, 0, first}, {1, 3, count}), b.view().slice({0, first, 0}, {1, count, 4})},
          design.schedule);
    };
    const Matrix first = part(0, 64);
    const Matrix second = part(64, 36);
    Matrix expected(wide, c.shape());
    for_each_position(c.shape(), [&](const Position& at) {
      const double sum = to_double(wide, from_double(wide, first.value(at) + second.value(at)));
      expected.set_code(at, from_double(wide, 2 * sum - c.value(at)));
    });
    std::tie(schedule.split_k_size, schedule.alpha, schedule.beta) = std::tuple(64, 2, -1);
    EXPECT_TRUE(same_bits(expected, matmul(unit, {a, b, c}, schedule)));
  }
}

TEST(MultiwordSchedule, NoBitDependsOnTheExecutionOrOnOtherRows) {
  Random random("MultiwordExecution");
  for (auto [unit, schedule] : word_designs()) {
    TRACE_DESIGN;
    schedule.convert = Rounding::stochastic;
    schedule.seed = 5;
    const Matrix a = random_matrix(random, f64, {1, 270, 20}, -8, 8);
    const Matrix b = random_matrix(random, f64, {1, 20, 70}, -8, 8);
    const Matrix whole = matmul(unit, {a, b}, schedule, {.threads = 3});
    if (schedule.multiword == ozaki2_accurate) {
      EXPECT_TRUE(same_bits(whole, matmul(unit, {a, b}, schedule, {Backend::reference, 1})));
      continue;
    }
    std::tie(schedule.row_offset, schedule.column_offset) = std::pair(200, 60);
    EXPECT_TRUE(same_bits(
        whole.view().slice({0, 200, 60}, {1, 3, 4}),
        matmul(unit, {a.view().slice({0, 200, 0}, {1, 3, 20}), b.view().slice({0, 0, 60}, {1, 20, 4})},
               schedule, {Backend::reference})));
  }
}

TEST(MultiwordBound, HoldsOnEveryFamilyOfValues) {
  Random random("MultiwordBound");
  for (auto [unit, schedule] : word_designs()) {
    TRACE_DESIGN;
    const Format wide = apparent_unit(unit, schedule).model.accumulation.format;
    Index bounded = 0;
    for (const Values values : families_in_turn(random, 2)) {
      // Values for the words' format reach its own limits.
      const Unit source = random.one_in(2) || unit.model.a.is_integer()
                              ? fma_chain(wide, wide)
                              : fma_chain(Format::ieee(unit.model.a.exponent_bits, 23));
      const Case given = random_case(random, source, values, {1, 4, 4}, random.pick({1, 2, 17, 70}));
      schedule.promote_every = random.pick({0, 32});
      const Matrix d = matmul(unit, given.operands(), schedule);
      const Matrix bounds = error_bounds(unit, given.operands(), schedule);
      for_each_position(d.shape(), [&](const Position& at) {
        if (std::isinf(bounds.value(at))) return;
        ++bounded;
        const Shape one{1, 1, 1};
        const Index k = given.a.shape().columns;
        const Operands output{given.a.view().slice({0, at.row, 0}, {1, 1, k}),
                              given.b.view().slice({0, 0, at.column}, {1, k, 1}),
                              given.c->view().slice(at, one)};
        EXPECT_LE(measure_errors(d.view().slice(at, one), output).max_absolute, bounds.value(at))
            << values << at;
      });
    }
    EXPECT_GT(bounded, 100);
  }
}

TEST(MultiwordBound, HoldsAtEveryScaleWithFewWords) {
  Random random("MultiwordScales");
  const Unit unit = find_instruction("H100", s8);
  for (int trial = 0; trial < 1500; ++trial) {
    const Schedule schedule{.split_k_size = random.pick({0, 0, 8}),
                            .multiword = random.pick({ozaki1, ozaki2, ozaki2_accurate, cublas_fp64}),
                            .words = random.between(1, 20),
                            .mantissa_bits = random.pick({0, random.between(1, 100)})};
    const Index k = random.pick({1, 3, 40});
    const bool is_positive = random.one_in(2);
    const auto draw = [&](const Shape& shape) {
      const int top =
          random.pick({random.between(-8, 8), random.between(-160, 140), random.between(-1060, -1000)});
      Matrix x = random_matrix(random, f64, shape, -random.pick({0, 3, 60}), 0);
      for_each_position(shape, [&](const Position& at) {
        x.set_code(at, from_double(f64, std::ldexp(is_positive ? std::fabs(x.value(at)) : x.value(at), top)));
      });
      return x;
    };
    const Matrix a = draw({1, 1, k});
    const Matrix b = draw({1, k, 1});
    const double bound = error_bounds(unit, {a, b}, schedule).value({});
    ASSERT_TRUE(std::isfinite(bound)) << trial;
    ASSERT_LE(measure_errors(matmul(unit, {a, b}, schedule), {a, b}).max_absolute, bound)
        << trial << ": " << schedule;
  }
}

TEST(MultiwordBound, AllowsForAFirstWordThatIsFlushed) {
  const Unit unit = find_instruction("MI250", bf16);
  const Matrix a = matrix_of(f32, {{0x1p-127}});
  const Matrix b = matrix_of(f32, {{0x1p127}});
  EXPECT_EQ(matmul(unit, {a, b}, {.multiword = bf16x9}).value({}), 0);
  EXPECT_GE(error_bounds(unit, {a, b}, {.multiword = bf16x9}).value({}), 1);
}

TEST(MultiwordBound, AllowsForSubnormalWordsThatTheUnitWidens) {
  const Unit unit = find_instruction("H100", {.name = "mma.m16n8k32.f32.e4m3.e4m3.f32"});
  const Matrix a = matrix_of(f32, {{0x1p-15}});
  const Matrix b = matrix_of(f32, {{1}});
  EXPECT_EQ(matmul(unit, {a, b}, {.multiword = separate}).value({}), 0);
  EXPECT_GE(error_bounds(unit, {a, b}, {.multiword = separate}).value({}), 0x1p-15);
}

TEST(MultiwordCheck, PassesAnotherOrderAndFailsALesserProduct) {
  Random random("MultiwordCheck");
  for (const WordDesign& design : word_designs()) {
    const auto& [unit, schedule] = design;
    TRACE_DESIGN;
    const Format wide = design.operands();
    const Matrix a = random_matrix(random, wide, {1, 16, 256});
    const Matrix b = random_matrix(random, wide, {1, 256, 16});
    EXPECT_EQ(check(matmul(unit, {a, b}, schedule), unit, {a, b}, schedule, {40}).verdict, Verdict::exact);

    Schedule split = schedule;
    split.split_k_size = 64;
    EXPECT_NE(check(matmul(unit, {a, b}, split), unit, {a, b}, schedule).verdict, Verdict::wrong);

    const Matrix lesser = matmul(find_instruction("H100", tf32), {a, b}, {.out = wide});
    EXPECT_EQ(check(lesser, unit, {a, b}, schedule).verdict, Verdict::wrong);

    const Matrix short_sum =
        matmul(unit, {a.view().slice({}, {1, 16, 192}), b.view().slice({}, {1, 192, 16})}, schedule);
    const CheckResult found = check(short_sum, unit, {a, b}, schedule);
    EXPECT_GT(found.proved, 0);
    EXPECT_EQ(found.cause.value_or(Cause{}).kind, Cause::Kind::missing_k);
  }
}

TEST(MultiwordCheck, PassesAnotherOrderOfTinyDoubles) {
  Random random("TinyDoubles");
  const Matrix a = random_matrix(random, f64, {1, 8, 70}, -301, -299);
  for (const auto& [format, schedule] : {std::pair(f64, Schedule{}), {s8, {.multiword = ozaki2_accurate}}}) {
    const Unit unit = find_instruction("H100", format);
    const Operands operands{a, a.view().transposed()};
    Schedule promoted = schedule;
    promoted.promote_every = 32;
    EXPECT_EQ(check(matmul(unit, operands, promoted), unit, operands, schedule).verdict, Verdict::rounding)
        << format;
    EXPECT_EQ(check(Matrix(f64, {1, 8, 8}), unit, operands, schedule).verdict, Verdict::wrong) << format;
  }
}

TEST(MultiwordSchedule, SaysWhatItCannotDo) {
  const Matrix x = matrix_of(f32, {{1}});
  const Unit unit = find_instruction("H100", tf32);
  const Schedule schedule{.multiword = cutlass_3xtf32};
  EXPECT_TRUE(fails_with(
      [&] {
        matmul(unit, {x, x}, {.multiword = bf16x9});
      },
      {"bf16x9", "multiplies bf16", "tf32"}));
  EXPECT_TRUE(fails_with(
      [&] {
        matmul(unit, {x, x}, {.multiword = ozaki2, .words = 21});
      },
      {"words is 21", "20 moduli"}));
  EXPECT_TRUE(fails_with(
      [&] {
        matmul(unit, {x, x}, {.multiword = inside, .word_products = 5});
      },
      {"word_products is 5"}));
  EXPECT_TRUE(fails_with([&] { trace(unit, {x, x}, {}, schedule); }, {"step by step"}));
  EXPECT_TRUE(fails_with([&] { identify(x, {x, x}, {.a = tf32, .known = schedule}); }, {"multiword"}));
  EXPECT_TRUE(std::isinf(error_bound(unit, 8, {.multiword = ozaki1}).relative));

  const auto idle = [&](const Schedule& given) {
    std::string names;
    for (const Note& warning : find_warnings(unit, {x, x}, given)) names += warning.field;
    return names;
  };
  EXPECT_EQ(idle(schedule), "");
  EXPECT_EQ(idle({.multiword = ozaki2, .words = 16}), "");
  EXPECT_EQ(idle({.multiword = cutlass_3xtf32, .words = 3}), "words");
  EXPECT_EQ(idle({.multiword = ozaki2, .word_products = 3}), "word_products");
  EXPECT_EQ(idle({.words = 3}), "words");
  EXPECT_EQ(idle({.multiword = cublas_fp64, .mantissa_bits = 79}), "");
  EXPECT_EQ(idle({.multiword = cublas_fp64, .words = 3}), "words");
  EXPECT_EQ(idle({.multiword = ozaki1, .mantissa_bits = 55}), "mantissa_bits");
}

}  // namespace
}  // namespace tcnum::test
