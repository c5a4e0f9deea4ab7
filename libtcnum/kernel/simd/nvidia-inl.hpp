// The fused block and its relatives.

/// 2^E of a fused block. With `normal`, c is known to be no subnormal, whose tag would be above its leading
/// bit.
template <bool normal>
HWY_INLINE Doubles top_power(Doubles in_top_binade, Doubles c, Doubles least_normal) {
  const Doubles size =
      normal ? hn::Abs(c) : hn::IfThenZeroElse(c == hn::Zero(df), hn::Max(hn::Abs(c), least_normal));
  return binade(hn::Max(size, in_top_binade));
}

/// Adds a group of products to c, each cut toward zero, with one multiply-add for each.
///
/// The sum starts at an anchor of c's sign, so c itself is cut toward zero, and so is every product of that
/// sign. A product of the other sign is cut away from zero, and always by a whole step, as it is nudged.
/// Counting those products puts it right.
class Truncator {
 public:
  Truncator(const Job& job, int alignment_bits)
      : job_(job),
        bits_(alignment_bits),
        least_normal_(power_of_two(job.recipe.model.accumulation.format.min_exponent())) {}

  /// Replaces each c by `round(sum)`, for the group of products from packed k `first`.
  template <bool normal, class Round>
  HWY_INLINE void add_group(int first, Cells& c, Round round) {
    const int group = job_.recipe.group;
    // Of n negative products, n oppose a positive c and group - n a negative one. Counting from half the
    // group makes the correction the same for both, but for a constant that the anchor takes.
    survey_.find_tags(job_, first);
    survey_.count_negatives(job_, groups_done_++, group / 2);
    const Doubles step = splat(power_of_two(-bits_));
    const Doubles end_factor = splat(anchor(bits_));
    const Doubles start_factor = splat(anchor(bits_) + 0.5 * group * power_of_two(-bits_));
    const Doubles least_normal = splat(least_normal_);
    add_products(
        job_, first, group,
        [&](const Cell& cell) TCNUM_LANES {
          const Doubles addend = c[cell.index];
          const Doubles power =
              with_sign_of(top_power<normal>(survey_.in_top_binade(cell), addend, least_normal), addend);
          powers_.set(cell.index, power);
          return hn::MulAdd(power, start_factor, addend);
        },
        [&](const Cell& cell, Doubles sum) TCNUM_LANES {
          const Doubles power = powers_[cell.index];
          const Doubles correction =
              hn::MulSub(survey_.negatives(cell), with_sign_of(step, power), end_factor);
          c.set(cell.index, round(hn::MulAdd(power, correction, sum)));
        });
  }

  /// The same without the rounding, compiled once.
  HWY_NOINLINE void add_group(int first, Cells& c) {
    add_group<false>(first, c, [](Doubles sum) TCNUM_LANES { return sum; });
  }

 private:
  const Job& job_;
  int bits_;
  double least_normal_;
  int groups_done_ = 0;
  Survey survey_;
  Cells powers_;
};

HWY_NOINLINE inline void sum_truncating(const Job& job, Accumulator& accumulator) {
  Truncator truncator(job, std::get<Fused>(job.recipe.model.summation).alignment_bits);
  const Rounder rounder = accumulator.rounder(accumulator.bounds());
  if (rounder.is_quick() && accumulator.rounds_in_one_step()) {
    rounder.with_quick([&](auto round, auto normal) TCNUM_LANES {
      accumulator.for_each_block(
          [&](int first) TCNUM_LANES { truncator.add_group<normal>(first, accumulator.c, round); });
    });
    return;
  }
  Cells sums;
  accumulator.for_each_block([&](int first) HWY_ATTR {
    std::memcpy(sums.data, accumulator.c.data, accumulator.count() * sizeof(Doubles));
    truncator.add_group(first, sums);
    accumulator.take_aligned(sums, rounder);
  });
}

HWY_NOINLINE inline void sum_interleaved(const Job& job, Accumulator& accumulator) {
  const Model& model = job.recipe.model;
  const auto& interleaved = std::get<Interleaved>(model.summation);
  const Format& format = model.accumulation.format;
  Truncator truncator(job, interleaved.fused.alignment_bits);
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
inline void fuse_runs(const Job& job, Accumulator& accumulator, const Fused& fused, int run) {
  const Rounding rounding = fused.alignment_rounding;
  const int bits = fused.alignment_bits;
  const Rounder rounder = accumulator.rounder(rounding == Rounding::rz ? accumulator.bounds() : Bounds{});
  const Doubles least_normal = splat(power_of_two(job.recipe.model.accumulation.format.min_exponent()));
  const int count = accumulator.count();
  Survey survey;
  Cells steps_per_unit;
  Cells steps;
  Cells terms;
  accumulator.for_each_block([&](int first) HWY_ATTR {
    survey.find_tags(job, first);
    for_each_cell(job, [&](const Cell& cell) TCNUM_LANES {
      const Doubles c = accumulator.c[cell.index];
      steps_per_unit.set(cell.index,
                         over(bits, top_power<false>(survey.in_top_binade(cell), c, least_normal)));
      steps.set(cell.index, round_to_integer(c * steps_per_unit[cell.index], rounding) + hn::Zero(df));
    });
    for (int k = first; k < first + job.recipe.span; k += run) {
      sum_products(job, k, run, terms);
      for (int i = 0; i < count; ++i)
        steps.set(i, steps[i] + round_to_integer(terms[i] * steps_per_unit[i], rounding));
    }
    for (int i = 0; i < count; ++i) steps.set(i, steps[i] * over(0, steps_per_unit[i]));
    accumulator.take_aligned(steps, rounder);
  });
}

inline void sum_fused(const Job& job, Accumulator& accumulator) {
  fuse_runs(job, accumulator, std::get<Fused>(job.recipe.model.summation), 1);
}

inline void sum_grouped(const Job& job, Accumulator& accumulator) {
  const auto& grouped = std::get<Grouped>(job.recipe.model.summation);
  fuse_runs(job, accumulator, grouped.fused, grouped.run);
}
