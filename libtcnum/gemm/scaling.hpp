// A kernel's scales, alpha, beta and bias, for one value, as cuBLAS applies them on an H100. The CUDA back
// end shares this arithmetic.
#pragma once

#include "format/carrier.hpp"
#include "gemm/registers.hpp"
#include "reference/problem.hpp"

namespace tcnum::detail {

/// What meets one output, as given. A missing scale is 1, and a missing C or bias is not read.
struct EpilogueInputs {
  double a_scale = 1;
  double b_scale = 1;
  double c = 0;
  double bias = 0;
};

/// Adds a chain to the sum so far, under scales that vary along k.
class PromotionRule {
 public:
  explicit PromotionRule(const Problem& problem);

  constexpr const Registers& registers() const { return registers_; }

  TCNUM_PORTABLE double operator()(double sum, double chain, double a_scale, double b_scale) const {
    const Registers& r = registers_;
    if (in_turn_) return r.multiply_add(r.multiply(r.load(chain), r.load(a_scale)), r.load(b_scale), sum);
    return r.multiply_add(r.load(chain), r.multiply(r.load(a_scale), r.load(b_scale)), sum);
  }

 private:
  Registers registers_;
  bool in_turn_;  ///< No two outputs share both scales, so their product is not worth forming.
};

/// From the finished sum to the value that is rounded to the output.
class EpilogueRule {
 public:
  /// Needs the default FloatEnvironment.
  explicit EpilogueRule(const Problem& problem);

  TCNUM_PORTABLE double operator()(double sum, const EpilogueInputs& in) const {
    const Registers& r = registers_;
    double x = r.load(sum);
    double factor = alpha_;
    if (scales_ == Scales::scalars)
      factor = r.multiply(alpha_, r.multiply(r.load(in.a_scale), r.load(in.b_scale)));
    if (scales_ == Scales::vectors) x = r.multiply(r.multiply(x, r.load(in.b_scale)), r.load(in.a_scale));

    if (!has_c_) {
      x = r.multiply(factor, x);
    } else if (order_ == EpilogueOrder::fused_beta) {
      x = r.multiply_add(beta_, r.load(in.c), r.multiply(factor, x));
    } else if (order_ == EpilogueOrder::late_c) {
      x = r.add(stored(r.multiply(factor, x)), r.multiply(beta_, r.load(in.c)));
    } else {
      x = r.multiply_add(factor, x, r.multiply(beta_, r.load(in.c)));
    }
    return has_bias_ ? r.add(order_ == EpilogueOrder::late_bias ? stored(x) : x, r.load(in.bias)) : x;
  }

 private:
  enum class Scales : std::uint8_t { none, scalars, vectors };

  TCNUM_PORTABLE double stored(double x) const {
    return registers_.load(out_.widen(out_.narrow(x, {Rounding::rne, overflow_})));
  }

  Registers registers_;
  Carrier out_;
  Overflow overflow_;
  EpilogueOrder order_;
  Scales scales_ = Scales::none;
  bool has_c_;
  bool has_bias_;
  double alpha_;
  double beta_;
};

}  // namespace tcnum::detail
