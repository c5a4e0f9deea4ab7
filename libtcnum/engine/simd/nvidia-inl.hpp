// The fused block and its relatives.

/// 2^E of a fused block, with the sign of c. With `normal`, c is known to be no subnormal, whose tag would be
/// above its leading bit.
template <bool normal>
HWY_INLINE Doubles top_power(Doubles in_top_binade, Doubles c, Doubles least_normal) {
  if (!normal)
    in_top_binade = hn::IfThenElse(c == hn::Zero(df), in_top_binade, hn::Max(in_top_binade, least_normal));
  return hn::And(in_larger_binade(c, in_top_binade), splat_bits(0xFFF0000000000000));
}

/// Adds a group of products to c, each cut toward zero, with one multiply-add for each.
///
/// The sum starts at an anchor of c's sign, so c itself is cut toward zero, and so is every product of that
/// sign. A product of the other sign is cut away from zero, and always by a whole step, as it is nudged.
/// Counting those products puts it right.
class Truncator {
  /// A step above anchor() for each product, so that the counts can be taken off it.
  double raised_anchor() const { return anchor(bits_) + job_.recipe.group * power_of_two(-bits_); }

  template <bool normal>
  HWY_INLINE auto starter() const {
    const Doubles factor = splat(raised_anchor());
    const Doubles least_normal = splat(power_of_two(job_.recipe.model.accumulation.format.min_exponent()));
    return [=, this](int group, const Cell& cell, Doubles c) TCNUM_LANES {
      const Doubles power = top_power<normal>(scan_.in_top_binade(group, cell), c, least_normal);
      return OpenBlock{hn::MulAdd(power, factor, c), power, c};
    };
  }

  /// Takes the anchor off again, less a step for each product that opposed c: the negative ones, or the rest.
  HWY_INLINE auto finisher() const {
    const Doubles base = splat(anchor(bits_));
    const Doubles mirror = splat(anchor(bits_) + raised_anchor());  // Exact, as the group is even.
    return [=, this](int group, const Cell& cell, const OpenBlock& open) TCNUM_LANES {
      const Doubles for_negative_c = scan_.plus_negatives(base, group, cell);
      const Doubles factor =
          hn::IfThenElse(open.power > hn::Zero(df), mirror - for_negative_c, for_negative_c);
      return hn::NegMulAdd(open.power, factor, open.sum);
    };
  }

 public:
  /// Every c that the sums start from is a multiple of 2^grain.
  Truncator(const Job& job, int alignment_bits, int grain)
      : job_(job), bits_(alignment_bits), scan_(job, grain) {}

  /// Replaces each c by its sum with the chunk's next group, which starts at packed k `first`.
  HWY_NOINLINE void add_group(int first, Cells& c) {
    scan_.advance(1);
    const auto start = starter<false>();
    const auto finish = finisher();
    Cells powers;
    add_products(
        job_, first, job_.recipe.group,
        [&](const Cell& cell) TCNUM_LANES {
          const OpenBlock open = start(0, cell, c[cell.index]);
          powers.set(cell.index, open.power);
          return open.sum;
        },
        [&](const Cell& cell, Doubles sum) TCNUM_LANES {
          c.set(cell.index, finish(0, cell, {sum, powers[cell.index], c[cell.index]}));
        });
  }

  /// Takes `c` through a whole job that can_chain_blocks().
  template <bool normal, class Round>
  HWY_NOINLINE void add_blocks(Cells& c, Round round) {
    scan_and_chain(job_, scan_, c, starter<normal>(), finisher(), round);
  }

 private:
  const Job& job_;
  int bits_;
  TagScan scan_;
};

