#include "kernel/simd/engine.hpp"

#include "tcnum/execution.hpp"

namespace tcnum::detail::simd {

const char* obstacle(const Unit& /*unused*/) { return "this build has no SIMD kernels"; }

std::string_view choose_target(std::string_view /*unused*/) { return {}; }

std::unique_ptr<Engine> make_engine(std::string_view /*unused*/, const Inputs& inputs,
                                    const Shape& /*unused*/, Meter& meter) {
  return make_reference_engine(inputs, meter);
}

}  // namespace tcnum::detail::simd

std::vector<std::string> tcnum::simd_targets() { return {}; }
