#include "helpers/assertions.hpp"
#include "helpers/operands.hpp"
#include "helpers/units.hpp"
#include "plan/effect.hpp"
#include "tcnum/tcnum.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace tcnum::test {
namespace {

/// Two values for each field. The first is the default, unless that means "choose for me".
const std::map<std::string, std::vector<const char*>> values_to_try = {
    {"convert", {"rne", "rz", "stochastic"}},
    {"convert_overflow", {"ieee", "saturate", "infinity", "wrap"}},
    {"split_k_size", {"0", "32", "64", "1024"}},
    {"split_k_count", {"0", "1", "2", "5"}},
    {"split_k_tile", {"0", "16", "64"}},
    {"split_k_interleaved", {"false", "true"}},
    {"split_k_balanced", {"false", "true"}},
    {"partial_format", {"none", "f16", "f32"}},
    {"reduction", {"in-order", "reversed", "tree", "in-place", "serial"}},
    {"promote_every", {"0", "32", "512"}},
    {"residue_first", {"0", "32", "64"}},
    {"addend", {"chain", "epilogue"}},
    {"alpha", {"1", "0.3"}},
    {"beta", {"1", "0", "0.3"}},
    {"epilogue", {"none", "fused-alpha", "fused-beta", "late-c", "late-bias"}},
    {"out_format", {"f32", "f16", "bf16"}},
    {"out_rounding", {"rne", "rz", "stochastic"}},
    {"out_overflow", {"ieee", "saturate", "infinity", "wrap"}},
    {"seed", {"0", "7"}},
    {"a_scale_layout", {"tensor", "row"}},
    {"b_scale_layout", {"tensor", "column"}},
    {"lanes", {"0", "2", "8"}},
    {"lane_run", {"0", "32"}},
    {"lane_reduction", {"in-order", "halves", "tree"}},
    {"multiword", {"none", "separate", "triton-tf32x3"}},
    {"words", {"0", "3"}},
    {"word_products", {"0", "1"}},
    {"mantissa_bits", {"0", "20"}},
    {"split_k_at", {"none", "32", "16,1024"}},
    {"alpha_imag", {"0", "1"}},
    {"beta_imag", {"0", "1"}},
    {"complex_terms", {"by-a", "by-b"}},
    {"complex_epilogue", {"xmma", "cutlass"}},
    {"drop_last", {"0", "2"}},
    {"row_offset", {"0", "3"}},
    {"column_offset", {"0", "3"}}};

TEST(Warnings, EveryOptionChangesThePlanOrDrawsOneOrIsRefused) {
  std::map<std::string, std::array<int, 2>> seen;
  for (int index = 0; index < cases(500); ++index) {
    Random random("one option", index);
    Unit unit = find_instruction(random.pick({"A100", "H100"}), random.pick({f16, bf16, tf32}));
    if (random.one_in(6)) unit.model.accumulation.rounding = Rounding::stochastic;
    const Index k = random.pick({8, 64, 100, 256});
    Case drawn = random_case(random, unit, Values::moderate, {1, 2, 3}, k);
    if (random.one_in(2)) drawn.a = random_matrix(random, f64, drawn.a.shape());
    if (random.one_in(2)) drawn.c.reset();
    if (random.one_in(3)) drawn.bias = random_matrix(random, f32, {1, 1, 3});
    if (random.one_in(4)) drawn.a_scale = drawn.b_scale = random_matrix(random, f32, {1, 1, 1});
    const Operands operands = drawn.operands();
    const Schedule base = random.one_in(3) ? Schedule{} : random_schedule(random, unit, k);

    for (const Field& field : fields(base)) {
      const std::vector<const char*>& values = values_to_try.at(field.name);
      Schedule before = base;
      Schedule after = base;
      set_field(before, field.name, values.front());
      set_field(after, field.name, values[random.between(1, static_cast<int>(values.size()) - 1)]);
      bool changes = false;
      try {
        changes = detail::Effect(unit, operands, before) != detail::Effect(unit, operands, after);
      } catch (const Error&) {
        continue;
      }
      const bool warns =
          std::ranges::count(find_warnings(unit, operands, after), field.name, &Note::field) > 0;
      const bool spells_out = field.name == "partial_format" && after.reduction == Reduction::serial &&
                              after.partial_format == after.out;
      ASSERT_TRUE(changes || warns || spells_out) << field.name << " in case " << index << ": " << after;
      // A warning is never idle: the bits are indeed the same.
      if (!changes) {
        ASSERT_TRUE(same_bits(matmul(unit, operands, before), matmul(unit, operands, after))) << after;
      }
      ASSERT_TRUE(!changes || !warns || field.name == "split_k_count")
          << field.name << " in case " << index << ": " << after;
      ++seen[field.name][changes ? 0 : 1];
    }
  }
  for (const char* name : {"reduction", "epilogue", "seed", "split_k_size", "beta"})
    EXPECT_GT(std::min(seen[name][0], seen[name][1]), 0) << name;
}

TEST(Warnings, SpareAPresetsOwnFields) {
  const Matrix x(f16, {1, 4, 4});
  const Schedule& preset = find_preset("cublas").schedule;
  EXPECT_EQ(find_warnings(Unit(), {x, x}, preset).size(), 2);
  EXPECT_TRUE(find_warnings(Unit(), {x, x}, preset, {}, preset).empty());
}

TEST(Overlap, OfBlocksOfOneArrayChangesNoBit) {
  Random random("blocks");
  for (int trial = 0; trial < cases(300); ++trial) {
    Matrix whole = random_matrix(random, f32, {1, 40, 30});
    const auto block = [&](Index rows, Index columns) {
      const bool turns = random.one_in(2);
      const Position first{0, random.between(0, 14), random.between(0, 29)};
      const MutableMatrixView part =
          whole.mutable_view().slice(first, {1, turns ? columns : rows, turns ? rows : columns});
      return turns ? part.transposed() : part;
    };
    const MutableMatrixView d = block(20, 9);
    const Operands operands{block(20, 7), block(7, 9), block(20, 9)};
    const Matrix expected = matmul(fma_chain(f32), operands, {.beta = 2});
    matmul_into(d, fma_chain(f32), operands, {.beta = 2});
    EXPECT_TRUE(same_bits(expected, d));
  }
}

TEST(Overlap, OfTheResultWithAnOperandChangesNoBit) {
  Random random("overlap");
  const Unit& unit = find_instruction("H100", tf32);
  const Matrix given = random_matrix(random, f32, {1, 1100, 1100});
  const Matrix b = random_matrix(random, f32, {1, 8, 1100});
  const auto left = [](auto whole) { return whole.slice({}, {1, 1100, 8}); };
  Matrix x = given;
  matmul_into(x.mutable_view(), unit, {left(x.view()), b, x.view().transposed()});
  EXPECT_TRUE(x == matmul(unit, {left(given.view()), b, given.view().transposed()}));
}

TEST(Views, OfFloatsAreNotReinterpreted) {
  const float x[] = {1, 2, 3, 4};
  EXPECT_TRUE(fails_with([&] { view(x, 2, 2, f16); }, {"f32", "f16"}));
  EXPECT_EQ(view(x, 2, 2, tf32).value({0, 1, 0}), 3);
#if defined(__FLT16_MANT_DIG__) && defined(__x86_64__)
  const _Float16 halves[] = {1, 2};
  EXPECT_EQ(view(halves, 1, 2).code({0, 0, 1}), 0x4000);
  EXPECT_TRUE(fails_with([&] { view(halves, 1, 2, bf16); }, {"bf16"}));
#endif
  EXPECT_TRUE(fails_with([] { decode(f16, 0x13C00); }, {"13C00", "f16"}));
  EXPECT_EQ(to_double(s8, static_cast<Code>(-3)), -3);
}

}  // namespace
}  // namespace tcnum::test
