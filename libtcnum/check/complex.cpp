// A complex result is judged as that of the real product which it is.
#include "plan/complex.hpp"

#include <cmath>

#include "check/given_result.hpp"
#include "check/verdict/clusters.hpp"
#include "check/verdict/judge.hpp"
#include "check/verdict/product.hpp"
#include "model/schemes.hpp"
#include "plan/bind.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"
#include "tcnum/complex_check.hpp"

namespace tcnum {
namespace detail {
namespace {

/// Makes the matrix whose columns are the real and imaginary parts in turn.
Matrix make_pairs(const Format& format, const Shape& shape, const auto& codes_at) {
  Matrix pairs(format, {shape.batches, shape.rows, 2 * shape.columns});
  for_each_position(shape, [&](const Position& at) {
    const auto [real, imag] = codes_at(at);
    pairs.set_code({at.batch, at.row, 2 * at.column}, real);
    pairs.set_code({at.batch, at.row, 2 * at.column + 1}, imag);
  });
  return pairs;
}

/// Then the real product's check also finds a kernel that converts in another way. A directed rounding must
/// come first, since the real product negates some of the parts.
bool may_convert_later(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule) {
  const auto is_f32 = [](const ComplexView& x) { return x.real.format == f32 && x.imag.format == f32; };
  const Rounding rounding = schedule.convert.value_or(Rounding::rne);
  return is_f32(operands.a) && is_f32(operands.b) && unit.model.b != f64 && !schedule.multiword &&
         rounding != Rounding::ru && rounding != Rounding::rd && rounding != Rounding::stochastic;
}

/// A real product whose terms are those of alpha A B + beta C, so that its bound holds for them.
class RealEquivalent {
 public:
  RealEquivalent(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                 ComplexTerms terms)
      : unit_(unit), product_(unit, operands, schedule, terms, may_convert_later(unit, operands, schedule)) {
    if (schedule.alpha_imag == 0) {
      product_.schedule.alpha = schedule.alpha;
    } else {
      add_complex_alpha(schedule);
    }
    if (operands.c && (schedule.beta != 0 || schedule.beta_imag != 0))
      add_c(*operands.c, result_shape(unit, operands), schedule);
  }

  CheckResult judge(const Matrix& actual, const Execution& execution) const {
    const Operands operands{.a = product_.a, .b = product_.b, .c = c_, .b_scale = scales_, .bias = bias_};
    return check(actual, unit_, operands, product_.schedule, {}, execution);
  }

 private:
  /// alpha A B is A B times alpha's real part, and A (i B) times its imaginary one. Those are two blocks of k
  /// with a scale each. Operands in f64 take the scales themselves, which the longer sum's bound covers.
  void add_complex_alpha(const Schedule& schedule) {
    const Matrix a = std::move(product_.a), b = std::move(product_.b);
    const Index k = b.shape().rows;
    const double parts[] = {schedule.alpha, schedule.alpha_imag};
    const bool takes_scales = b.format() == f64;
    product_.a = Matrix(a.format(), {a.shape().batches, a.shape().rows, 2 * k});
    product_.b = Matrix(b.format(), {b.shape().batches, 2 * k, b.shape().columns});
    for (const Index block : {0, 1}) {
      copy_codes(a, product_.a.mutable_view().slice({0, 0, block * k}, a.shape()));
      for_each_position(b.shape(), [&](const Position& at) {
        Code code = b.code({at.batch, at.row, at.column ^ block});
        if (block == 1 && at.column % 2 == 0) code = negated(b.format(), code);
        if (takes_scales) code = from_double(f64, parts[block] * to_double(f64, code));
        product_.b.set_code({at.batch, block * k + at.row, at.column}, code);
      });
    }
    product_.schedule.split_k_count *= 2;
    if (takes_scales) return;
    scales_ = Matrix(view(parts, 2, 1));
    product_.schedule.b_scale_layout = ScaleLayout(0, k);
  }

  /// A complex epilogue rounds each term of beta C more often than a real one does. So C is beta C and twice
  /// the size of those terms, and the bias takes that away again.
  void add_c(const ComplexView& given, const Shape& shape, const Schedule& schedule) {
    const ComplexView c(broadcast(given.real, shape), broadcast(given.imag, shape), given.is_conjugated);
    const auto in_f64 = [&](const auto& value_of) {
      return make_pairs(f64, shape, [&](const Position& at) {
        const std::complex<double> value = value_of(c.value(at));
        return std::pair(from_double(f64, value.real()), from_double(f64, value.imag()));
      });
    };
    if (schedule.alpha_imag == 0 && schedule.beta_imag == 0) {
      c_ = in_f64(std::identity());
      product_.schedule.beta = schedule.beta;
      return;
    }
    const std::complex beta(schedule.beta, schedule.beta_imag);
    const auto margin = [&](std::complex<double> x) {
      const double size = 2 * std::abs(beta) * std::abs(x);
      return std::isfinite(size) ? std::complex(size, size) : 0;
    };
    c_ = in_f64([&](std::complex<double> x) { return beta * x + margin(x); });
    bias_ = in_f64([&](std::complex<double> x) { return -margin(x); });
  }

