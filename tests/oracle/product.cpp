// A whole product, one output at a time, by the contracts of schedule.hpp and operands.hpp.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "oracle/block.hpp"
#include "oracle/formats.hpp"
#include "oracle/oracle.hpp"

namespace tcnum::oracle {
namespace {

Index ceiling(Index x, Index y) { return x / y + (x % y != 0 ? 1 : 0); }

/// Consecutive places that instructions run over. Those from `end` on hold zeros.
struct Stretch {
  Index begin;
  Index end;
  Index places;
};

using Chain = std::vector<Stretch>;

/// Each split's stretches.
std::vector<Chain> deal_k(const Unit& unit, const Schedule& schedule, Index k) {
  k -= schedule.drop_last;
  const Index tile = schedule.split_k_tile > 0 ? schedule.split_k_tile : unit.k;
  Index run = schedule.split_k_size > 0 ? schedule.split_k_size : k;
  if (schedule.split_k_count > 0) {
    run = schedule.split_k_interleaved ? tile : tile * ceiling(ceiling(k, tile), schedule.split_k_count);
  }
  std::vector<Index> starts;
  for (Index begin = 0; begin < k; begin += run) starts.push_back(begin);
  if (const Index tiles = ceiling(k, tile), count = schedule.split_k_count;
      schedule.split_k_balanced && tiles > count) {
    starts.clear();
    for (Index n = 0; n < count; ++n)
      starts.push_back(tile * (n * (tiles / count) + std::max<Index>(n - (count - tiles % count), 0)));
  }
  if (schedule.split_k_at && schedule.split_k_size + schedule.split_k_count == 0) {
    for (const Index start : schedule.split_k_at->values) {
      if (start < k) starts.push_back(start);
    }
  }
  starts.push_back(k);
  std::vector<Chain> splits(1);
  for (Index n = 0; n + 1 < std::ssize(starts); ++n) {
    const auto owner =
        static_cast<std::size_t>(schedule.split_k_interleaved ? n % schedule.split_k_count : n);
    splits.resize(std::max(splits.size(), owner + 1));
    Index begin = starts[n];
    const Index end = starts[n + 1];
    if (schedule.residue_first > 0 && (end - begin) % schedule.residue_first != 0) {
      const Index residue_end = begin + (end - begin) % schedule.residue_first;
      splits[owner].push_back({begin, residue_end, schedule.residue_first});
      begin = residue_end;
    }
    splits[owner].push_back({begin, end, end - begin});
  }
  return splits;
}

/// A split's chains, when a new one starts after every `interval` places.
std::vector<Chain> promoted_chains(const Chain& split, Index interval) {
  if (interval == 0 || split.empty()) return {split};
  std::vector<Chain> chains;
  Index done = 0;
  for (const Stretch& stretch : split) {
    for (Index place = 0; place < stretch.places; ++place, ++done) {
      if (done % interval == 0) chains.emplace_back();
      const Index k = std::min(stretch.begin + place, stretch.end);
      if (place == 0 || done % interval == 0) chains.back().push_back({k, k, 0});
      chains.back().back().end = std::min(k + 1, stretch.end);
      ++chains.back().back().places;
    }
  }
  return chains;
}

/// A split's stretches, with their places dealt to the lanes. Lanes that get none are left out.
std::vector<Chain> deal_to_lanes(const Chain& split, Index lanes, Index run) {
  if (lanes < 2 || split.empty()) return {split};
  std::vector<Chain> dealt;
  Index done = 0;
  for (const Stretch& stretch : split) {
    for (Index place = 0; place < stretch.places; ++place, ++done) {
      const auto owner = static_cast<std::size_t>(done / run % lanes);
      dealt.resize(std::max(dealt.size(), owner + 1));
      const Index k = std::min(stretch.begin + place, stretch.end);
      if (place == 0 || done % run == 0) dealt[owner].push_back({k, k, 0});
      dealt[owner].back().end = std::min(k + 1, stretch.end);
      ++dealt[owner].back().places;
    }
  }
  return dealt;
}

/// How many elements of a side share one of `count` scales.
Index scale_side(Index extent, Index count) {
  for (Index side = 1; side < 2 * extent; side *= 2) {
    if (ceiling(extent, side) == count) return side;
  }
  return extent / count;
}

class Output {
 public:
  Output(const Unit& unit, const Operands& operands, const Schedule& schedule, const Position& at)
      : unit_(unit),
        model_(unit.model),
        operands_(operands),
        schedule_(schedule),
        at_(at),
        k_(operands.b.shape.rows) {
    if (!model_.scaling && k_ > 0) {
      scaled_ = operands.a_scale || operands.b_scale;
      if (operands.a_scale) scales_span_ = scale_side(k_, operands.a_scale->shape.columns);
      if (operands.b_scale)
        scales_span_ = std::min(scales_span_, scale_side(k_, operands.b_scale->shape.rows));
    }
    const bool plain = !schedule.split_k_at && schedule.split_k_size == 0 && schedule.split_k_count == 0 &&
                       schedule.promote_every == 0 && schedule.lanes < 2 && schedule.alpha == 1 &&
                       schedule.beta == 1 && !scaled_ && !schedule.epilogue;
    if (operands.c && schedule.beta != 0) {
      c_in_chain_ = schedule.addend == Addend::chain || (schedule.addend == Addend::automatic && plain);
      c_in_epilogue_ = !c_in_chain_;
    }
  }

