#include "oracle/real.hpp"

#include <algorithm>
#include <boost/multiprecision/mpfr.hpp>
#include <stdexcept>

namespace tcnum::oracle {

namespace mp = boost::multiprecision;

// Boost's operators round to a precision shared by the program, so operations are handed to MPFR, each with
// just the precision that makes it exact.
struct Real::Value {
  mp::mpfr_float number;

  mpfr_srcptr get() const { return number.backend().data(); }
  long bits() const { return std::max<long>(2, mpfr_min_prec(get())); }

  /// The result of `operation(destination)`, which returns whether MPFR had to round.
  template <class Operation>
  static Real exactly(long bits, Operation operation) {
    auto result = std::make_shared<Value>();
    mpfr_set_prec(result->number.backend().data(), bits);
    if (operation(result->number.backend().data()) != 0) throw std::logic_error("the oracle lost a bit");
    return Real(std::move(result));
  }
};

Real::Real(double value)
    : Real(Value::exactly(53, [&](mpfr_ptr to) { return mpfr_set_d(to, value, MPFR_RNDN); })) {}

Real Real::whole(std::uint64_t value) {
  return Value::exactly(64, [&](mpfr_ptr to) { return mpfr_set_ui(to, value, MPFR_RNDN); });
}

bool Real::is_nan() const { return mpfr_nan_p(value_->get()); }
bool Real::is_infinite() const { return mpfr_inf_p(value_->get()); }
bool Real::is_zero() const { return mpfr_zero_p(value_->get()); }
bool Real::is_negative() const { return !is_nan() && mpfr_signbit(value_->get()); }

int Real::lead() const {
  return mpfr_regular_p(value_->get()) ? static_cast<int>(mpfr_get_exp(value_->get())) - 1 : minus_infinity;
}

Real Real::operator-() const {
  return Value::exactly(value_->bits(), [&](mpfr_ptr to) { return mpfr_neg(to, value_->get(), MPFR_RNDN); });
}

Real Real::times_two_to(int exponent) const {
  return Value::exactly(value_->bits(),
                        [&](mpfr_ptr to) { return mpfr_mul_2si(to, value_->get(), exponent, MPFR_RNDN); });
}

Real Real::on_grid(int exponent, Rounding rounding) const {
  if (!is_finite() || is_zero()) return *this;
  return Value::exactly(value_->bits() + std::max(0, lead() - exponent) + 2, [&](mpfr_ptr to) {
    const auto to_integer = [&](mpfr_rnd_t direction) {
      mpfr_mul_2si(to, value_->get(), -exponent, MPFR_RNDN);
      // MPFR has ties away from zero only as a function of its own.
      return direction == MPFR_RNDNA ? mpfr_round(to, to) : mpfr_rint(to, to, direction);
    };
    const auto is_even = [&] {
      mp::mpz_int units;
      mpfr_get_z(units.backend().data(), to, MPFR_RNDN);
      return units % 2 == 0;
    };
    switch (rounding) {
      case Rounding::rne: to_integer(MPFR_RNDN); break;
      case Rounding::rna: to_integer(MPFR_RNDNA); break;
      case Rounding::rz: to_integer(MPFR_RNDZ); break;
      case Rounding::ru: to_integer(MPFR_RNDU); break;
      case Rounding::rd: to_integer(MPFR_RNDD); break;
      case Rounding::odd:
        if (to_integer(MPFR_RNDZ) != 0 && is_even()) to_integer(MPFR_RNDA);
        break;
      case Rounding::stochastic: throw std::invalid_argument("the oracle does not round stochastically");
    }
    return mpfr_mul_2si(to, to, exponent, MPFR_RNDN);
  });
}

std::uint64_t Real::low_word() const {
  mp::mpz_int integer;
  mpfr_get_z(integer.backend().data(), value_->get(), MPFR_RNDZ);
  const mp::mpz_int word = integer & mp::mpz_int(~std::uint64_t{0});
  return word.convert_to<std::uint64_t>();
}

Real operator+(const Real& x, const Real& y) {
  const bool both_count = x.lead() != Real::minus_infinity && y.lead() != Real::minus_infinity;
  const long bits =
      std::max(x.value_->bits(), y.value_->bits()) + (both_count ? std::abs(x.lead() - y.lead()) : 0);
  return Real::Value::exactly(
      bits + 1, [&](mpfr_ptr to) { return mpfr_add(to, x.value_->get(), y.value_->get(), MPFR_RNDN); });
}

Real operator*(const Real& x, const Real& y) {
  return Real::Value::exactly(x.value_->bits() + y.value_->bits(), [&](mpfr_ptr to) {
    return mpfr_mul(to, x.value_->get(), y.value_->get(), MPFR_RNDN);
  });
}

bool operator<(const Real& x, const Real& y) { return mpfr_less_p(x.value_->get(), y.value_->get()) != 0; }

}  // namespace tcnum::oracle