  const Unit& unit_;
  ComplexAsReal product_;
  std::optional<Matrix> c_, bias_, scales_;
};

/// A right kernel may also make four whole products, whose sums can be far larger than the result.
CheckResult judge_parts(const Matrix& actual, const Unit& unit, const ComplexOperands& operands,
                        const Schedule& schedule, const Execution& execution) {
  const auto judge = [&](ComplexTerms terms) {
    return RealEquivalent(unit, operands, schedule, terms).judge(actual, execution);
  };
  CheckResult result =
      judge(schedule.complex_terms == ComplexTerms::pairs ? ComplexTerms::pairs : ComplexTerms::by_a);
  const auto is_acquitted = [](const CheckResult& x) { return x.verdict != Verdict::wrong && !x.excused; };
  if (is_acquitted(result) || result.proved > 0) return result;
  CheckResult other = judge(ComplexTerms::separate);
  return is_acquitted(other) || other.verdict < result.verdict ? other : result;
}

Position output_of(Position part) { return {part.batch, part.row, part.column / 2}; }

/// Measures the differences from `expected`. Returns the outputs that differ.
std::vector<Index> compare_pairs(CheckResult& result, const Matrix& actual, const Matrix& expected) {
  std::vector<Index> differing;
  Index number = 0, counted = 0;
  double ulps_sum = 0;
  result.same_value = 0;
  result.max_ulps = 0;
  result.max_absolute = result.max_relative = 0;
  for_each_position(result.shape, [&](const Position& output) {
    bool differs = false, has_same_value = true;
    for (const Index which : {0, 1}) {
      const Position at{output.batch, output.row, 2 * output.column + which};
      if (actual.code(at) == expected.code(at)) continue;
      const auto ulps = ulps_between(result.format, expected.code(at), actual.code(at));
      const double error = std::abs(actual.value(at) - expected.value(at));
      const double size = std::abs(ComplexView::of_pairs(expected).value(output));
      differs = true;
      has_same_value &= error == 0 || (std::isnan(error) && ulps == 0);
      result.max_ulps = std::max(result.max_ulps, ulps.value_or(0));
      ulps_sum += static_cast<double>(ulps.value_or(0));
      counted += ulps.has_value();
      if (std::isfinite(error)) result.max_absolute = std::max(result.max_absolute, error);
      if (std::isfinite(error / size)) result.max_relative = std::max(result.max_relative, error / size);
      if (!result.worst) result.worst = {at, 0, actual.code(at), {}, -HUGE_VAL, HUGE_VAL};
    }
    if (differs) differing.push_back(number);
    result.same_value += differs && has_same_value;
    ++number;
  });
  result.differing = std::ssize(differing);
  result.mean_ulps = ulps_sum / static_cast<double>(std::max<Index>(counted, 1));
  return differing;
}

/// Only these mean the same of a complex product as of the real one.
bool carries_over(Cause::Kind kind) {
  using enum Cause::Kind;
  return kind == conversion || kind == truncating_store || kind == narrow_store || kind == digits ||
         kind == unwritten || kind == factor;
}

/// A result that is right but for a conjugation.
std::optional<Cause> find_conjugation(const Matrix& actual, const Unit& unit, const ComplexOperands& operands,
                                      const Schedule& schedule, const Execution& execution) {
  const auto& [a, b, c] = operands;
  const std::pair<const char*, ComplexOperands> slips[] = {
      {"A is", {a.conjugated(), b, c}},
      {"B is", {a, b.conjugated(), c}},
      {"A and B are", {a.conjugated(), b.conjugated(), c}}};
  for (const auto& [subject, others] : slips) {
    if (judge_parts(actual, unit, others, schedule, execution).verdict != Verdict::wrong)
      return Cause{Cause::Kind::transposed_operand, concat(subject, " conjugated, or should be and is not")};
  }
  return std::nullopt;
}

[[gnu::noinline]] CheckResult check_every_output(const ComplexView& actual, const Unit& unit,
                                                 const ComplexOperands& operands, const Schedule& schedule,
                                                 const Execution& execution) {
  const ComplexMatrix expected = matmul(unit, operands, schedule, execution);
  const Shape shape = expected.shape();
  const Format& out = expected.format();
  const GivenResult real(actual.real, shape, out), imag(actual.imag, shape, out);
  const Matrix given = make_pairs(out, shape, [&](const Position& at) {
    return std::pair(real.code(at), actual.is_conjugated ? negated(out, imag.code(at)) : imag.code(at));
  });
  if (given == expected.pairs()) return {.format = out, .shape = shape, .checked = shape.size()};

  CheckResult result = judge_parts(given, unit, operands, schedule, execution);
  result.verdict = std::max(result.verdict, Verdict::rounding);
  result.shape = shape;
  result.checked = shape.size();
  if (result.worst && result.worst->actual == expected.pairs().code(result.worst->at)) result.worst.reset();
  const std::vector<Index> differing = compare_pairs(result, given, expected.pairs());
  Discrepancy& worst = result.worst.value();
  worst.expected = expected.pairs().code(worst.at);
  worst.ulps = ulps_between(out, worst.expected, worst.actual);
  worst.at = output_of(worst.at);

  std::vector<Index>& wrong = result.wrong_outputs;
  for (Index& part : wrong) part /= 2;
  wrong.erase(std::unique(wrong.begin(), wrong.end()), wrong.end());
  result.wrong = std::ssize(wrong);
  result.proved = std::min(result.proved, result.wrong);
  result.loosely_bounded = std::min(result.loosely_bounded, result.differing);
  result.clusters = find_clusters(shape, wrong.empty() ? differing : wrong, 1);
  if (result.cause && !carries_over(result.cause->kind)) {
    result.cause = {Cause::Kind::order, "it is summed in another order that libraries use"};
    if (result.verdict == Verdict::wrong) {
      result.cause.reset();
      result.doubt.clear();
    }
  }
  if (2 * result.wrong > result.checked) {
    if (auto cause = find_conjugation(given, unit, operands, schedule, execution)) result.cause = cause;
  }
  doubt_if_spoilt(result, unit, operands, schedule, execution);
  return result;
}

/// Every `step`-th row and column of each batch.
struct SampleGrid {
  SampleGrid(const Shape& whole, const Sample& sample) : shape(whole) {
    // An odd step meets every place within a kernel's tiles.
    const auto count_at = [&](Index side, Index each) { return divide_up(side, each); };
    while (step + 2 < std::max(whole.rows, whole.columns) &&
           whole.batches * count_at(whole.rows, step + 2) * count_at(whole.columns, step + 2) >= sample.size)
      step += 2;
    shape = {whole.batches, count_at(whole.rows, step), count_at(whole.columns, step)};
    const auto offset = [&](Index side, Index count, std::uint64_t which) {
      return static_cast<Index>(mix(sample.seed, which) %
                                static_cast<std::uint64_t>(side - (count - 1) * step));
    };
    origin = {0, offset(whole.rows, shape.rows, 0), offset(whole.columns, shape.columns, 1)};
  }

