// The first and last steps of a block: the products, and the result.
#pragma once

#include "reference/summation.hpp"

namespace tcnum::detail {

/// The codes that make one product. The scales count only in a block-scaled model.
struct Factors {
  Index k = Event::several;
  Code a = 0;
  Code b = 0;
  Code a_scale = 0;
  Code b_scale = 0;
};

TCNUM_PORTABLE_OUTLINED Term make_term(Datapath& path, const Factors& factors) {
  const Model& model = path.model();
  const Multiplication& how = model.multiplication;
  const Number a = unpack(model.a, factors.a);
  const Number b = unpack(model.b, factors.b);
  Number exact = how.exclusive_or ? finite(false, a.significand ^ b.significand, 0) : multiply(a, b);
  Number product = how.operand_subnormals == Subnormals::keep
                       ? exact
                       : multiply(flushed(a, model.a, how.operand_subnormals),
                                  flushed(b, model.b, how.operand_subnormals));

  int scale_tag = 0;
  if (model.scaling) {
    const Format& format = model.scaling->format;
    for (const Number& scale : {unpack(format, factors.a_scale), unpack(format, factors.b_scale)}) {
      exact = multiply(exact, scale);
      product = multiply(product, scale);
      scale_tag += tag(scale, format);
    }
  }
  const auto* interleaved = std::get_if<Interleaved>(&model.summation);
  int product_tag =
      scale_tag + (interleaved != nullptr ? tag(a, interleaved->widened) + tag(b, interleaved->widened)
                                          : tag(a, model.a) + tag(b, model.b));

  if (how.overflow != ProductOverflow::finite && product.is_finite() &&
      lead(product) > path.accumulator().max_exponent()) {
    product = infinity(product.negative && how.overflow == ProductOverflow::infinite);
  }
  if (how.format) {
    product = path.round(product, *how.format, how.rounding, how.product_subnormals);
    product_tag = tag(product, *how.format);
  }
  product = path.report(Step::product, factors.k, exact, product, product_tag);
  return {product, product.is_zero() ? no_exponent : product_tag, scale_tag, factors.k, factors.a, factors.b};
}

/// A code of `format` once it has been held in registers that may be narrower.
TCNUM_PORTABLE_OUTLINED Code held_in(const std::optional<Format>& registers, const Format& format,
                                     Code code) {
  return registers ? convert_code(*registers, convert_code(format, code, *registers), format) : code;
}

/// Under every rule but the stepwise one.
TCNUM_PORTABLE_OUTLINED Code choose_nan(const Model& model, std::span<const Term> terms, Code c) {
  const Format& format = model.accumulation.format;
  const Code invalid = model.nans.invalid.value_or(default_nan(format));
  if (model.nans.rule == NanRule::fixed) return invalid;

  const auto first_nan = [&](const Format& operand, Code Term::*factor) -> std::optional<Code> {
    for (const Term& term : terms) {
      if (unpack(operand, term.*factor).is_nan()) return quiet_nan(operand, term.*factor, format);
    }
    return std::nullopt;
  };
  const auto from_a = first_nan(model.a, &Term::a);
  const auto from_b = first_nan(model.b, &Term::b);
  const auto from_c_or = [&](Code other) {
    return unpack(format, c).is_nan() ? quiet_nan(format, c, format) : other;
  };
  if (model.nans.rule == NanRule::propagate) return from_b.value_or(from_c_or(from_a.value_or(invalid)));

  if (from_a || from_b) return model.nans.operand.value_or(default_nan(format));
  const bool invalid_products = non_finite_sum(terms, Number{}).value_or(Number{}).is_nan();
  return invalid_products ? invalid : from_c_or(invalid);
}

TCNUM_PORTABLE Number round_sum(Datapath& path, const Number& sum) {
  const Accumulation& how = path.model().accumulation;
  Number result =
      path.round(sum, how.rounded_to.value_or(how.format), how.rounding, how.result_subnormals, how.overflow);
  if (how.rounded_to) result = path.round(result, how.format, Rounding::rz, Subnormals::keep, how.overflow);
  const bool keeps_sign =
      how.zero_sign == ZeroSign::ieee || (how.zero_sign == ZeroSign::underflow && !sum.is_zero());
  return result.is_zero() && !keeps_sign ? Number{} : result;
}

/// Sums the terms with `c`, whose code is `c_code`, and rounds once.
Code finish_block(Datapath& path, std::span<const Term> terms, const Number& c, Code c_code,
                  bool ends_instruction = false);

}  // namespace tcnum::detail
