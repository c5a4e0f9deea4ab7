// What loads, stores and atomics have in common.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

/// Takes the hints to the caches, which change no result. Returns whether a policy follows the other
/// operands.
bool take_cache_hints(Decoder& d);

/// The number of elements that .v2, .v4 or .v8 names, or 1.
std::size_t take_vector(Decoder& d);

/// An ordered access lets whoever makes a later one at that place know of all that this warp knows.
void synchronise_through(Warp& warp, Space space, std::uint64_t address);

}  // namespace tcnum::ptx::detail