  /// A side of 1 repeats.
  ComplexView rows_of(const ComplexView& x) const { return thinned(x, origin.row, shape.rows); }
  ComplexView columns_of(const ComplexView& x) const {
    return thinned(x.transposed(), origin.column, shape.columns).transposed();
  }
  Position place_of(const Position& at) const {
    return {at.batch, origin.row + at.row * step, origin.column + at.column * step};
  }

  Position origin;
  Shape shape;
  Index step = 1;

 private:
  ComplexView thinned(const ComplexView& x, Index first, Index count) const {
    if (x.shape().rows == 1) return x;
    ComplexView part = x.slice({0, first, 0}, {x.shape().batches, count, x.shape().columns});
    part.real.strides.row *= step;
    part.imag.strides.row *= step;
    return part;
  }
};

}  // namespace
}  // namespace detail

CheckResult check(const ComplexView& actual, const Unit& unit, const ComplexOperands& operands,
                  const Schedule& schedule, const Sample& sample, const Execution& execution) {
  if (sample.size < 0)
    detail::fail("the sample's size is ", sample.size, "; it must be positive, or 0 for all");
  const detail::FloatEnvironment environment;
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(actual.real.format);
  const Shape shape = detail::check_complex(unit, operands, storing);
  // A stochastic rounding depends on the output's place, and some schemes on the other outputs.
  if (sample.size == 0 || sample.size >= shape.size() || is_stochastic(unit, storing) ||
      (storing.multiword && detail::reads_whole_operands(*storing.multiword)) || actual.real.shape != shape ||
      actual.imag.shape != shape)
    return detail::check_every_output(actual, unit, operands, storing, execution);

  const detail::SampleGrid grid(shape, sample);
  ComplexOperands thinned{grid.rows_of(operands.a), grid.columns_of(operands.b)};
  if (operands.c) thinned.c = grid.rows_of(grid.columns_of(*operands.c));
  CheckResult result =
      detail::check_every_output(grid.rows_of(grid.columns_of(actual)), unit, thinned, storing, execution);
  result.shape = shape;
  if (result.worst) result.worst->at = grid.place_of(result.worst->at);
  for (Index& number : result.wrong_outputs) {
    const Position at = grid.place_of(grid.shape.position(number));
    number = (at.batch * shape.rows + at.row) * shape.columns + at.column;
  }
  const double coverage = static_cast<double>(result.checked) / static_cast<double>(shape.size());
  result.clusters = detail::find_clusters(shape, result.wrong_outputs, coverage);
  return result;
}

}  // namespace tcnum
