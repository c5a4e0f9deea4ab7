#include "plan/multiword.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "model/schemes.hpp"
#include "model/traits.hpp"
#include "plan/fixed_point.hpp"
#include "support/integers.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// The `count` most significant pairs, the most significant first.
std::vector<WordPair> leading_pairs(int words, int count) {
  if (count > words * words)
    fail(OptionName{"word_products"}, " is ", count, "; with ", words, " words it must be 0 to ",
         words * words);
  std::vector<WordPair> pairs;
  for (int weight = 0; weight < 2 * words - 1; ++weight) {
    for (int a = std::max(0, weight - words + 1); a <= std::min(weight, words - 1); ++a)
      pairs.push_back({a, weight - a});
  }
  pairs.resize(count > 0 ? count : words * (words + 1) / 2);
  return pairs;
}

/// The format holds every integer of this many bits, with either sign.
int integer_bits(const Format& format) {
  if (!format.is_signed) return 0;
  if (format.is_integer()) return format.fraction_bits;
  return format.min_exponent() > 0 ? 0 : std::min(format.fraction_bits, format.max_exponent()) + 1;
}

/// A chain sums products of integers to within 1/2, as long as their magnitudes' sum has this many bits.
int exact_sum_bits(const Model& model) {
  int bits = 50;
  const auto hold = [&](const Format& format) { bits = std::min(bits, integer_bits(format)); };
  const auto keep = [&](std::initializer_list<int> below_the_top) {
    bits = std::min(bits, std::min(below_the_top) + 1);
  };
  std::visit(
      [&]<class Way>(const Way& way) {
        if constexpr (requires { way.alignment_bits; }) keep({way.alignment_bits});
        if constexpr (requires { way.fused; }) keep({way.fused.alignment_bits});
        if constexpr (requires { way.product_bits; }) keep({way.product_bits, way.addend_bits});
        if constexpr (requires { way.format; }) hold(way.format);
        if constexpr (std::is_same_v<Way, Staged>)
          keep({way.merge_bits, way.sum_bits, way.addend_cutoff.value_or(64),
                way.normalised_bits.value_or(64)});
        // Here even an exact term loses a unit of the grid, so the grid must be far finer than 1.
        if constexpr (std::is_same_v<Way, Complemented>) bits -= 12;
      },
      model.summation);
  hold(c_format(model.accumulation));
  hold(d_format(model.accumulation));
  hold(model.accumulation.rounded_to.value_or(f64));
  hold(model.multiplication.format.value_or(f64));
  return bits;
}

/// Words of at most `most_bits`, and narrow enough for a chain of 2^`run_bits` products.
IntegerWords integer_words(const Model& model, int most_bits, int run_bits) {
  const int sum_bits = exact_sum_bits(model);
  const int operand_bits = std::min({integer_bits(model.a), integer_bits(model.b), most_bits});
  if (operand_bits == 0 || !model.accumulation.format.is_signed) {
    fail("the unit multiplies ", model.a, " by ", model.b, " into ", model.accumulation.format,
         "; Ozaki's schemes need formats that hold signed integers, such as s8 into s32");
  }
  const int bits = run_bits > 0 ? std::clamp((sum_bits - run_bits) / 2, 1, operand_bits) : operand_bits;
  if (sum_bits <= 2 * bits)
    fail("the unit's sums in ", model.accumulation.format, " are too narrow for products of digits");
  return {bits, ((Index{1} << sum_bits) - 1) >> 2 * bits};
}

