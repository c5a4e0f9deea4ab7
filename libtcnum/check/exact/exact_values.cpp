// The exact product with all its bits.
#include "check/exact/exact_product.hpp"
#include "format/arithmetic.hpp"
#include "support/float_environment.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

ExactNumber exact_number_of(mpfr_srcptr x) {
  if (mpfr_nan_p(x) != 0) return {.kind = Number::Kind::nan};
  ExactNumber number{.negative = mpfr_signbit(x) != 0};
  if (mpfr_inf_p(x) != 0) number.kind = Number::Kind::infinite;
  if (mpfr_regular_p(x) == 0) return number;

  number.significand.resize(static_cast<std::size_t>((mpfr_min_prec(x) + 63) / 64));
  mpz_t digits;
  mpz_init(digits);
  const mpfr_exp_t exponent = mpfr_get_z_2exp(digits, x);
  const mp_bitcnt_t zeros = mpz_scan1(digits, 0);
  mpz_tdiv_q_2exp(digits, digits, zeros);
  mpz_export(number.significand.data(), nullptr, -1, sizeof(std::uint64_t), 0, 0, digits);
  mpz_clear(digits);
  number.exponent = static_cast<int>(exponent + static_cast<mpfr_exp_t>(zeros));
  return number;
}

Real real_of(const ExactNumber& x) {
  if (x.kind != Number::Kind::finite) return Number{0, 0, x.negative, x.kind};
  Real magnitude;
  int exponent = x.exponent;
  for (const std::uint64_t word : x.significand) {
    magnitude += finite(false, word, exponent);
    exponent += 64;
  }
  return x.negative ? -magnitude : magnitude;
}

}  // namespace
}  // namespace tcnum::detail

namespace tcnum {

std::vector<ExactNumber> exact_values(const Operands& operands, const Execution& execution) {
  return exact_values(detail::neutral_unit(), operands, {}, Against::given, execution);
}

std::vector<ExactNumber> exact_values(const Unit& unit, const Operands& operands, const Schedule& schedule,
                                      Against baseline, const Execution& execution) {
  using namespace detail;
  const FloatEnvironment environment;
  const BoundProduct product(unit, operands, schedule);
  const Shape shape = product.problem.shape;
  std::vector<ExactNumber> values(static_cast<std::size_t>(shape.size()));
  for_each_exact_output(product.problem, baseline, WithMagnitudes::no, execution,
                        [&](const Position& at, const Real& value, double /*magnitude*/) {
                          values[(at.batch * shape.rows + at.row) * shape.columns + at.column] =
                              exact_number_of(value.get());
                        });
  return values;
}

std::vector<ExactNumber> exact_values(const Unit& unit, const ComplexOperands& operands,
                                      const Schedule& schedule, Against baseline,
                                      const Execution& execution) {
  using namespace detail;
  const FloatEnvironment environment;
  std::vector<ExactNumber> values;
  for_each_exact_part(unit, operands, schedule, baseline, WithMagnitudes::no, execution,
                      [&](const Position& /*at*/, const Real& value, double /*magnitude*/) {
                        values.push_back(exact_number_of(value.get()));
                      });
  return values;
}

ExactNumber round_to_precision(const ExactNumber& x, int bits) {
  if (bits < 1) detail::fail("a precision of ", bits, " bits was asked for; it must be at least 1");
  const detail::Real whole = detail::real_of(x);
  mpfr_t rounded;
  mpfr_init2(rounded, std::min<mpfr_prec_t>(bits, mpfr_get_prec(whole.get())));
  mpfr_set(rounded, whole.get(), MPFR_RNDN);
  ExactNumber result = detail::exact_number_of(rounded);
  mpfr_clear(rounded);
  return result;
}

std::string to_string(const ExactNumber& x) { return detail::to_string(detail::real_of(x)); }

}  // namespace tcnum
