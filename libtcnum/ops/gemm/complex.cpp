// Complex products: real ones on the unit, and then a complex epilogue.
#include "plan/complex.hpp"

#include <array>
#include <cmath>

#include "format/carrier.hpp"
#include "format/random.hpp"
#include "plan/bind.hpp"
#include "plan/fixed_point.hpp"
#include "plan/reduction.hpp"
#include "support/float_environment.hpp"
#include "support/progress.hpp"
#include "support/text.hpp"
#include "tcnum/multiword.hpp"

namespace tcnum {
namespace detail {
namespace {

/// Each part of alpha s + beta c has a term for each part of each factor.
enum FactorPart : std::uint8_t { alpha_re, alpha_im, beta_re, beta_im };

/// The order of the terms in a chain of fused multiply-adds, for the real and for the imaginary part.
struct TermOrder {
  std::array<FactorPart, 4> with_c[2];
  std::array<FactorPart, 2> without_c[2];
};

TermOrder term_order(ComplexEpilogue epilogue) {
  switch (epilogue) {
    case ComplexEpilogue::cutlass:
    case ComplexEpilogue::stream_k:
      return {{{beta_im, beta_re, alpha_re, alpha_im}, {beta_re, beta_im, alpha_re, alpha_im}},
              {{alpha_im, alpha_re}, {alpha_re, alpha_im}}};
    case ComplexEpilogue::split_k:
      return {{{alpha_im, alpha_re, beta_re, beta_im}, {alpha_im, alpha_re, beta_re, beta_im}},
              {{alpha_im, alpha_re}, {alpha_im, alpha_re}}};
    case ComplexEpilogue::small:
      return {{{beta_im, beta_re, alpha_re, alpha_im}, {beta_im, beta_re, alpha_re, alpha_im}},
              {{alpha_im, alpha_re}, {alpha_im, alpha_re}}};
    case ComplexEpilogue::gemv:
      return {{{beta_im, beta_re, alpha_re, alpha_im}, {beta_re, beta_im, alpha_im, alpha_re}},
              {{alpha_re, alpha_im}, {alpha_im, alpha_re}}};
    default:
      return {{{alpha_im, alpha_re, beta_re, beta_im}, {alpha_re, alpha_im, beta_im, beta_re}},
              {{alpha_im, alpha_re}, {alpha_re, alpha_im}}};
  }
}

/// `Real` is the type of the kernel's own arithmetic.
template <class Real>
class ComplexProduct {
 public:
  ComplexProduct(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                 const Execution& execution, const Shape& shape)
      : unit_(unit),
        operands_(operands),
        schedule_(schedule),
        execution_(execution),
        shape_(shape),
        order_(term_order(schedule.complex_epilogue)),
        alpha_(static_cast<Real>(schedule.alpha), static_cast<Real>(schedule.alpha_imag)),
        beta_(static_cast<Real>(schedule.beta), static_cast<Real>(schedule.beta_imag)) {}

  Report run(const MutableComplexView& d) {
    if (schedule_.multiword == MultiwordScheme::cublas_fp64) {
      Sums results = in_fixed_point();
      store(results, d);
      return report_;
    }
    const bool is_separate = schedule_.multiword || schedule_.complex_terms == ComplexTerms::separate;
    Sums sums = is_separate ? of_four_products() : of_unfolded_product();
    finish(sums);
    store(sums, d);
    return report_;
  }

 private:
  using Complex = std::complex<Real>;
  using Sums = std::vector<Complex>;  ///< In row-major order.

  static constexpr Format registers = *floating_format<Real>();

  Matrix multiply(const Operands& operands, Schedule schedule) {
    schedule.out = registers;
    schedule.out_rounding = Rounding::rne;
    schedule.out_overflow = Overflow::ieee;
    Matrix sums(registers, result_shape(unit_, operands));
    const Index earlier = report_.reference_blocks;
    report_ = matmul_into(sums.mutable_view(), unit_, operands, schedule, execution_);
    report_.reference_blocks += earlier;
    return sums;
  }

  /// Calls `action(element, position)` for each output.
  void for_each(Sums& sums, const auto& action) const {
    Complex* next = sums.data();
    for_each_position(shape_, [&](const Position& at) {
      if (at.column == 0) checkpoint(shape_.columns);
      action(*next++, at);
    });
  }

  /// A product of lone batches serves every batch of C.
  Sums read(const ComplexView& parts) const {
    const MatrixView real = for_all_batches(parts.real), imag = for_all_batches(parts.imag);
    Sums sums(shape_.size());
    for_each(sums, [&](Complex& x, const Position& at) {
      x = {*static_cast<const Real*>(real.address(at)), *static_cast<const Real*>(imag.address(at))};
    });
    return sums;
  }

