// What PyTorch's kernels make of a uniform or a normal number. In f32 they call CUDA's fast functions.
#pragma once

#include "ops/random/f64_math.hpp"
#include "ops/random/philox.hpp"
#include "scalar/device_math.hpp"

namespace tcnum::detail::distributions {

inline float log_of(float x) { return device::fast_log2(x) * ln_2; }
inline float exp_of(float x) { return device::exp2(x * log2_e); }
inline float log1p_of(float x) { return log_of(1 + x); }

inline double log_of(double x) { return device64::log(x); }
inline double exp_of(double x) { return device64::exp(x); }
inline double log1p_of(double x) { return device64::log1p(x); }

/// The standard one. Its tangent would overflow at either end.
inline float cauchy(float u) {
  const float angle = static_cast<float>(device64::pi) * (std::clamp(u, 0x1p-23F, 1 - 0x1p-23F) - 0.5F);
  return sfu::sin(angle) * sfu::rcp(sfu::cos(angle));
}

inline double cauchy(double u) { return device64::tan(device64::pi * (u - 0.5)); }

/// It is never 0, since multinomial divides by it.
template <class Real>
Real exponential(Real u, Real rate) {
  constexpr Real least = std::numeric_limits<Real>::epsilon() / 2;
  return -1 / rate * (u >= 1 - least ? -least : log_of(u));
}

/// The standard one of PyTorch 2.16 in f32: -log(1 - u), by a series where u is small.
inline float fine_exponential(std::uint32_t word) {
  const float u = philox::uniform(word);
  return u < 0x1p-8F ? u * std::fma(u, std::fma(u, 1.0F / 3, 0.5F), 1.0F) : -log_of(philox::uniform(~word));
}

template <class Real>
Real geometric(Real u, Real chance) {
  return std::ceil(log_of(u) / log1p_of(-chance));
}

}  // namespace tcnum::detail::distributions
