// Each result is that for f32, cut short.
#include "ptx/instructions/scalar/special_unit.hpp"

#include "ptx/instructions/scalar/float_bits.hpp"
#include "scalar/sfu.hpp"

namespace tcnum::ptx::detail {
namespace {

namespace sfu = tcnum::detail::sfu;

constexpr U64 upper_word = 0xFFFFFFFF00000000;

double upper_part(double x) { return F64::value(F64::flushed(std::bit_cast<U64>(x) & upper_word)); }

double as_estimate(double x) { return std::isnan(x) ? F64::value(F64::nan & upper_word) : upper_part(x); }

U32 cut_to_f16(float x) {
  const U32 nearest = F16::code(x);
  const bool is_beyond = std::fabs(x) < 0x1p16F && std::fabs(F16::value(nearest)) > std::fabs(x);
  return is_beyond ? nearest - 1 : nearest;
}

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

U32 ex2_of_f16(U32 x) { return cut_to_f16(sfu::ex2(F16::value(x))); }
U32 ex2_of_bf16(U32 x) { return as_word(sfu::ex2(BF16::value(x))) >> 16; }
U32 tanh_of_f16(U32 x) { return cut_to_f16(sfu::tanh(F16::value(x))); }
U32 tanh_of_bf16(U32 x) { return as_word(sfu::tanh(BF16::value(x))) >> 16; }

}  // namespace tcnum::ptx::detail