  Sums of_four_products() {
    const Model model = apparent_unit(unit_, schedule_).model;
    const ComplexMatrix a = convert_operand(operands_.a, Side::a, model, schedule_);
    const ComplexMatrix b = convert_operand(operands_.b, Side::b, model, schedule_);
    Schedule plain = real_schedule(schedule_);
    plain.alpha = 1;
    Steps steps(4);
    const auto product = [&](Index step, const MatrixView& x, const MatrixView& y) {
      steps.begin(step);
      return multiply({x, y}, plain);
    };
    Sums sums = read({product(0, a.view().real, b.view().real), product(1, a.view().real, b.view().imag)});
    const Sums others =
        read({product(2, a.view().imag, b.view().real), product(3, a.view().imag, b.view().imag)});
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += Complex(-others[i].imag(), others[i].real());
    return sums;
  }

  Sums of_unfolded_product() {
    const ComplexAsReal real(unit_, operands_, schedule_, schedule_.complex_terms);
    if (schedule_.complex_epilogue != ComplexEpilogue::each_split || alpha_ == Complex(1))
      return read(real.fold(multiply({real.a, real.b}, real.schedule)));
    std::vector<Sums> stack;
    Steps steps(real.splits());
    Index done = 0;
    const auto push = [&](Index split) {
      steps.begin(done++);
      stack.push_back(read(real.fold(multiply(real.split(split), real.schedule))));
      for (Complex& x : stack.back()) x = chains(order_.without_c, x, {});
    };
    const auto add = [&] {
      Sums& total = stack.end()[-2];
      std::ranges::transform(total, stack.back(), total.begin(), std::plus());
      stack.pop_back();
    };
    add_up(schedule_.reduction, real.splits(), push, add, schedule_.split_k_count);
    alpha_ = 1;
    return std::move(stack.back());
  }

  /// cuBLAS's emulation multiplies the parts as they are stored, and leaves every sign to its epilogue.
  Sums in_fixed_point() {
    Schedule plain = real_schedule(schedule_);
    plain.alpha = 1;
    Steps steps(2);
    const auto times_b = [&](Index step, const MatrixView& x) {
      steps.begin(step);
      return read({multiply({x, operands_.b.real}, plain), multiply({x, operands_.b.imag}, plain)});
    };
    Sums sums = times_b(0, operands_.a.real);
    const Sums others = times_b(1, operands_.a.imag);
    const Real a_sign = operands_.a.is_conjugated ? -1 : 1;
    const Real b_sign = operands_.b.is_conjugated ? -1 : 1;
    // The real factor comes first in both parts.
    const auto add = [](Complex factor, Complex x, Complex sum) {
      return Complex(std::fma(factor.imag(), -x.imag(), std::fma(factor.real(), x.real(), sum.real())),
                     std::fma(factor.imag(), x.real(), std::fma(factor.real(), x.imag(), sum.imag())));
    };
    const auto scaled = [](Complex factor, Real x, Complex sum) {
      return Complex(std::fma(factor.real(), x, sum.real()), std::fma(factor.imag(), x, sum.imag()));
    };
    const Complex i_alpha(-alpha_.imag(), alpha_.real());
    std::optional<ComplexView> c = beta_ == Complex(0) ? std::nullopt : operands_.c;
    if (c) c = {broadcast(c->real, shape_), broadcast(c->imag, shape_), c->is_conjugated};
    const Complex* other = others.data();
    for_each(sums, [&](Complex& x, const Position& at) {
      Complex sum = scaled(alpha_, x.real(), -alpha_ * (a_sign * b_sign * other->imag()));
      Real first = a_sign * other->real();
      Real second = b_sign * x.imag();
      if (fixed_point::swaps_operands(shape_)) std::swap(first, second);
      sum = scaled(i_alpha, second, scaled(i_alpha, first, sum));
      x = c ? add(beta_, Complex(c->value(at)), sum) : sum;
      ++other;
    });
    return sums;
  }

  template <std::size_t Count>
  Complex chains(const std::array<FactorPart, Count> (&orders)[2], Complex s, Complex c) const {
    const Real factors[] = {alpha_.real(), alpha_.imag(), beta_.real(), beta_.imag()};
    const auto chain = [&](const std::array<FactorPart, Count>& order, const std::array<Real, 4>& values) {
      Real sum = factors[order[0]] * values[order[0]];
      for (const FactorPart term : std::span(order).subspan(1))
        sum = std::fma(factors[term], values[term], sum);
      return sum;
    };
    return {chain(orders[0], {s.real(), -s.imag(), c.real(), -c.imag()}),
            chain(orders[1], {s.imag(), s.real(), c.imag(), c.real()})};
  }