  Code code() const {
    const Index interval =
        schedule_.promote_every == 0 && scales_vary() ? scales_span_ : schedule_.promote_every;
    Code c = c_in_chain_ ? element(*operands_.c, at_.row, at_.column, accumulator(), {}) : 0;
    std::vector<Real> partials;
    Code last = 0;
    int chains = 0;
    for (const Chain& split : deal_k(unit_, schedule_, k_)) {
      std::vector<Real> of_lanes;
      for (const Chain& lane :
           deal_to_lanes(split, schedule_.lanes, schedule_.lane_run > 0 ? schedule_.lane_run : unit_.k)) {
        std::optional<Real> sum;
        for (const Chain& chain : promoted_chains(lane, interval)) {
          last = run(chain, std::exchange(c, 0));
          ++chains;
          const Real value = value_of(accumulator(), last);
          if (scales_vary()) {
            sum = promote(sum.value_or(0), in_register(value), std::min(chain[0].begin, k_ - 1));
          } else {
            sum = sum ? in_register(*sum + value, true) : value;
          }
        }
        of_lanes.push_back(*sum);
      }
      partials.push_back(reduce(of_lanes, schedule_.lane_reduction));
    }
    if (schedule_.reduction == Reduction::serial && partials.size() > 1)
      return stored(serial_total(partials));
    for (Real& partial : partials) partial = as_partial(partial);
    const bool untouched =
        chains == 1 && !has_epilogue() && !schedule_.partial_format && out() == accumulator();
    return untouched && value_of(out(), last).is_nan()
               ? last
               : stored(epilogue(reduce(partials, schedule_.reduction, schedule_.split_k_count)));
  }

 private:
  const Format& accumulator() const { return model_.accumulation.format; }
  Format out() const { return schedule_.out.value_or(accumulator()); }
  bool scales_vary() const { return scales_span_ < k_; }
  bool has_epilogue() const {
    return c_in_epilogue_ || operands_.bias || schedule_.alpha != 1 || (scaled_ && !scales_vary());
  }

  /// A matrix with one batch, row or column repeats it.
  Code given(const MatrixView& matrix, Index row, Index column) const {
    return matrix.code(
        {at_.batch % matrix.shape.batches, row % matrix.shape.rows, column % matrix.shape.columns});
  }

  Real value(const MatrixView& matrix, Index row, Index column) const {
    return value_of(matrix.format, given(matrix, row, column));
  }

  Code element(const MatrixView& matrix, Index row, Index column, const Format& to,
               const Conversion& how) const {
    const Code word = given(matrix, row, column);
    return matrix.format == to ? word : converted(matrix.format, word, to, how);
  }

  Code operand(const MatrixView& matrix, Index row, Index column, const Format& to) const {
    if (matrix.format == f32 && to == tf32 && !schedule_.convert) return given(matrix, row, column);
    const Rounding usual = to == tf32 ? Rounding::rz : Rounding::rne;
    const Conversion how{schedule_.convert.value_or(usual), schedule_.convert_overflow};
    if (to != tf32 || matrix.format == tf32 || matrix.format == f32)
      return element(matrix, row, column, to, how);
    return converted(f32, element(matrix, row, column, f32, {Rounding::rne, how.overflow}), to, how);
  }

  /// The product that a stretch has at `place`, which counts stored elements.
  Pair pair(const Stretch& stretch, Index place) const {
    Index column = stretch.begin + place;
    Index k = column;
    if (unit_.sparsity != Sparsity::dense) {
      const Index group = unit_.sparsity == Sparsity::four_of_eight ? 8
                          : unit_.sparsity == Sparsity::two_of_four ? 4
                                                                    : 2;
      column = stretch.begin / 2 + place;
      k = column / (group / 2) * group;
      if (k < stretch.end) k += static_cast<Index>(given(*operands_.a_index, at_.row, column)) % group;
    }
    Pair made;
    if (k < stretch.end) {
      made.a = operand(operands_.a, at_.row, column, model_.a);
      made.b = operand(operands_.b, k, at_.column, model_.b);
    }
    if (model_.scaling && k - k % model_.scaling->block < stretch.end) {
      const auto& [format, length] = *model_.scaling;
      made.a_scale = value_of(format, element(*operands_.a_scale, at_.row, k / length, format, {}));
      made.b_scale = value_of(format, element(*operands_.b_scale, k / length, at_.column, format, {}));
    }
    return made;
  }

