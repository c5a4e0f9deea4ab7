#include "helpers/assertions.hpp"
#include "helpers/units.hpp"
#include "plan/order.hpp"
#include "plan/reduction.hpp"

namespace tcnum::test {
namespace {

/// Each segment as "begin+length/padded", then ',' if it ends a chain, '|' a lane, or ';' a split.
std::string order_text(const Schedule& schedule, Index k, const Unit& unit = {}) {
  std::string text;
  for (const detail::OrderedSegment& each : detail::order_of_k(unit, schedule, k)) {
    text += std::to_string(each.begin) + "+" + std::to_string(each.length) + "/" +
            std::to_string(each.padded) +
            (each.ends_split   ? ";"
             : each.ends_lane  ? "|"
             : each.ends_chain ? ","
                               : " ");
  }
  return text;
}

TEST(Orders, SpellOutTheOrderOfK) {
  EXPECT_EQ(order_text({.residue_first = 64, .lanes = 2, .lane_run = 32}, 70),
            "0+6/32 6+32/32|6+0/32 38+32/32;");
  EXPECT_EQ(order_text({}, 0), "0+0/0;");
  EXPECT_EQ(order_text({}, 70), "0+70/80;");
  EXPECT_EQ(order_text({.split_k_size = 32}, 70), "0+32/32;32+32/32;64+6/16;");
  EXPECT_EQ(order_text({.split_k_count = 2}, 70), "0+48/48;48+22/32;");
  EXPECT_EQ(order_text({.split_k_count = 3, .split_k_tile = 64}, 70), "0+64/64;64+6/16;");
  EXPECT_EQ(order_text({.split_k_count = 2, .split_k_interleaved = true}, 40), "0+16/16 32+8/16;16+16/16;");
  EXPECT_EQ(order_text({.split_k_count = 3, .split_k_balanced = true}, 70), "0+16/16;16+32/32;48+22/32;");
  EXPECT_EQ(order_text({.split_k_count = 2, .drop_last = 6}, 70), "0+32/32;32+32/32;");
  EXPECT_EQ(order_text({.promote_every = 32}, 70), "0+32/32,32+32/32,64+6/16;");
  EXPECT_EQ(order_text({.residue_first = 32}, 70), "0+6/32 6+64/64;");
  EXPECT_EQ(order_text({.promote_every = 64, .residue_first = 32}, 70), "0+6/32 6+32/32,38+32/32;");
  EXPECT_EQ(order_text({.split_k_size = 64, .residue_first = 32}, 104), "0+64/64;64+8/32 72+32/32;");
}

/// In postfix notation.
std::string sum_text(Reduction reduction, Index count) {
  std::string text;
  detail::add_up(
      reduction, count, [&](Index part) { text += " " + std::to_string(part); }, [&] { text += "+"; });
  return text.substr(1);
}

TEST(Reductions, SpellOutTheirAdditions) {
  EXPECT_EQ(sum_text(Reduction::in_order, 4), "0 1+ 2+ 3+");
  EXPECT_EQ(sum_text(Reduction::reversed, 4), "3 2+ 1+ 0+");
  EXPECT_EQ(sum_text(Reduction::tree, 5), "0 1+ 2 3++ 4+");
  EXPECT_EQ(sum_text(Reduction::reversed_tree, 5), "4 3+ 2 1++ 0+");
  EXPECT_EQ(sum_text(Reduction::halves, 5), "0 4+ 2+ 1 3++");
  EXPECT_EQ(sum_text(Reduction::paired_halves, 7), "0 1+ 4 5++ 2 3+ 6++");
  EXPECT_EQ(sum_text(Reduction::in_fours, 6), "0 4+ 1 5++ 2+ 3+");
  EXPECT_EQ(sum_text(Reduction::buffered, 7), "6 0 4++ 1 5++ 2+ 3+");
  EXPECT_EQ(sum_text(Reduction::last_first, 4), "3 0+ 1+ 2+");
  EXPECT_TRUE(sum_text(Reduction::in_fours, 129).starts_with("0 128+ 64+ 32 96++ 4 68+ 36 100+++ 8"));
}

TEST(Orders, TakeEveryKOnceInWholeInstructions) {
  for (int index = 0; index < cases(2000); ++index) {
    Random random("plans", index);
    const Unit& unit = random.pick_from(catalog_units()).unit;
    const int k = random.between(0, 300);
    const Schedule schedule = random_schedule(random, unit, k);
    const detail::OrderOfK order = detail::order_of_k(unit, schedule, k);
    std::vector<int> uses(k);
    for (const detail::OrderedSegment& segment : order) {
      ASSERT_TRUE(segment.padded >= segment.length && segment.padded % unit.k == 0) << schedule;
      ASSERT_TRUE(segment.ends_chain || !segment.ends_split) << schedule;
      for (Index i = 0; i < segment.length; ++i) ++uses.at(segment.begin + i);
    }
    ASSERT_TRUE(order.back().ends_split) << schedule;
    ASSERT_EQ(uses, std::vector<int>(k, 1)) << schedule;
  }
}

TEST(Orders, DoNotCutASparseGroupOrAScalesBlock) {
  const Unit sparse(Model{}, 32, Sparsity::two_of_four);
  const Unit scaled = Model{.block_size = 32, .scaling = Scaling{}};
  EXPECT_TRUE(fails_with([&] { order_text({.split_k_size = 6}, 64, sparse); },
                         {"k = 6", "sparse group", "multiples of 4"}));
  EXPECT_TRUE(
      fails_with([&] { order_text({.promote_every = 16}, 64, scaled); }, {"k = 16", "multiples of 32"}));
}

TEST(ScheduleFields, AreValidated) {
  const std::pair<Schedule, const char*> flaws[] = {
      {{.split_k_size = -1}, "split_k_size is -1; it must be 1 to 2^40"},
      {{.promote_every = -8}, "promote_every is -8"},
      {{.residue_first = 1 << 20}, "residue_first is 1048576; it must be 1 to 65536"},
      {{.split_k_size = 32, .split_k_count = 2}, "not both"},
      {{.split_k_tile = 64}, "need split_k_count"},
      {{.split_k_count = 2, .split_k_interleaved = true, .residue_first = 32}, "not both"},
      {{.out = Format{.exponent_bits = 12}}, "exponent_bits"},
  };
  for (const auto& flaw : flaws) EXPECT_TRUE(fails_with([&] { validate(flaw.first); }, {flaw.second}));
}

TEST(ScheduleFields, PrintAsOptions) {
  EXPECT_TRUE(to_options(Schedule{}).empty());
  const Schedule schedule{
      .convert = Rounding::rna, .split_k_count = 4, .split_k_interleaved = true, .alpha = 0.1, .out = bf16};
  EXPECT_EQ(to_string(schedule),
            "--convert rna --split-k-count 4 --split-k-interleaved --alpha 0.1 --out bf16");
}

}  // namespace
}  // namespace tcnum::test
