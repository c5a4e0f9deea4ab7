#include "check/real.hpp"

#include <algorithm>

#include "format/arithmetic.hpp"
#include "support/text.hpp"

namespace tcnum::detail {
namespace {

/// The magnitude of a finite, non-zero value as an odd integer times 2^exponent.
class OddInteger {
 public:
  explicit OddInteger(mpfr_srcptr x) {
    mpz_init(digits);
    exponent = mpfr_get_z_2exp(digits, x);
    mpz_abs(digits, digits);
    shift_right(static_cast<long>(mpz_scan1(digits, 0)));
  }
  OddInteger(const OddInteger&) = delete;
  OddInteger& operator=(const OddInteger&) = delete;
  ~OddInteger() { mpz_clear(digits); }

  long width() const { return static_cast<long>(mpz_sizeinbase(digits, 2)); }
  void shift_right(long count) {
    mpz_tdiv_q_2exp(digits, digits, static_cast<mp_bitcnt_t>(count));
    exponent += count;
  }

  mpz_t digits;
  long exponent;
};

}  // namespace

Real::Real(Bits precision) { mpfr_init2(value_, std::max<mpfr_prec_t>(precision.count, MPFR_PREC_MIN)); }

Real::Real() : Real(Bits{1}) { mpfr_set_zero(value_, 1); }

Real::Real(const Number& x) : Real(Bits{128}) {
  if (x.is_nan()) return;
  if (x.is_infinite()) {
    mpfr_set_inf(value_, 1);
  } else {
    mpfr_set_uj_2exp(value_, static_cast<std::uint64_t>(x.significand >> 64), 64, MPFR_RNDN);
    mpfr_add_ui(value_, value_, static_cast<std::uint64_t>(x.significand), MPFR_RNDN);
    mpfr_mul_2si(value_, value_, x.exponent, MPFR_RNDN);
  }
  mpfr_setsign(value_, value_, x.negative, MPFR_RNDN);
}

Real::Real(double x) : Real(number_of(x)) {}

Real::Real(const Real& other) : Real(Bits{mpfr_min_prec(other.value_)}) {
  mpfr_set(value_, other.value_, MPFR_RNDN);
}

Real::Real(Real&& other) noexcept : Real() { mpfr_swap(value_, other.value_); }

Real& Real::operator=(Real other) noexcept {
  mpfr_swap(value_, other.value_);
  return *this;
}

Real::~Real() { mpfr_clear(value_); }

Number Real::number() const {
  const bool negative = mpfr_signbit(value_) != 0;
  if (is_nan()) return not_a_number();
  if (!is_finite()) return infinity(negative);
  if (is_zero()) return zero(negative);
  OddInteger whole(value_);
  whole.shift_right(std::max(0L, whole.width() - 120));
  static_assert(GMP_LIMB_BITS == 64);
  const Uint128 kept = Uint128{mpz_getlimbn(whole.digits, 1)} << 64 | mpz_getlimbn(whole.digits, 0);
  return finite(negative, kept | 1, static_cast<int>(whole.exponent));
}

Real Real::operator-() const {
  Real negated = *this;
  mpfr_neg(negated.value_, negated.value_, MPFR_RNDN);
  return negated;
}

Real operator+(const Real& x, const Real& y) {
  const mpfr_prec_t x_bits = mpfr_min_prec(x.value_);
  const mpfr_prec_t y_bits = mpfr_min_prec(y.value_);
  Real::Bits room{std::max(x_bits, y_bits)};
  if (x_bits > 0 && y_bits > 0) {
    const mpfr_exp_t x_top = mpfr_get_exp(x.value_);
    const mpfr_exp_t y_top = mpfr_get_exp(y.value_);
    room.count = std::max(x_top, y_top) + 1 - std::min(x_top - x_bits, y_top - y_bits);
  }
  Real sum(room);
  mpfr_add(sum.value_, x.value_, y.value_, MPFR_RNDN);
  return sum;
}

Real operator*(const Real& x, const Real& y) {
  Real product(Real::Bits{mpfr_min_prec(x.value_) + mpfr_min_prec(y.value_)});
  mpfr_mul(product.value_, x.value_, y.value_, MPFR_RNDN);
  return product;
}

std::partial_ordering operator<=>(const Real& x, const Real& y) {
  if (x.is_nan() || y.is_nan()) return std::partial_ordering::unordered;
  return mpfr_cmp(x.value_, y.value_) <=> 0;
}

std::string to_string(const Real& x) {
  if (!x.is_finite() || x.is_zero()) return to_string(x.number());
  OddInteger whole(x.get());
  const long top = whole.exponent + whole.width() - 1;
  // The leading bit becomes a hexadecimal digit of its own.
  mpz_mul_2exp(whole.digits, whole.digits, static_cast<mp_bitcnt_t>((4 - (whole.width() - 1) % 4) % 4));
  std::string digits(mpz_sizeinbase(whole.digits, 16), '\0');
  mpz_get_str(digits.data(), 16, whole.digits);
  if (digits.size() > 1) digits.insert(1, ".");
  return concat(mpfr_signbit(x.get()) != 0 ? "-0x" : "0x", digits, top < 0 ? "p" : "p+", top);
}

}  // namespace tcnum::detail
