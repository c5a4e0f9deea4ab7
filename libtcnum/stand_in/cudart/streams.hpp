// Work is done as it is given, which is one of the orders that any streams and events allow.
#pragma once

#include <string_view>

#include "stand_in/cudart/status.hpp"

namespace tcnum::detail::cudart {

struct Stream;

/// As on a card, what a kernel prints is held back until the program waits for the GPU.
void hold_output(std::string_view text);

/// serve_work() for a call that waits.
Status serve_waiting(const std::function<void()>& body);

}  // namespace tcnum::detail::cudart
