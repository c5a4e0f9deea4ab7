// A job's accumulators: loading them, the last step of each block, and storing them.
#if defined(TCNUM_ACCUMULATOR_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TCNUM_ACCUMULATOR_INL
#undef TCNUM_ACCUMULATOR_INL
#else
#define TCNUM_ACCUMULATOR_INL
#endif

#include <algorithm>
#include <bit>

#include "engine/simd/lanes/rounder-inl.hpp"
#include "engine/simd/sums/products-inl.hpp"

#if TCNUM_HAS_KERNELS
HWY_BEFORE_NAMESPACE();
namespace tcnum::detail::simd::HWY_NAMESPACE {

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
    const auto* fused = std::get_if<Fused>(&job.recipe.model.summation);
    if (fused != nullptr && fused->alignment_rounding == Rounding::stochastic)
      draws_before_result_ = job.recipe.span + 1;
    is_stochastic_ = draws_before_result_ > 0 || how_.rounding == Rounding::stochastic;
    if (is_stochastic_) find_output_keys();
    all_finite_ = range_.most <= f64.max_exponent();
    if (all_finite_) return;
    PowerRange finite_leads;
    for (int i = 0; i < count_; ++i) {
      c.set(i, hn::IfThenElseZero(hn::IsFinite(c[i]), c[i]));
      finite_leads.add(binade(c[i]));
    }
    range_ = finite_leads.range();
  }

  int count() const { return count_; }
  /// Every c is a multiple of 2 to this power as the job starts.
  int grain() const { return range_.least - how_.format.fraction_bits; }

  /// Every c is below 2 to this power in magnitude as the job starts.
  int ceiling() const { return range_.most + 1; }

  // Within for_each_block(), for a stochastic unit.
  HWY_INLINE Bits block_key(int cell) const { return block_keys_[cell]; }
  HWY_INLINE Doubles result_draw(int cell) const { return result_draws_[cell]; }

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
    return {how_.rounded_to ? *how_.rounded_to : how_.format,
            how_.rounding,
            how_.result_subnormals,
            how_.zero_sign != ZeroSign::positive,
            bounds,
            job_.recipe.marks_overflow};
  }

  /// Calls `action(first)` with the first packed k of each block, and does what the model does to c where an
  /// instruction starts and ends.
  template <class Action>
  HWY_INLINE void for_each_block(Action action) {
    const int span = job_.recipe.span;
    const bool acts = acts_at_instructions(how_);
    for (int first = 0, depth = job_.depth, next_instruction = 0; first < depth; first += span) {
      prefetch_ahead<row_piece_bytes>(job_, first, first + span);
      if (acts && first == next_instruction) {
        next_instruction += job_.recipe.k;
        start_instruction();
      }
      if (is_stochastic_) draw_for_block(job_.begin + first / job_.recipe.places);
      action(first);
      if (acts && first + span == next_instruction) hold_in(how_.result_format);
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
    rounder.round(sums.data, results.data, count_, result_draws_.data);
    if (!rounds_twice()) return;
    Rounder(how_.format, Rounding::rz, Subnormals::keep, how_.zero_sign != ZeroSign::positive)
        .round(results.data, results.data, count_);
  }

  /// As Kernels::advance promises.
  bool store() const {
    // Only from 2^513 on does a double have both leading bits of its exponent set.
    Bits both = hn::Zero(du64);
    for (int i = 0; i < count_; ++i)
      both = hn::OrAnd(both, hn::ShiftLeft<1>(bits_of(c[i])), hn::ShiftLeft<2>(bits_of(c[i])));
    if (!all_finite_ || !hn::AllTrue(di64, hn::BitCast(di64, both) > hn::Set(di64, -1))) {
      const Doubles marker = splat(job_.recipe.marks_overflow ? overflow_marker : HUGE_VAL);
      for (int i = 0; i < count_; ++i)
        store_result(hn::IfThenElse(hn::Abs(c[i]) == marker, with_sign_of(splat(HUGE_VAL), c[i]), c[i]), i);
      return false;
    }
    const auto place = places_of(job_);
    for_each_cell(job_, [&](const Cell& cell) TCNUM_LANES { hn::Store(c[cell.index], df, place(cell)); });
    return true;
  }

  Cells c;

 private:
  HWY_INLINE void store_result(Doubles x, int cell) const { hn::Store(x, df, job_.results + cell * lanes); }

  HWY_NOINLINE void start_instruction() {
    hold_in(how_.addend_format);
    if (how_.addend_subnormals == Subnormals::keep) return;
    const Doubles least_normal = splat(power_of_two(how_.format.min_exponent()));
    for (int i = 0; i < count_; ++i) c.set(i, flush(c[i], least_normal, how_.addend_subnormals));
  }

  void hold_in(const std::optional<Format>& registers) {
    if (registers) Rounder(*registers, Rounding::rne, Subnormals::keep, true).round(c.data, c.data, count_);
  }

  HWY_NOINLINE void find_output_keys() {
    const int width = job_.b.vectors * lanes;
    for (int i = 0; i < job_.a.rows; ++i) {
      for (int j = 0; j < width; ++j)
        output_keys_.data[i * width + j] = job_.keys.unit(job_.recipe.model, job_.origin + Position{0, i, j});
    }
  }

  HWY_NOINLINE void draw_for_block(Index k) {
    for (int i = 0; i < count_; ++i) block_keys_.set(i, mix_lanes(output_keys_[i], k));
    if (how_.rounding != Rounding::stochastic) return;
    for (int i = 0; i < count_; ++i) result_draws_.set(i, draw(block_keys_[i], draws_before_result_));
  }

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
  bool is_stochastic_ = false;
  int draws_before_result_ = 0;
  CellsOf<std::uint64_t> output_keys_;
  CellsOf<std::uint64_t> block_keys_;
  Cells result_draws_;
};

}  // namespace tcnum::detail::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
#endif