HWY_NOINLINE inline void sum_truncating(const Job& job, JobAccumulator& accumulator) {
  Truncator truncator(job, std::get<Fused>(job.recipe.model.summation).alignment_bits, accumulator.grain());
  const Rounder rounder = accumulator.rounder(accumulator.bounds());
  if (can_chain_blocks(job) && rounder.is_quick() && accumulator.rounds_in_one_step()) {
    rounder.with_quick([&](auto round, auto normal)
                           TCNUM_LANES { truncator.add_blocks<normal>(accumulator.c, round); });
    return;
  }
  Cells sums;
  accumulator.for_each_block([&](int first) HWY_ATTR {
    for (int i = 0; i < accumulator.count(); ++i) sums.set(i, accumulator.c[i]);
    truncator.add_group(first, sums);
    accumulator.take_aligned(sums, rounder);
  });
}

HWY_NOINLINE inline void sum_interleaved(const Job& job, JobAccumulator& accumulator) {
  const Model& model = job.recipe.model;
  const auto& interleaved = std::get<Interleaved>(model.summation);
  const Format& format = model.accumulation.format;
  Truncator truncator(job, interleaved.fused.alignment_bits, -no_exponent);
  const Rounder pass_rounder(format, interleaved.pass_rounding, Subnormals::keep, false,
                             accumulator.product_bounds(2 * job.recipe.span));
  const Rounder rounder = accumulator.rounder(interleaved.pass_rounding == Rounding::rz ||
                                                      interleaved.pass_rounding == Rounding::rne
                                                  ? accumulator.bounds()
                                                  : Bounds{});
  Cells sums;
  accumulator.for_each_block([&](int first) HWY_ATTR {
    for (int i = 0; i < accumulator.count(); ++i) sums.set(i, hn::Zero(df));
    for (const int pass : {first, first + job.recipe.group}) {
      truncator.add_group(pass, sums);
      pass_rounder.round(sums.data, sums.data, accumulator.count());
    }
    accumulator.add_and_take(sums, format.fraction_bits, rounder);
  });
}

/// Fuses c with terms that are each the exact sum of `run` products, in any rounding.
inline void fuse_runs(const Job& job, JobAccumulator& accumulator, const Fused& fused, int run) {
  const Rounding rounding = fused.alignment_rounding;
  const int bits = fused.alignment_bits;
  const Rounder rounder = accumulator.rounder(rounding == Rounding::rz ? accumulator.bounds() : Bounds{});
  const Doubles least_normal = splat(power_of_two(job.recipe.model.accumulation.format.min_exponent()));
  const int count = accumulator.count();
  TagScan scan(job);
  Cells steps_per_unit;
  Cells steps;
  Cells terms;
  accumulator.for_each_block([&](int first) HWY_ATTR {
    scan.advance(1);
    for_each_cell(job, [&](const Cell& cell) TCNUM_LANES {
      const Doubles c = accumulator.c[cell.index];
      steps_per_unit.set(cell.index,
                         over(bits, hn::Abs(top_power<false>(scan.in_top_binade(0, cell), c, least_normal))));
      steps.set(cell.index, round_to_integer(c * steps_per_unit[cell.index], rounding) + hn::Zero(df));
    });
    const int end = first + job.recipe.span;
    if (run == 1) {
      for_each_cell(job, [&](const Cell& cell) TCNUM_LANES {
        const Doubles scale = steps_per_unit[cell.index];
        Doubles sum = steps[cell.index];
        for (int k = first; k < end; ++k) sum += round_to_integer(product(job, cell, k) * scale, rounding);
        steps.set(cell.index, sum);
      });
    }
    for (int k = first; run > 1 && k < end; k += run) {
      sum_products(job, k, run, terms);
      for (int i = 0; i < count; ++i)
        steps.set(i, steps[i] + round_to_integer(terms[i] * steps_per_unit[i], rounding));
    }
    for (int i = 0; i < count; ++i) steps.set(i, steps[i] * over(0, steps_per_unit[i]));
    accumulator.take_aligned(steps, rounder);
  });
}

inline void sum_fused(const Job& job, JobAccumulator& accumulator) {
  fuse_runs(job, accumulator, std::get<Fused>(job.recipe.model.summation), 1);
}

inline void sum_grouped(const Job& job, JobAccumulator& accumulator) {
  const auto& grouped = std::get<Grouped>(job.recipe.model.summation);
  fuse_runs(job, accumulator, grouped.fused, grouped.run);
}
