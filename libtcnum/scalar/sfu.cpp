#include "tcnum/sfu.hpp"

#include "scalar/special.hpp"

namespace tcnum::sfu {

float ex2(float x) { return detail::special::ex2(x); }
float rcp(float x) { return detail::special::rcp(x); }
float rsqrt(float x) { return detail::special::rsqrt(x); }
float lg2(float x) { return detail::special::lg2(x); }
float sqrt(float x) { return detail::special::sqrt(x); }
float tanh(float x) { return detail::special::tanh(x); }
float sin(float x) { return detail::special::sin(x); }
float cos(float x) { return detail::special::cos(x); }

}  // namespace tcnum::sfu
