#include "ptx/instructions/scalar/special_unit.hpp"

#include "ptx/instructions/scalar/float_bits.hpp"
#include "scalar/sfu.hpp"

namespace tcnum::ptx::detail {
namespace {

namespace sfu = tcnum::detail::sfu;

constexpr U64 upper_word = 0xFFFFFFFF00000000;

double upper_part(double x) { return F64::value(F64::flushed(std::bit_cast<U64>(x) & upper_word)); }

double as_estimate(double x) { return std::isnan(x) ? F64::value(F64::nan & upper_word) : upper_part(x); }

}  // namespace

double coarse_rcp(double x) {
  int exponent = 0;
  const auto fraction = static_cast<float>(std::frexp(upper_part(x), &exponent));
  return as_estimate(std::ldexp(double{sfu::rcp(fraction)}, -exponent));
}

double coarse_rsqrt(double x) {
  int exponent = 0;
  const auto fraction = static_cast<float>(std::frexp(upper_part(x), &exponent));
  return as_estimate(
      std::ldexp(double{sfu::rsqrt((exponent & 1) != 0 ? 2 * fraction : fraction)}, -(exponent >> 1)));
}

U32 ex2_of_f16(U32 x) { return F16::code(sfu::ex2(F16::value(x))); }
U32 ex2_of_bf16(U32 x) { return BF16::code(sfu::ex2(BF16::value(x))); }
U32 tanh_of_f16(U32 x) { return F16::code(sfu::tanh(F16::value(x))); }
U32 tanh_of_bf16(U32 x) { return BF16::code(sfu::tanh(BF16::value(x))); }

}  // namespace tcnum::ptx::detail