  Code run(const Chain& chain, Code c) const {
    const Index products = unit_.sparsity == Sparsity::dense ? unit_.k : unit_.k / 2;
    for (const Stretch& stretch : chain) {
      std::vector<Pair> pairs;
      for (Index place = 0; place < ceiling(stretch.places, unit_.k) * products; ++place) {
        pairs.push_back(pair(stretch, place));
        if (std::ssize(pairs) < model_.block_size) continue;
        c = block(model_, pairs, c, place % products < model_.block_size, (place + 1) % products == 0);
        pairs.clear();
      }
    }
    return c;
  }

  /// Rounds as the kernel's own arithmetic does. `whole` is whether nothing fractional has met the sum.
  Real in_register(const Real& x, bool whole = false) const {
    const Format& format = accumulator();
    if (format.encoding == Encoding::integer)
      return whole ? rounded(s32, x, Rounding::rz, Overflow::wrap) : rounded(f32, x);
    const bool fits = format.fraction_bits <= 23 && largest_exponent(format) <= 127 &&
                      least_normal_exponent(format) - format.fraction_bits >= -149;
    return rounded(fits ? f32 : f64, x);
  }

  /// The kernel's scale for one element of an operand of the given shape.
  Real scale(const std::optional<MatrixView>& scales, const Shape& covered, Index row, Index column) const {
    if (!scales) return 1;
    return in_register(value(*scales, row / scale_side(covered.rows, scales->shape.rows),
                             column / scale_side(covered.columns, scales->shape.columns)));
  }

  Real a_scale(Index k) const {
    return scale(operands_.a_scale, {1, operands_.a.shape.rows, k_}, at_.row, k);
  }
  Real b_scale(Index k) const { return scale(operands_.b_scale, operands_.b.shape, k, at_.column); }
  Index scaled_rows() const { return operands_.a_scale ? operands_.a_scale->shape.rows : 0; }
  Index scaled_columns() const { return operands_.b_scale ? operands_.b_scale->shape.columns : 0; }

  /// Adds a chain that starts at `k` to the sum, under its scales.
  Real promote(const Real& sum, const Real& chain, Index k) const {
    if (scaled_rows() == operands_.a.shape.rows && scaled_columns() == operands_.b.shape.columns &&
        scaled_columns() > 1)
      return in_register(in_register(chain * a_scale(k)) * b_scale(k) + sum);
    return in_register(chain * in_register(a_scale(k) * b_scale(k)) + sum);
  }

  Real as_partial(const Real& x) const {
    return schedule_.partial_format ? rounded(*schedule_.partial_format, x) : x;
  }

  Real reduce(std::vector<Real> sums, Reduction reduction, std::size_t planned = 0) const {
    const auto add = [&](const Real& x, const Real& y) { return in_register(x + y, !scales_vary()); };
    // Leaves `width` sums, each of which has taken in order those that lie a multiple of `width` after it.
    const auto fold = [&](std::size_t width) {
      for (std::size_t i = width; i < sums.size(); ++i) sums[i % width] = add(sums[i % width], sums[i]);
      sums.resize(std::min(width, sums.size()));
    };
    if (reduction == Reduction::reversed || reduction == Reduction::reversed_tree)
      std::reverse(sums.begin(), sums.end());
    if (reduction == Reduction::paired_halves) {
      for (std::size_t i = 0; i < sums.size(); i += 2)
        sums[i / 2] = i + 1 < sums.size() ? add(sums[i], sums[i + 1]) : sums[i];
      sums.resize((sums.size() + 1) / 2);
    }
    if (reduction == Reduction::halves || reduction == Reduction::paired_halves) {
      while (sums.size() > 1) fold(std::bit_ceil(sums.size()) / 2);
    }
    if (reduction == Reduction::in_fours) {
      for (const std::size_t width : {128, 64, 32, 4}) fold(width);
    }
    if (reduction == Reduction::buffered && sums.size() > 2) {
      const std::size_t splits = std::max(planned, sums.size());
      const std::vector<Real> last(sums.begin() + std::min(splits - 1, sums.size()), sums.end());
      sums.resize(sums.size() - last.size());
      fold((splits + 1) / 2);
      sums.insert(sums.begin(), last.begin(), last.end());
    }
    if (reduction == Reduction::last_first && sums.size() > 2 && sums.size() >= planned)
      std::rotate(sums.begin(), sums.end() - 1, sums.end());
    if (reduction == Reduction::tree || reduction == Reduction::reversed_tree) {
      for (std::size_t gap = 1; gap < sums.size(); gap *= 2) {
        for (std::size_t i = 0; i + gap < sums.size(); i += 2 * gap) sums[i] = add(sums[i], sums[i + gap]);
      }
      return sums[0];
    }
    for (std::size_t i = 1; i < sums.size(); ++i) {
      sums[0] = add(sums[0], sums[i]);
      if (reduction == Reduction::in_place) sums[0] = as_partial(sums[0]);
    }
    return sums[0];
  }