void plan_general(MultiwordPlan& plan, const Schedule& schedule) {
  const Model& model = plan.unit.model;
  plan.words = schedule.words > 0 ? schedule.words : 2;
  plan.pairs = leading_pairs(plan.words, schedule.word_products);
  std::ranges::reverse(plan.pairs);
  if (model.a.is_integer()) {
    plan.kind = MultiwordPlan::Kind::digits;
    plan.integers = integer_words(model, 64, 0);
    if (plan.scheme == MultiwordScheme::inside && plan.integers.run < plan.words)
      fail("the unit's sums in ", model.accumulation.format, " are too narrow for products of digits");
    plan.apparent = correctly_rounded(f64, plan.unit.k, f64);
    return;
  }
  const Rounding rounding = schedule.convert.value_or(Rounding::rne);
  const Format& accumulator = model.accumulation.format;
  if (plan.scheme == MultiwordScheme::inside) {
    plan.floats = {rounding, rounding};
    plan.apparent = correctly_rounded(f64, plan.unit.k, accumulator);
    plan.apparent.model.nans = model.nans;
  } else {
    plan.floats = {rounding, rounding, model.a.fraction_bits, model.b.fraction_bits};
    const Format out = schedule.out.value_or(f32);
    const bool is_single = holds(f32, accumulator) && (out.is_integer() || holds(f32, out));
    plan.apparent = correctly_rounded(f64, plan.unit.k, is_single ? f32 : f64);
  }
}

void plan_published_floats(MultiwordPlan& plan) {
  const Model& model = plan.unit.model;
  const bool takes_tf32_too = plan.scheme == MultiwordScheme::ootomo_yokota;
  const Format format = takes_tf32_too && model.a == tf32 ? tf32 : *usual_format(plan.scheme);
  if (model.a != format || model.b != format || model.accumulation.format != f32) {
    fail("the scheme ", plan.scheme, " needs a unit that multiplies ", format,
         takes_tf32_too ? " or tf32" : "", " into f32; this one multiplies ", model.a, " by ", model.b,
         " into ", model.accumulation.format);
  }
  plan.apparent = correctly_rounded(f32, plan.unit.k, f32);
  plan.pairs = {{1, 0}, {0, 1}, {0, 0}};
  if (plan.scheme == MultiwordScheme::cutlass_3xtf32) {
    plan.floats = {Rounding::rz, Rounding::rna};
  } else if (plan.scheme == MultiwordScheme::triton_tf32x3) {
    plan.floats = {Rounding::rna, Rounding::rz};
  } else if (plan.scheme == MultiwordScheme::ootomo_yokota) {
    plan.floats = format == f16 ? FloatWords{Rounding::rne, Rounding::rne, 11, 11}
                                : FloatWords{Rounding::rna, Rounding::rna};
  } else {
    plan.words = 3;
    plan.pairs = leading_pairs(3, 9);
    std::ranges::stable_sort(plan.pairs, std::greater{}, &WordPair::weight);
    plan.floats = {Rounding::rne, Rounding::rne, 8, 8, true};
  }
}

void plan_ozaki1(MultiwordPlan& plan, const Schedule& schedule) {
  plan.kind = MultiwordPlan::Kind::digits;
  plan.integers = integer_words(plan.unit.model, 64, 6);
  // Nine bits more than a double has, for the elements below their row's largest.
  plan.words = schedule.words > 0 ? schedule.words : static_cast<int>(divide_up(63, plan.integers.bits));
  plan.pairs = leading_pairs(plan.words, schedule.word_products);
  plan.apparent = correctly_rounded(f64, plan.unit.k, f64);
}

void plan_ozaki2(MultiwordPlan& plan, const Schedule& schedule) {
  constexpr int most_moduli = 20;
  constexpr int residue_bits = 7;
  if (schedule.words > most_moduli)
    fail(OptionName{"words"}, " is ", schedule.words, "; ", plan.scheme, " takes 1 to ", most_moduli,
         " moduli");
  plan.kind = MultiwordPlan::Kind::residues;
  plan.words = schedule.words > 0 ? schedule.words : 16;
  for (int modulus = 256; std::ssize(plan.moduli) < plan.words; --modulus) {
    if (std::ranges::all_of(plan.moduli, [&](int other) { return std::gcd(modulus, other) == 1; }))
      plan.moduli.push_back(modulus);
  }
  plan.integers = integer_words(plan.unit.model, residue_bits, 6);
  const auto digits = static_cast<int>(divide_up(residue_bits, plan.integers.bits));
  plan.pairs = leading_pairs(digits, digits * digits);
  plan.epilogue = EpilogueOrder::fused_beta;
  plan.apparent = correctly_rounded(f64, plan.unit.k, f64);
}

