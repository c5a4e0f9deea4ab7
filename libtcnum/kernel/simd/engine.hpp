// The SIMD engine, as the rest of the library sees it.
#pragma once

#include <string>
#include <string_view>

#include "kernel/engine.hpp"

namespace tcnum::detail::simd {

/// Why no kernel takes the unit, or nullptr if one does.
const char* obstacle(const Unit& unit);

/// The instruction set to use: `wanted`, or the best if that is empty. Empty if the processor has none.
std::string_view choose_target(std::string_view wanted);

/// For tiles of at most `largest`, of a unit that meets no obstacle.
std::unique_ptr<Engine> make_engine(std::string_view target, const Inputs& inputs, const Shape& largest,
                                    Meter& meter);

}  // namespace tcnum::detail::simd
