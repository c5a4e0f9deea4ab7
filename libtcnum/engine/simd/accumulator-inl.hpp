// A job's accumulators: loading them, the last step of each block, and storing them.

/// Gives the address of a cell's accumulators in the tile.
inline auto places_of(const Job& job) {
  return [first = job.accumulators, stride = job.stride](const Cell& cell) {
    return first + cell.row * stride + cell.vector * lanes;
  };
}

class JobAccumulator {
 public:
  explicit JobAccumulator(const Job& job)
      : job_(job), how_(job.recipe.model.accumulation), count_(cell_count(job)) {
    const auto place = places_of(job);
    PowerRange leads;
    for_each_cell(job, [&](const Cell& cell) TCNUM_LANES {
      const Doubles x = load(place(cell));
      c.set(cell.index, x);
      leads.add(binade(x));
    });
    range_ = leads.range();
    all_finite_ = range_.most <= f64.max_exponent();
    if (all_finite_) return;
    for (int i = 0; i < count_; ++i) c.set(i, hn::IfThenElseZero(hn::IsFinite(c[i]), c[i]));
  }

  int count() const { return count_; }
  /// Every c is a multiple of 2 to this power as the job starts.
  int grain() const { return range_.least - how_.format.fraction_bits; }

  /// Of any sum of up to `terms` products, even if each addition's rounding doubles what it adds.
  Bounds product_bounds(int terms) const {
    const Model& model = job_.recipe.model;
    // The tags of a grouped sum leave out the operands' own exponents.
    if (job_.recipe.method == Method::grouped) {
      return {job_.a.range.least + job_.b.range.least + model.a.min_exponent() + model.b.min_exponent() -
                  job_.recipe.product_precision(),
              job_.a.range.most + job_.b.range.most + model.a.max_exponent() + model.b.max_exponent() + 16};
    }
    const int significands = model.scaling ? 4 : 2;
    return {job_.a.range.least + job_.b.range.least - job_.recipe.product_precision(),
            job_.a.range.most + job_.b.range.most + significands +
                static_cast<int>(std::bit_width(static_cast<unsigned>(terms - 1))) + 1};
  }

  /// Of every block's sum, where alignment moves no term much beyond its size nor onto a finer grid.
  Bounds bounds() const {
    const Bounds products = product_bounds(job_.depth);
    // Two values below 2^most and 2^(most - 1) stay clear of overflow in every format with a few fraction
    // bits.
    if (how_.rounded_to.value_or(how_.format).fraction_bits < 7) return {};
    return {std::min(products.least, grain()), std::max(products.most, range_.most + 2)};
  }

  /// The accumulator's own rounding.
  Rounder rounder(const Bounds& bounds) const {
    return {how_.rounded_to ? *how_.rounded_to : how_.format, how_.rounding, how_.result_subnormals,
            how_.zero_sign != ZeroSign::positive, bounds};
  }

  /// Whether rounder() alone makes a result of an aligned sum, whose zero is +0.
  bool rounds_in_one_step() const { return how_.zero_sign != ZeroSign::ieee && !rounds_twice(); }

  /// Calls `action(first)` with the first packed k of each block, after flushing c wherever the model does.
  template <class Action>
  HWY_INLINE void for_each_block(Action action) {
    const int span = job_.recipe.span;
    const bool flushes = how_.addend_subnormals != Subnormals::keep;
    for (int first = 0, depth = job_.depth, next_instruction = 0; first < depth; first += span) {
      prefetch_ahead(job_, first, first + span);
      if (flushes && first == next_instruction) {
        next_instruction += job_.recipe.k;
        const Doubles least_normal = splat(power_of_two(how_.format.min_exponent()));
        for (int i = 0; i < count_; ++i) c.set(i, flush(c[i], least_normal, how_.addend_subnormals));
      }
      action(first);
    }
  }

  /// Ends a block whose sums came from alignment. They are +0 where they are zero, so one that may be -0 is
  /// declined.
  void take_aligned(Cells& sums, const Rounder& rounder) {
    if (how_.zero_sign == ZeroSign::ieee) {
      for (int i = 0; i < count_; ++i) {
        const auto may_be_negative =
            with_sign_of(splat(1), how_.rounding == Rounding::rd ? splat(-1) : c[i]) < hn::Zero(df);
        sums.set(i, decline_if(hn::And(sums[i] == hn::Zero(df), may_be_negative), sums[i]));
      }
    }
    round_into(c, sums, rounder);
  }

  /// Gives the zeros among sums that came from IEEE additions the model's sign.
  void sign_zeros(Cells& sums) const {
    if (how_.zero_sign != ZeroSign::ieee) {
      for (int i = 0; i < count_; ++i) sums.set(i, sums[i] + hn::Zero(df));
    } else if (how_.rounding == Rounding::rd) {
      for (int i = 0; i < count_; ++i) sums.set(i, decline_if(sums[i] == hn::Zero(df), sums[i]));
    }
  }

  /// Ends a block by adding c to its sums, which have at most `fraction_bits`.
  void add_and_take(Cells& sums, int fraction_bits, const Rounder& rounder) {
    if (how_.zero_sign == ZeroSign::ieee && how_.rounding == Rounding::rne && !how_.rounded_to) {
      return rounder.add_and_round(c.data, sums.data, count_, fraction_bits > how_.format.fraction_bits);
    }
    for (int i = 0; i < count_; ++i) sums.set(i, sticky_add(sums[i], c[i]));
    sign_zeros(sums);
    round_into(c, sums, rounder);
  }

  void round_into(Cells& results, const Cells& sums, const Rounder& rounder) const {
    rounder.round(sums.data, results.data, count_);
    if (!rounds_twice()) return;
    Rounder(how_.format, Rounding::rz, Subnormals::keep, how_.zero_sign != ZeroSign::positive)
        .round(results.data, results.data, count_);
  }

  /// As Kernels::advance promises.
  bool store() const {
    // Results are below 2^513, so only a NaN has both leading bits of its exponent set.
    Bits both = hn::Zero(du64);
    for (int i = 0; i < count_; ++i)
      both = hn::OrAnd(both, hn::ShiftLeft<1>(bits_of(c[i])), hn::ShiftLeft<2>(bits_of(c[i])));
    if (!all_finite_ || !hn::AllTrue(di64, hn::BitCast(di64, both) > hn::Set(di64, -1))) {
      std::memcpy(job_.results, c.data, count_ * sizeof(Doubles));
      return false;
    }
    const auto place = places_of(job_);
    for_each_cell(job_, [&](const Cell& cell) TCNUM_LANES { hn::Store(c[cell.index], df, place(cell)); });
    return true;
  }

  Cells c;

 private:
  bool rounds_twice() const {
    if (!how_.rounded_to) return false;
    const Format& first = *how_.rounded_to;
    return first.fraction_bits > how_.format.fraction_bits ||
           first.exponent_bits != how_.format.exponent_bits || first.bias != how_.format.bias ||
           first.encoding != how_.format.encoding;
  }

  const Job& job_;
  const Accumulation& how_;
  int count_;
  TagRange range_{};  ///< Of the leading bits of the non-zero accumulators.
  bool all_finite_ = true;
};