void plan_cublas(MultiwordPlan& plan, const Schedule& schedule) {
  const Model& model = plan.unit.model;
  plan.kind = MultiwordPlan::Kind::digits;
  plan.integers = integer_words(model, 7, 0);
  if (plan.integers.bits < 7)
    fail("the scheme ", plan.scheme, " needs a unit that holds -128 to 127, such as one of s8; this one ",
         "multiplies ", model.a, " by ", model.b);
  // Until the operands are known, the dynamic mode is taken to need the most.
  plan.words = (schedule.mantissa_bits > 0 ? schedule.mantissa_bits : fixed_point::most_dynamic_bits) / 8 + 1;
  // The kernel goes up and down the diagonals in turn, so that neighbours share a digit.
  for (int weight = 0; weight < plan.words; ++weight) {
    for (int n = 0; n <= weight; ++n)
      plan.pairs.push_back(weight % 2 == 0 ? WordPair{n, weight - n} : WordPair{weight - n, n});
  }
  plan.apparent = correctly_rounded(f64, plan.unit.k, f64);
}

}  // namespace

double MultiwordPlan::residue_range() const {
  return std::accumulate(moduli.begin(), moduli.end(), 0.5, std::multiplies{});
}

int MultiwordPlan::digit_bits(Index length) const {
  if (scheme == MultiwordScheme::cublas_fp64) return 8;
  if (scheme != MultiwordScheme::ozaki1 || !unit.model.a.is_integer()) return integers.bits;
  // ozIMMU narrows its digits until one chain can sum all of the run.
  const auto length_bits =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max<Index>(length, 1) - 1)));
  return std::clamp((exact_sum_bits(unit.model) - length_bits) / 2, 1, integers.bits);
}

Index MultiwordPlan::pairs_per_sum(Index k, Index runs) const {
  if (scheme != MultiwordScheme::cublas_fp64) return scheme == MultiwordScheme::inside ? words : 1;
  const Index padded = round_up(std::max<Index>(k, 1), fixed_point::tile);
  return std::max<Index>(fixed_point::longest_sum * runs / padded, 1);
}

std::shared_ptr<const MultiwordPlan> plan_multiword(const Unit& unit, const Schedule& schedule) {
  if (!schedule.multiword) return nullptr;
  if (unit.is_sparse() || unit.model.scaling)
    fail("a multiword product takes a dense, unscaled unit; this one is ",
         unit.is_sparse() ? "sparse" : "block-scaled");
  MultiwordPlan plan{*schedule.multiword, unit, {}};
  if (plan.scheme == MultiwordScheme::ozaki1) {
    plan_ozaki1(plan, schedule);
  } else if (plan.scheme == MultiwordScheme::ozaki2 || plan.scheme == MultiwordScheme::ozaki2_accurate) {
    plan_ozaki2(plan, schedule);
  } else if (plan.scheme == MultiwordScheme::cublas_fp64) {
    plan_cublas(plan, schedule);
  } else if (usual_format(plan.scheme)) {
    plan_published_floats(plan);
  } else {
    plan_general(plan, schedule);
  }
  return std::make_shared<MultiwordPlan>(std::move(plan));
}

Unit unit_as_seen(const Unit& unit, const Schedule& schedule) {
  validate(unit);
  validate(schedule);
  const auto plan = plan_multiword(unit, schedule);
  return plan ? plan->apparent : unit;
}

}  // namespace tcnum::detail