  void finish(Sums& sums) {
    if (!operands_.c || beta_ == Complex(0)) {
      beta_ = 0;
      const bool adds_zeros = schedule_.complex_epilogue == ComplexEpilogue::stream_k;
      for (Complex& x : sums) x = adds_zeros ? chains(order_.with_c, x, {}) : chains(order_.without_c, x, {});
      return;
    }
    const ComplexView c(broadcast(operands_.c->real, shape_), broadcast(operands_.c->imag, shape_));
    const Carrier real(c.real.format), imag(c.imag.format);
    for_each(sums, [&](Complex& x, const Position& at) {
      const Complex addend(std::complex(real.widen(c.real.code(at)), imag.widen(c.imag.code(at))));
      x = chains(order_.with_c, x, operands_.c->is_conjugated ? std::conj(addend) : addend);
    });
  }

  void store(Sums& sums, const MutableComplexView& d) const {
    const Format out = d.real.format;
    const Model model = apparent_unit(unit_, schedule_).model;
    // The bits of this processor's own NaNs must not show.
    const Code nan =
        model.nans.invalid ? convert(model.accumulation.format, *model.nans.invalid, out) : default_nan(out);
    const Carrier carrier(out);
    const Conversion how{schedule_.out_rounding, schedule_.out_overflow, mix(schedule_.seed, out_stream)};
    for_each(sums, [&](const Complex& x, const Position& at) {
      const auto code_of = [&](Real part, Index which) {
        const Position place{at.batch, at.row + schedule_.row_offset,
                             2 * (at.column + schedule_.column_offset) + which};
        return std::isnan(part) ? nan : carrier.narrow(part, conversion_at(how, place));
      };
      d.real.set_code(at, code_of(x.real(), 0));
      d.imag.set_code(at, code_of(x.imag(), 1));
    });
  }

  const Unit& unit_;
  const ComplexOperands& operands_;
  const Schedule& schedule_;
  const Execution& execution_;
  Shape shape_;
  TermOrder order_;
  Complex alpha_;
  Complex beta_;
  Report report_;
};

template <class Real>
[[gnu::noinline]] Report multiply_complex(const MutableComplexView& d, const Unit& unit,
                                          const ComplexOperands& operands, const Schedule& schedule,
                                          const Execution& execution) {
  return ComplexProduct<Real>(unit, operands, schedule, execution, d.shape()).run(d);
}

}  // namespace
}  // namespace detail

ComplexMatrix matmul(const Unit& unit, const ComplexOperands& operands, const Schedule& schedule,
                     const Execution& execution) {
  const Shape shape = detail::check_complex(unit, operands, schedule);
  ComplexMatrix d(schedule.out.value_or(apparent_unit(unit, schedule).model.accumulation.format), shape);
  matmul_into(d.mutable_view(), unit, operands, schedule, execution);
  return d;
}

Report matmul_into(const MutableComplexView& d, const Unit& unit, const ComplexOperands& operands,
                   const Schedule& schedule, const Execution& execution) {
  if (execution.cuda.device_memory)
    detail::fail("a complex product reads host memory; copy the operands there");
  if (d.is_conjugated) detail::fail("D cannot be conjugated");
  Schedule storing = schedule;
  storing.out = schedule.out.value_or(d.real.format);
  const Shape shape = detail::check_complex(unit, operands, storing);
  detail::check_destination(d.real, shape, *storing.out);
  detail::check_destination(d.imag, shape, *storing.out);
  if (storing.multiword == MultiwordScheme::cublas_fp64) {
    storing = detail::choose_mantissa(operands, storing).schedule;
    if (!storing.multiword) return matmul_into(d, detail::fp64_unit(), operands, storing, execution);
  }
  const detail::FloatEnvironment environment;
  const bool is_single =
      holds(f32, apparent_unit(unit, storing).model.accumulation.format) && holds(f32, *storing.out);
  return is_single ? detail::multiply_complex<float>(d, unit, operands, storing, execution)
                   : detail::multiply_complex<double>(d, unit, operands, storing, execution);
}

Shape result_shape(const Unit& unit, const ComplexOperands& operands) {
  return detail::check_shapes(unit, operands.real_parts());
}

}  // namespace tcnum
