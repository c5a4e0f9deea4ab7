// What loads, stores and atomics have in common.
#pragma once

#include "ptx/decode/decoder.hpp"

namespace tcnum::ptx::detail {

/// Takes the hints to the caches, which change no result. Returns whether a policy follows the other
/// operands.
bool take_cache_hints(Decoder& d);

/// The number of elements that .v2, .v4 or .v8 names, or 1.
std::size_t take_vector(Decoder& d);

/// The new value of one element that is in this space, from the old one and the operands.
using Update = std::function<Uint128(Uint128 old, Uint128 b, Uint128 c, Space space)>;

/// For an operation such as "add" or "cas". Refuses the instruction if there is none for the type.
Update update_of(const Decoder& d, std::string_view name, Type type);

/// An ordered access lets whoever makes a later one at that place know of all that this warp knows.
void synchronise_through(Warp& warp, Space space, std::uint64_t address);

}  // namespace tcnum::ptx::detail