  /// The epilogue's rounding.
  Real r(const Real& x) const {
    const auto holds_integers = [](const Format& format) { return format.encoding == Encoding::integer; };
    const bool stores_totals =
        schedule_.reduction == Reduction::serial && deal_k(unit_, schedule_, k_).size() > 1;
    return in_register(
        x, schedule_.alpha == 1 && !scaled_ && (!operands_.bias || holds_integers(operands_.bias->format)) &&
               (!c_in_epilogue_ || (schedule_.beta == 1 && holds_integers(operands_.c->format))) &&
               (!stores_totals || holds_integers(schedule_.partial_format.value_or(out()))));
  }

  Real reloaded(const Real& x, Rounding rounding = Rounding::rne) const {
    return r(value_of(out(), converted(f64, code_of(f64, r(x)), out(), {rounding, schedule_.out_overflow})));
  }

  /// Not yet rounded.
  Real times_alpha(const Real& sum) const {
    if (!scaled_ || scales_vary()) return r(schedule_.alpha) * r(sum);
    if (scaled_rows() <= 1 && scaled_columns() <= 1)
      return r(r(schedule_.alpha) * r(a_scale(0) * b_scale(0))) * r(sum);
    return r(schedule_.alpha) * r(r(r(sum) * b_scale(0)) * a_scale(0));
  }

  Real with_c(const Real& sum) const {
    const Real x = times_alpha(sum);
    if (!c_in_epilogue_) return r(x);
    const Real beta_c = r(schedule_.beta) * r(value(*operands_.c, at_.row, at_.column));
    switch (schedule_.epilogue.value_or(EpilogueOrder::fused_alpha)) {
      case EpilogueOrder::fused_beta: return r(r(x) + beta_c);
      case EpilogueOrder::late_c: return r(reloaded(x) + r(beta_c));
      default: return r(x + r(beta_c));
    }
  }

  Real with_bias(const Real& x) const {
    if (!operands_.bias) return x;
    return r((schedule_.epilogue == EpilogueOrder::late_bias ? reloaded(x) : x) +
             r(value(*operands_.bias, at_.row, at_.column)));
  }

  Real epilogue(const Real& sum) const { return has_epilogue() ? with_bias(with_c(sum)) : sum; }

  Real serial_total(const std::vector<Real>& sums) const {
    const bool in_output = schedule_.partial_format.value_or(out()) == out();
    const bool is_late = schedule_.epilogue == EpilogueOrder::late_bias;
    Real total = is_late ? with_c(sums[0]) : with_bias(with_c(sums[0]));
    for (std::size_t i = 1; i < sums.size(); ++i)
      total =
          r(times_alpha(sums[i]) + (in_output ? reloaded(total, schedule_.out_rounding) : as_partial(total)));
    if (!in_output) total = as_partial(total);
    return is_late ? with_bias(total) : total;
  }

  Code stored(const Real& x) const {
    if (x.is_nan()) {
      return model_.nans.invalid ? converted(accumulator(), *model_.nans.invalid, out())
                                 : code_of(out(), rounded(out(), x));
    }
    return converted(f64, code_of(f64, x), out(), {schedule_.out_rounding, schedule_.out_overflow});
  }

  const Unit& unit_;
  const Model& model_;
  const Operands& operands_;
  const Schedule& schedule_;
  Position at_;
  Index k_;
  bool scaled_ = false;     ///< By the kernel, not by the unit.
  Index scales_span_ = k_;  ///< The stretch of k over which the kernel's scales stay the same.
  bool c_in_chain_ = false;
  bool c_in_epilogue_ = false;
};

}  // namespace

Matrix product(const Unit& unit, const Operands& operands, const Schedule& schedule) {
  Shape shape{std::max(operands.a.shape.batches, operands.b.shape.batches), operands.a.shape.rows,
              operands.b.shape.columns};
  for (const auto& other :
       {operands.c, operands.a_index, operands.a_scale, operands.b_scale, operands.bias}) {
    if (other) shape.batches = std::max(shape.batches, other->shape.batches);
  }
  Matrix d(schedule.out.value_or(unit.model.accumulation.format), shape);
  for_each_position(shape,
                    [&](const Position& at) { d.set_code(at, Output(unit, operands, schedule, at).code()); });
  return d;
}

}  // namespace tcnum::oracle
